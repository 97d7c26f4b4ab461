"""Finding the documents that a command names, also inside zip files, emails and office files."""
