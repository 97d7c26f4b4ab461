"""A Document to each output."""
