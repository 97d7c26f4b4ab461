"""Comparing what the model read with the page. A module that defines `CHECK` is run on every page."""
