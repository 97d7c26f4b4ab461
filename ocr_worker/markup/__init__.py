"""The markup in a model's text, parsed into lines and inline runs for every output."""
