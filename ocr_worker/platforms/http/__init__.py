"""The HTTP server: our own routes, and those of other OCR services."""
