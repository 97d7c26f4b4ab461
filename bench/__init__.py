"""The benchmark, beside the SDK, and the check of the real models."""
