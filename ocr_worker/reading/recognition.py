"""One crop to the model's answer, with retries for an answer that loops or is cut off."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ocr_worker.documents.decoders import Decoders
from ocr_worker.engine.client import EngineClient
from ocr_worker.engine.responses import read_answer, read_batch
from ocr_worker.errors import EngineDown, WorkerError
from ocr_worker.model.answer import Answer
from ocr_worker.options import ParseFields
from ocr_worker.profiles.profile import Profile
from ocr_worker.reading.prompts import Prompt
from ocr_worker.reading.requests import FIRST_TRY_REPEAT_LIMIT, RETRY_REPEAT_LIMIT, RETRY_SAMPLING, Requests
from ocr_worker.rendering import crops
from ocr_worker.rendering.values import Crop, CropRules
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.gates import Gate, Slot
from ocr_worker.runtime.job import Job

_MOST_SPLITS = 2
_BRIEF_TOKENS = 48
# A crop's first answer, from a batch; or the slot in which to ask for it; or neither.
FirstTry = Answer | Slot | None


@dataclass(frozen=True)
class Recognizer:
    """Reads crops for one job."""

    job: Job
    # With the settings' and the profile's choices filled in.
    options: ParseFields
    requests: Requests
    engine: EngineClient
    request_gate: Gate
    decoders: Decoders

    @property
    def profile(self) -> Profile:
        return self.requests.model.profile

    @property
    def crop_rules(self) -> CropRules:
        return replace(self.profile.crop_rules, counts_strokes=bool(self.options.check_ink))

    async def first_tries(self, questions: Sequence[tuple[Crop, Prompt]], slot: Slot) -> Sequence[FirstTry]:
        """For crops and their prompts that share a slot."""
        if len(questions) == 1:
            return [slot]
        bodies = [self._body(crop, prompt, FIRST_TRY_REPEAT_LIMIT) for crop, prompt in questions]
        response = await self.job.ask(slot, lambda: self.engine.complete_crops(bodies))
        return read_batch(response, len(bodies)) or [None] * len(bodies)

    async def read_once(self, crop: Crop, prompt: Prompt, first: FirstTry = None) -> Answer:
        return first if isinstance(first, Answer) else await self._ask(crop, prompt, FIRST_TRY_REPEAT_LIMIT, first)

    async def read(self, crop: Crop, prompt: Prompt, first: FirstTry, *, splittable: bool) -> list[Answer]:
        """The answers from top to bottom: more than one if the crop had to be split."""
        if (answer := await self.read_once(crop, prompt, first)).finished:
            return [answer]
        try:
            better = await self._retry(crop, prompt, answer, _MOST_SPLITS if splittable else 0)
        except EngineDown:
            raise
        except WorkerError:
            return [answer]
        return [replace(each, retried=True) for each in better]

    async def read_another_way(self, crop: Crop, prompt: Prompt, *, in_halves: bool) -> list[Answer]:
        """With a margin, and with no penalty on repeats, which can make a model skip a line that is like the last."""
        changes = {} if "repetition_penalty" in self.options.sampling() else {"repetition_penalty": 1.0}
        parts = await self.decoders.decode(self.job, crops.with_margin, crop, self.crop_rules, in_halves)
        return await gather_all(self._ask(part, prompt, FIRST_TRY_REPEAT_LIMIT | changes) for part in parts)

    async def read_briefly(self, crop: Crop, prompt: Prompt) -> Answer:
        return await self._ask(crop, prompt, {"max_tokens": _BRIEF_TOKENS})

    async def _retry(self, crop: Crop, prompt: Prompt, first: Answer, splits: int) -> list[Answer]:
        changes = (
            RETRY_REPEAT_LIMIT if "temperature" in self.options.sampling() else RETRY_REPEAT_LIMIT | RETRY_SAMPLING
        )
        looped = first.finish_reason != "length"
        if looped and (second := await self._ask(crop, prompt, changes)).finished:
            return [second]
        if splits and (halves := await self.decoders.decode(self.job, crops.split, crop, self.crop_rules)):
            parts = await gather_all(self._read_half(half, prompt, splits - 1) for half in halves)
            return [answer for part in parts for answer in part]
        if not looped and (second := await self._ask(crop, prompt.with_more_room(), changes)).finished:
            return [second]
        return [first]

    async def _read_half(self, half: Crop, prompt: Prompt, splits: int) -> list[Answer]:
        answer = await self._ask(half, prompt, RETRY_REPEAT_LIMIT)
        # A half that loops too is not tried again. One that is only too long is split again, or given more room.
        is_bounded = prompt.most_tokens(half) is not None
        if answer.finish_reason == "length" and (splits or is_bounded):
            return await self._retry(half, prompt, answer, splits)
        return [answer]

    async def _ask(self, crop: Crop, prompt: Prompt, changes: dict[str, Any], slot: Slot | None = None) -> Answer:
        body = self._body(crop, prompt, changes)
        response = await self.job.ask(
            slot or self.request_gate.request(self.job), lambda: self.engine.complete_crop(body)
        )
        return read_answer(response, crop.top, crop.bottom)

    def _body(self, crop: Crop, prompt: Prompt, changes: dict[str, Any]) -> dict[str, Any]:
        body = (
            self.requests.body(crop.data_url, prompt.text, self.options.sampling(), prompt.most_tokens(crop)) | changes
        )
        return body | {"logprobs": True} if self.options.confidence else body
