"""Laying what a PDF states outright on the model's words, by their places."""
