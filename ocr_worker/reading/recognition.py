"""One crop to its text, by a ladder of retries for answers that loop or are cut off."""

from dataclasses import dataclass, replace
from typing import Any

from ocr_worker.budget import Gate, Slot, together
from ocr_worker.documents import crops
from ocr_worker.documents.document import Documents
from ocr_worker.documents.values import Crop, CropRules
from ocr_worker.engine.client import EngineClient, answer_text
from ocr_worker.errors import EngineDown, WorkerError
from ocr_worker.job import Job
from ocr_worker.reading.values import Likelihood, ReadOptions

# The engine stops an answer that ends in a run of up to 48 tokens, this many times over. Blank table
# rows and dot leaders look just like a loop, so the second try allows more than any page can hold.
_WARY = {"repetition_detection": {"max_pattern_size": 48, "min_count": 32}}
_PATIENT = {"repetition_detection": {"max_pattern_size": 48, "min_count": 320}}
# Enough to leave a loop, and too little to change a character that the model is sure of. A higher
# repetition penalty would also leave it, but by dropping honest repeats.
# No top_k: beside greedy requests and under MTP, one crashed vLLM 0.32's engine core on a CPU.
_OTHER_SAMPLING = {"temperature": 0.2, "top_p": 0.9, "top_k": 0}
_MOST_SPLITS = 2


def warm_up_requests(sampling: dict[str, Any]) -> list[dict[str, Any]]:
    """The fields of a crop's first try and of its retry, which an engine meets side by side."""
    return [sampling | changes | {"max_tokens": 8} for changes in (_WARY, _PATIENT | _OTHER_SAMPLING)]


@dataclass(frozen=True)
class Answer:
    text: str
    finish_reason: str
    # Each token's length in characters and its log-probability, where they were asked for.
    tokens: tuple[tuple[int, float], ...]
    # The band of the region that it covers.
    top: float
    bottom: float
    retried: bool = False

    @property
    def whole(self) -> bool:
        return self.finish_reason == "stop"

    def likelihood(self, start: int = 0, end: int | None = None) -> Likelihood:
        """Of the tokens that start within these characters."""
        chosen, position = [], 0
        for length, log_probability in self.tokens:
            if start <= position and (end is None or position < end):
                chosen.append(log_probability)
            position += length
        return Likelihood(sum(chosen), len(chosen))


@dataclass(frozen=True)
class Recognizer:
    """Reads crops for one job."""

    job: Job
    options: ReadOptions
    model_name: str
    rules: CropRules
    engine: EngineClient
    requests: Gate
    documents: Documents

    async def read(self, crop: Crop, prompt: str, slot: Slot, *, splittable: bool) -> list[Answer]:
        """The answers from top to bottom: more than one if the crop had to be split."""
        answer = await self._ask(crop, prompt, _WARY, slot)
        if answer.whole:
            return [answer]
        try:
            better = await self._retry(crop, prompt, answer, _MOST_SPLITS if splittable else 0)
        except EngineDown:
            raise
        except WorkerError:
            return [answer]
        return [replace(each, retried=True) for each in better]

    async def _retry(self, crop: Crop, prompt: str, first: Answer, splits: int) -> list[Answer]:
        other = _PATIENT if "temperature" in self.options.chosen else _PATIENT | _OTHER_SAMPLING
        looped = first.finish_reason != "length"
        if looped and (second := await self._ask(crop, prompt, other)).whole:
            return [second]
        if splits and (halves := await self.documents.decode(self.job, crops.split, crop, self.rules)):
            parts = await together(self._read_half(half, prompt, splits - 1) for half in halves)
            return [answer for part in parts for answer in part]
        if not looped and (second := await self._ask(crop, prompt, other)).whole:
            return [second]
        return [first]

    async def _read_half(self, half: Crop, prompt: str, splits: int) -> list[Answer]:
        answer = await self._ask(half, prompt, _PATIENT)
        # A half that loops too has had its chance. One that is merely long can be split again.
        if answer.finish_reason == "length" and splits:
            return await self._retry(half, prompt, answer, splits)
        return [answer]

    async def _ask(self, crop: Crop, prompt: str, changes: dict[str, Any], slot: Slot | None = None) -> Answer:
        body = {"model": self.model_name, **self.options.sampling, **changes}
        if self.options.confidence:
            body["logprobs"] = True
        slot = slot or self.requests.request(self.job)
        response = await self.job.ask(slot, lambda: self.engine.ask_about(crop.data_url, prompt, body))
        choice = response["choices"][0]
        tokens = tuple(
            (len(each["token"]), each["logprob"]) for each in (choice.get("logprobs") or {}).get("content") or ()
        )
        return Answer(answer_text(response), choice.get("finish_reason") or "stop", tokens, crop.top, crop.bottom)
