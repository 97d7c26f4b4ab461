"""The second reader: a small recogniser that checks the numbers in the model's text against the pixels."""
