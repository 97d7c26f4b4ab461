"""Regions to Markdown and JSON that fit their limits."""
