"""The vLLM server: install, start, watch, stop and ask it."""
