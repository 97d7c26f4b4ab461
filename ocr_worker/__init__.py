"""Documents to Markdown and layout JSON, on a rented GPU."""

__version__ = "0.1.0"
