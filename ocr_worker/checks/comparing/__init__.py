"""Comparing the model's text with a witness. These are pure functions, which need no pixels."""
