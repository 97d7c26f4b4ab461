"""The parse task: one pipeline that yields pages, which a result collects and a stream forwards."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import replace

from ocr_worker.errors import EngineDown, WorkerError
from ocr_worker.export.exports import needs_figures, needs_words, wanted_exports
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import ParseFields
from ocr_worker.profiles.profile import TEXT_PROMPT
from ocr_worker.reading.pages import PageReader
from ocr_worker.reading.recognition import Recognizer
from ocr_worker.runtime.gates import Slot
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.delivery import Delivery, Parsed
from ocr_worker.tasks.searchable import with_pdf
from ocr_worker.tasks.selection import Selection, open_selection
from ocr_worker.tasks.services import Services

DEADLINE = Finding("deadline", '"deadline_s" passed. Go on from next_page.')
_NO_CONFIDENCE = Finding("no_confidence", 'The engine gives no log-probabilities, so "confidence" is null.')


class Parse:
    """One run over a document. `pages()` reads, and `summary()` then says how far it got."""

    def __init__(self, services: Services, job: Job, fields: ParseFields, selection: Selection) -> None:
        self._services, self._job, self._selection = services, job, selection
        self._warnings = list(selection.warnings)
        fields = fields.with_settings(services.settings)
        # A job that did not ask for the check does not fail for want of it.
        self._options, self._insists_on_the_reader = self._for_reading(fields), fields.check_numbers
        self._done, self._any_read = 0, False
        self._first_error: WorkerError | None = None
        self._engine_down: EngineDown | None = None
        recognizer = Recognizer(
            job, self._options, services.requests, services.client, services.request_gate, services.decoders
        )
        self._reader = PageReader(recognizer, services.layout, services.second_reader)

    async def pages(self) -> AsyncGenerator[Page]:
        selection, numbers = self._selection, self._selection.numbers
        if self._insists_on_the_reader:
            await self._services.second_reader.ready()
        files = selection.sources.files if self._options.include_page_data else ()
        bookmarks = await self._services.decoders.bookmarks(self._job, files, selection.first_page)
        labels = await self._services.decoders.labels(self._job, selection.sources.files, selection.first_page)

        async def read(number: int, slot: Slot) -> Page:
            page = await self._reader.read(number, *selection.page(number), slot)
            return replace(page, bookmarks=bookmarks.get(number, ()), label=labels.get(number, ""))

        async with contextlib.aclosing(self._services.each_page(self._job, numbers, read)) as pages:
            while self._done < len(numbers):
                try:
                    # Around each wait, not the loop: a timeout must not fire in our consumer's code.
                    async with asyncio.timeout(self._job.time_left()):
                        page = await anext(pages)
                except TimeoutError:
                    self._warnings.append(DEADLINE)
                    return
                except EngineDown as error:
                    self._engine_down = error
                    return
                self._job.pages = self._done = self._done + 1
                self._any_read |= page.status != "failed"
                self._first_error = self._first_error or page.first_error
                if self._options.confidence and _lacks_confidence(page) and _NO_CONFIDENCE not in self._warnings:
                    self._warnings.append(_NO_CONFIDENCE)
                if self._job.progress:
                    self._job.progress(self._done, len(numbers))
                yield self._with_its_note_moved(page)

    def _with_its_note_moved(self, page: Page) -> Page:
        """A missing second reader is noted once for the job, and on a page only if that would else be verified."""
        notes = [each for each in page.warnings if each.kind.leaves_unchecked]
        if not notes or page.coverage.is_enough:
            return page
        self._warnings += [each for each in notes if each not in self._warnings]
        return replace(page, warnings=tuple(each for each in page.warnings if each not in notes))

    def summary(self) -> Summary:
        summary = self._selection.summary(self._services, self._job, self._warnings, self._done)
        return replace(summary, error=self._engine_down or (None if self._any_read else self._first_error))

    def _for_reading(self, fields: ParseFields) -> ParseFields:
        """With what the profile allows, and what the outputs need."""
        profile = self._services.profile
        layout = profile.finds_regions and fields.layout
        prompt = (fields.prompt or "").strip().encode(errors="replace").decode()
        if prompt in (TEXT_PROMPT, profile.prompts["text"]):
            prompt = ""
        if prompt and layout:
            message = 'Each region has its own prompt. For yours, send "layout": false or "task": "chat".'
            self._warnings.append(Finding("prompt_unused", message))
        return fields.with_values(
            layout=layout,
            prompt=None if layout else prompt,
            figures=needs_figures(fields),
            words=needs_words(fields),
            check_numbers=fields.check_ink if fields.check_numbers is None else fields.check_numbers,
            include_page_data=fields.include_page_data or bool(wanted_exports(fields)),
        )


async def parse(services: Services, job: Job, fields: ParseFields, delivery: Delivery) -> Parsed:
    selection = await open_selection(services, job, fields)
    run, pages = Parse(services, job, fields, selection), []
    async with contextlib.aclosing(run.pages()) as arriving:
        async for page in arriving:
            pages.append(await delivery.add_page(job, page, fields, len(selection.numbers)))
            if delivery.is_full:
                break
    reading = Reading(tuple(pages), run.summary())
    if fields.pdf and not reading.summary.error:
        files, first_page = selection.sources.files, selection.first_page
        reading = await with_pdf(services.decoders, job, files, first_page, reading, bookmarks=fields.structure)
        reading = replace(reading, summary=replace(reading.summary, timings=job.timings()))
    return Parsed(reading, fields)


def _lacks_confidence(page: Page) -> bool:
    return page.confidence is None and any(region.text and region.source == "model" for region in page.regions)
