"""The searchable PDF: the original pages, with invisible text on each word."""
