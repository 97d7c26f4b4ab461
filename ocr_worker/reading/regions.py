"""One region to its text and status, from the model or from a witness."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from ocr_worker.checks.witness.values import Frame
from ocr_worker.errors import EngineDown, WorkerError, redact
from ocr_worker.markup.words import printed_words
from ocr_worker.model.answer import Answer, Likelihood
from ocr_worker.model.boxes import FULL_BOX, box_on_page
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.region import Region
from ocr_worker.reading.answer_text import joined_halves, unfenced, with_digits_joined
from ocr_worker.reading.font_proofs import FontProofs, covering, glyphs_in
from ocr_worker.reading.layer_text import LayerText
from ocr_worker.reading.prompts import Prompt
from ocr_worker.reading.recognition import FirstTry, Recognizer
from ocr_worker.rendering.values import Crop
from ocr_worker.runtime.concurrency import gather_all, off_loop
from ocr_worker.runtime.gates import Slot

# The second reader's text for each of a strip's frames. There is none without a second reader.
ReadLines = Callable[[Sequence[Frame]], Awaitable[list[str]]]
_MOST_REMEMBERED = 16
WHOLE_PAGE = Region("text", "page", "page", FULL_BOX)
_TRUNCATED = Finding("region_truncated", "The answer looped or was cut off on every try. It is kept as it came.")
_RETRIED = Finding("region_retried", "The first answer looped or was cut off, so this text is from a retry.")
_EMPTY = Finding("region_empty", "The region has ink, but the model gave no text for it.")


class RegionReader:
    """Reads regions for one job."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer, self._profile = recognizer, recognizer.profile
        self._proofs = FontProofs()
        # The answers for the latest headers and footers, by their pixels and their prompt.
        self._remembered: dict[tuple[str, Prompt], list[Answer]] = {}

    async def find_and_read(self, page: Crop, slot: Slot) -> list[Region]:
        """For a model that finds its own regions."""
        own = self._profile.regions_prompt
        answers = await self._ask(WHOLE_PAGE, page, slot, Prompt(own) if own else self._prompt(WHOLE_PAGE))
        if isinstance(answers, Region):
            return [answers]
        found = [each for answer in answers for each in await off_loop(self._regions_in, answer)]
        if found and answers[0].retried and not found[0].warnings:
            found[0] = replace(found[0], warnings=(_RETRIED,))
        return found

    def _regions_in(self, answer: Answer) -> list[Region]:
        """If the answer was cut off, its last region says so."""
        assert self._profile.parse_regions
        regions = [
            replace(each, text=with_digits_joined(each.text, each.kind)) for each in self._profile.parse_regions(answer)
        ]
        if answer.finished:
            return regions
        *whole, last = regions or [
            Region("text", "paragraph", "text", box_on_page(FULL_BOX, answer.top, answer.bottom))
        ]
        return [*whole, replace(last, status="truncated", source="model", warnings=(_TRUNCATED,))]

    async def from_model(self, batch: Sequence[tuple[Region, Crop]], slot: Slot) -> list[Region]:
        firsts = await self._recognizer.first_tries(
            [(crop, self._first_prompt(region)) for region, crop in batch], slot
        )
        return await gather_all(self._read(*each, first) for each, first in zip(batch, firsts, strict=True))

    def from_memory(self, region: Region, crop: Crop) -> Region | None:
        """A running header with the very pixels of an earlier one needs no request."""
        answers = self._remembered.get((crop.data_url, self._prompt(region))) if region.role in FURNITURE else None
        return self._with_answers(region, answers) if answers else None

    async def _read(self, region: Region, crop: Crop, first: FirstTry = None) -> Region:
        answers = await self._ask(region, crop, first, prompt := self._first_prompt(region))
        if isinstance(answers, Region):
            return answers
        region = self._with_answers(region, answers)
        if region.role in FURNITURE and region.status == "ok":
            self._remembered[crop.data_url, prompt] = answers
            if len(self._remembered) > _MOST_REMEMBERED:
                del self._remembered[next(iter(self._remembered))]
        return region

    async def read_print(self, region: Region, crop: Crop) -> Region | None:
        """For a few lines that are shown again. There is no retry, because a model would only loop again."""
        try:
            read = self._with_answers(region, [await self._recognizer.read_once(crop, self._prompt(region))])
            if read.status == "empty" and (prompt := self._profile.short_text_prompt):
                read = self._with_answers(region, [await self._recognizer.read_briefly(crop, Prompt(prompt))])
        except EngineDown:
            raise
        except WorkerError:
            return None
        return read if read.status == "ok" else None

    def _first_prompt(self, region: Region) -> Prompt:
        own = self._recognizer.options.prompt
        return Prompt(own) if own and region.role == "page" else self._prompt(region)

    async def read_again(self, region: Region, crop: Crop) -> Region | None:
        """None unless the model finishes an answer."""
        # Halves would break a page's columns apart. To a model that finds regions, the crop is new as it is.
        in_halves = region.role != "page" and not self._profile.parse_regions
        try:
            answers = await self._recognizer.read_another_way(crop, self._prompt(region), in_halves=in_halves)
        except EngineDown:
            raise
        except WorkerError:
            return None
        return again if (again := self._with_answers(region, answers)).status == "ok" else None

    def _prompt(self, region: Region) -> Prompt:
        return Prompt.for_region(region, self._profile)

    def _with_answers(self, region: Region, answers: list[Answer]) -> Region:
        text = joined_halves([unfenced(self._profile.parse_text(answer, region), region.kind) for answer in answers])
        text = with_digits_joined(text, region.kind)
        likelihood = sum((answer.likelihood() for answer in answers), Likelihood())
        region = replace(region, status="ok", text=text, source="model", likelihood=likelihood, warnings=())
        if not all(answer.finished for answer in answers):
            return replace(region, status="truncated", warnings=(_TRUNCATED,))
        if not text:
            return replace(
                region, status="empty", is_estimate=False, warnings=() if region.kind == "image" else (_EMPTY,)
            )
        return replace(region, warnings=(_RETRIED,)) if answers[0].retried else region

    async def from_layer(self, region: Region, crop: Crop, layer: LayerText, read_lines: ReadLines) -> Region:
        """The model reads a region that has a glyph which cannot be proved without it."""
        proofs = self._proofs
        glyphs = set() if self._recognizer.options.text_layer == "trust" else glyphs_in(layer.samples)
        with proofs.first_try(glyphs) as new:
            if new:
                samples = covering(layer.samples, new)
                for sample, text in zip(samples, await read_lines([each.frame for each in samples]), strict=False):
                    proofs.learn([sample], text)
            if not proofs.are_proved(new):
                return await self._read_as_a_proof(region, crop, layer)
        await proofs.wait_for_first_tries(glyphs)
        if proofs.are_proved(glyphs):
            return replace(region, status="ok", text=layer.text, source=layer.source)
        return await self._read_as_a_proof(region, crop, layer)

    async def _read_as_a_proof(self, region: Region, crop: Crop, layer: LayerText) -> Region:
        region = await self._read(region, crop)
        self._proofs.learn(layer.samples, " ".join(printed_words(region.text)))
        return region

    async def _ask(self, region: Region, crop: Crop, first: FirstTry, prompt: Prompt) -> list[Answer] | Region:
        """The model's answers, or the region marked as failed."""
        try:
            return await self._recognizer.read(
                crop, prompt, first, splittable=region.kind != "formula" and not region.is_estimate
            )
        except EngineDown:
            raise
        except WorkerError as error:
            warning = Finding("region_failed", redact(str(error)))
            return replace(region, status="failed", error=error, warnings=(warning,))
