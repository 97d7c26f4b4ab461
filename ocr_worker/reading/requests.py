"""The chat requests that ask the served model about one image."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ocr_worker.engine.client import image_question
from ocr_worker.profiles.choice import Model
from ocr_worker.rendering import pixels

# The engine stops an answer that ends in a run of up to 48 tokens, this many times over. Blank table
# rows and dot leaders look just like a loop, so a retry allows more than any page can hold.
FIRST_TRY_REPEAT_LIMIT = {"repetition_detection": {"max_pattern_size": 48, "min_count": 32}}
RETRY_REPEAT_LIMIT = {"repetition_detection": {"max_pattern_size": 48, "min_count": 320}}
# Enough to leave a loop, and too little to change a character that the model is sure of. A higher
# repetition penalty would also leave it, but by dropping honest repeats.
# No top_k: beside greedy requests and under MTP, one crashed vLLM 0.32's engine core on a CPU.
RETRY_SAMPLING = {"temperature": 0.2, "top_p": 0.9, "top_k": 0}


@dataclass(frozen=True)
class Requests:
    model: Model
    context_length: int

    def body(
        self, image: str, prompt: str, job_sampling: Mapping[str, Any], most_tokens: int | None = None
    ) -> dict[str, Any]:
        """`image` is a data URL. The job's own sampling fields win over the profile's, and over `most_tokens`."""
        sampling = dict(self.model.profile.sampling)
        limits = (sampling.get("max_tokens"), most_tokens, self.context_length - 1)
        sampling["max_tokens"] = min(filter(None, limits))
        if job_sampling.get("temperature"):
            # A profile's top_k of 1 would leave the job's temperature with no effect.
            sampling.pop("top_k", None)
            sampling.pop("top_p", None)
        return {"messages": [image_question(image, prompt)], "model": self.model.name, **sampling, **job_sampling}

    def for_warm_up(self) -> list[bytes]:
        """A crop's first try and its retry, which an engine meets side by side."""
        profile = self.model.profile
        image = pixels.encode(np.tile(np.arange(224, dtype=np.uint8), (112, 1)), profile.crop_rules.format)
        body = self.body(image, profile.prompts["text"], {"max_tokens": 8})
        return [
            json.dumps(body | each).encode() for each in (FIRST_TRY_REPEAT_LIMIT, RETRY_REPEAT_LIMIT | RETRY_SAMPLING)
        ]
