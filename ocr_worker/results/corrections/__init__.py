"""A person's corrections to a result, which outlast every later run."""
