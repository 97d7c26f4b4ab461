"""What is done with stored results: corrections, the review, the viewer's files, tables and datasets."""
