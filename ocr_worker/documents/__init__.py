"""Opening a PDF or an image: its pages, bookmarks and attachments, and cutting it. Nothing here needs OpenCV."""
