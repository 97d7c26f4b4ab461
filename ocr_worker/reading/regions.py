"""One region to its text and status, from the model or from the PDF's text layer."""

import asyncio
import re
from dataclasses import replace

from ocr_worker.budget import Slot
from ocr_worker.documents.values import Crop, LayerText
from ocr_worker.errors import EngineDown, WorkerError, redact
from ocr_worker.notices import Notice
from ocr_worker.reading import doctags, layer_checks
from ocr_worker.reading.recognition import Answer, Recognizer
from ocr_worker.reading.values import Likelihood, Region

TRUNCATED = Notice("region_truncated", "The answer looped or was cut off on every try. It is kept as it came.")
RETRIED = Notice("region_retried", "The first answer looped or was cut off, so this text is from a retry.")
EMPTY = Notice("region_empty", "The region has ink, but the model gave no text for it.")
# The end of one half's table and the start of the next one's.
_TABLE_SEAM = re.compile(r"(?:</tbody>\s*)?</table>\s*\x00\s*<table[^>]*>(?:\s*<tbody>)?")


class RegionReader:
    """Reads regions for one job."""

    def __init__(self, recognizer: Recognizer, prompts: dict[str, str], speaks_doctags: bool) -> None:
        self._recognizer, self._prompts, self._speaks_doctags = recognizer, prompts, speaks_doctags
        # For each set of fonts: whether the model read the same as the text layer says.
        self._proofs: dict[frozenset[str], asyncio.Future[bool]] = {}

    def reserve(self) -> Slot:
        return self._recognizer.requests.request(self._recognizer.job)

    async def ask(self, region: Region, crop: Crop, slot: Slot, prompt: str | None = None) -> list[Answer] | Region:
        """The model's answers, or the region marked as failed."""
        prompt = prompt or self._prompts.get(region.label, self._prompts["text"])
        try:
            return await self._recognizer.read(crop, prompt, slot, splittable=region.label != "formula")
        except EngineDown:
            raise
        except WorkerError as error:
            return replace(region, status="failed", error=error, notices=(Notice("region_failed", redact(str(error))),))

    async def from_model(self, region: Region, crop: Crop, slot: Slot, prompt: str | None = None) -> Region:
        answers = await self.ask(region, crop, slot, prompt)
        if isinstance(answers, Region):
            return answers
        texts = [self._text_of(answer) for answer in answers]
        text = texts[0] if len(texts) == 1 else _TABLE_SEAM.sub("", "\0".join(texts)).replace("\0", "\n").strip()
        likelihood = sum((answer.likelihood() for answer in answers), Likelihood())
        region = replace(region, status="ok", text=text, source="model", likelihood=likelihood, notices=())
        if not all(answer.whole for answer in answers):
            return replace(region, status="truncated", notices=(TRUNCATED,))
        if not text:
            return replace(region, status="empty", notices=() if region.label == "image" else (EMPTY,))
        return replace(region, notices=(RETRIED,)) if answers[0].retried else region

    async def from_layer(self, region: Region, crop: Crop, layer: LayerText) -> Region:
        """A wrong character map cannot be told from a right one, so the model proves each font once."""
        words, proof = layer_checks.layer_words(layer.text), self._proofs.get(layer.fonts)
        proved = await asyncio.shield(proof) if proof else False
        if proved:
            return replace(region, status="ok", text=words, source="text_layer")
        if proof or not layer_checks.can_prove_a_font(words):
            return await self.from_model(region, crop, self.reserve())
        proof = self._proofs[layer.fonts] = asyncio.get_running_loop().create_future()
        try:
            region = await self.from_model(region, crop, self.reserve())
            return region
        finally:
            proof.set_result(layer_checks.agree(words, region.text))

    def _text_of(self, answer: Answer) -> str:
        if self._speaks_doctags:
            return "\n\n".join(region.text for region in doctags.regions_of(answer) if region.text)
        return answer.text.strip()
