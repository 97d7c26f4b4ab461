"""A witness: a reading of the whole page that owes nothing to the vision model."""
