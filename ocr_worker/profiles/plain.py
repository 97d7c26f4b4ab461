"""Any other vision model: it reads each page whole, and vLLM runs with its own defaults."""

from ocr_worker.profiles.profile import Profile

PROFILE = Profile("plain", flags=())
