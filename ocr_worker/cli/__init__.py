"""The ocr-worker command."""
