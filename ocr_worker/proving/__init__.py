"""`ocr-worker check`: proving that an endpoint reads pages whose text is known."""
