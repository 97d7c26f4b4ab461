"""Pages to a Document."""
