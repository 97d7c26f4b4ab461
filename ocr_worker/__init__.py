"""Documents to Markdown and layout JSON, on a rented GPU."""
