"""RunPod's queue: the worker loop, streams, the SDK's local modes and the development endpoint."""
