"""Pages to regions with text."""
