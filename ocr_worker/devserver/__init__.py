"""A RunPod endpoint on loopback, for development and tests. It has no authentication and stores nothing."""
