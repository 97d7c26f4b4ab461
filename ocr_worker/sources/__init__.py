"""Downloads, uploads and buckets."""
