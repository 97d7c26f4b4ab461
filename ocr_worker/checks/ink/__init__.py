"""Finding the lines and words of print in a region, and lining its text up with them."""
