"""The only code that knows RunPod or Hugging Face."""
