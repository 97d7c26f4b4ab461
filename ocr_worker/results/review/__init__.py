"""`ocr-worker review`: a folder's doubts, settled one by one in a browser."""
