"""The parse task: one pipeline that yields pages, which a result collects and a stream forwards."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace

from ocr_worker.errors import EngineDown, WorkerError
from ocr_worker.export.markdown import Ending
from ocr_worker.export.result import joined_json, pdf_json, streamed_page_json, summary_json
from ocr_worker.export.wire import Json
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.page import Page
from ocr_worker.model.reading import OutputOptions, Reading, Summary
from ocr_worker.model.warnings import JobWarning
from ocr_worker.profiles.profile import TEXT_PROMPT
from ocr_worker.reading.options import ReadOptions
from ocr_worker.reading.pages import PageReader
from ocr_worker.reading.recognition import Recognizer
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.gates import Slot
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.delivery import ChunkQueue, Delivery
from ocr_worker.tasks.fields import ParseFields
from ocr_worker.tasks.searchable import with_pdf
from ocr_worker.tasks.selection import Selection, open_selection
from ocr_worker.tasks.services import Services

DEADLINE = JobWarning("deadline", '"deadline_s" passed. Go on from next_page.')
_NO_CONFIDENCE = JobWarning("no_confidence", 'The engine gives no log-probabilities, so "confidence" is null.')
# Less than the keys of any region take as JSON.
_REGION_BYTES = 150


class Parse:
    """One run over a document. `pages()` reads, and `summary()` then says how far it got."""

    def __init__(self, services: Services, job: Job, fields: ParseFields, selection: Selection) -> None:
        self._services, self._job, self._selection = services, job, selection
        self._warnings = list(selection.warnings)
        self._for_structure = fields.include_page_data or fields.output().joins_pages
        self._wants_confidence = fields.confidence
        self._done, self._any_read = 0, False
        self._first_error: WorkerError | None = None
        self._engine_down: EngineDown | None = None
        recognizer = Recognizer(
            job,
            self._read_options(fields),
            services.requests,
            services.client,
            services.request_gate,
            services.renderer,
        )
        self._reader = PageReader(recognizer, services.layout)

    async def pages(self) -> AsyncGenerator[Page]:
        selection, numbers = self._selection, self._selection.numbers
        files = selection.sources.files if self._for_structure else ()
        bookmarks = await self._services.renderer.bookmarks(self._job, files, selection.first_page)

        async def read(number: int, slot: Slot) -> Page:
            page = await self._reader.read(number, *selection.page(number), slot)
            return replace(page, bookmarks=bookmarks[number]) if number in bookmarks else page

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
                if self._wants_confidence and _lacks_confidence(page) and _NO_CONFIDENCE not in self._warnings:
                    self._warnings.append(_NO_CONFIDENCE)
                if self._job.progress:
                    self._job.progress(self._done, len(numbers))
                yield page

    def summary(self) -> Summary:
        return Summary(
            total_pages=len(self._selection.sources.pages),
            model=self._services.model.name,
            usage=self._job.usage(),
            timings=self._job.timings(),
            warnings=tuple(self._warnings),
            next_page=next(iter(self._selection.numbers[self._done :]), None),
            error=self._engine_down or (None if self._any_read else self._first_error),
        )

    async def reading(self, pages: Sequence[Page], options: OutputOptions) -> Reading:
        reading, selection = Reading(tuple(pages), self.summary()), self._selection
        if not options.pdf or reading.summary.error:
            return reading
        renderer, files = self._services.renderer, selection.sources.files
        reading = await with_pdf(renderer, self._job, files, selection.first_page, reading, bookmarks=options.structure)
        return replace(reading, summary=replace(reading.summary, timings=self._job.timings()))

    def _read_options(self, fields: ParseFields) -> ReadOptions:
        profile = self._services.profile
        wants_regions = self._services.settings.use_glmocr_sdk if fields.layout is None else fields.layout
        find_regions, prompt = (
            profile.finds_regions and wants_regions,
            (fields.prompt or "").strip().encode(errors="replace").decode(),
        )
        if prompt in (TEXT_PROMPT, profile.prompts["text"]):
            prompt = ""
        if prompt and find_regions:
            message = 'Each region has its own prompt. For yours, send "layout": false or "task": "chat".'
            self._warnings.append(JobWarning("prompt_unused", message))
        return ReadOptions(
            render=replace(self._services.renderer.options(fields.rotate), erase_undrawn_lines=True),
            find_regions=find_regions,
            sampling=fields.sampling(),
            prompt=None if find_regions else prompt,
            skip_furniture=fields.headers_footers == "skip",
            figures=fields.figures,
            read_figures=fields.read_figures,
            text_layer=fields.text_layer,
            confidence=fields.confidence,
            measure_headings=self._for_structure,
            check_ink=self._services.settings.check_ink if fields.check_ink is None else fields.check_ink,
            words=fields.words or fields.pdf,
        )


async def parse(services: Services, job: Job, fields: ParseFields, delivery: Delivery) -> Json:
    run = Parse(services, job, fields, await open_selection(services, job, fields))
    pages, room, options = [], delivery.most_bytes(job), fields.output()
    async with contextlib.aclosing(run.pages()) as arriving:
        async for page in arriving:
            pages.append(page)
            # The pages after this one could not be returned, so nobody should pay for them.
            if (room := room - _least_bytes(page, options)) < 0:
                break
    return await delivery.parse_result(job, await run.reading(pages, options), options)


async def stream_parse(
    services: Services, job: Job, fields: ParseFields, delivery: Delivery, chunks: ChunkQueue
) -> None:
    selection, options = await open_selection(services, job, fields), fields.output()
    run, pages, ending = Parse(services, job, fields, selection), [], Ending()
    needs_text = options.joins_pages or options.table_format == "markdown"
    async with contextlib.aclosing(run.pages()) as arriving:
        async for page in arriving:
            entry, ending = await off_loop(streamed_page_json, page, options, ending)
            await chunks.put({"type": "pages", "pages": [entry]})
            pages.append(page if options.pdf else _without_bulk(page, keep_text=needs_text))
            if fields.progress:
                await chunks.put({"type": "progress", "pages_done": len(pages), "pages_total": len(selection.numbers)})
    reading = await delivery.with_pdf_for_a_stream(job, await run.reading(pages, options))
    if (summary := reading.summary).error:
        raise summary.error
    joined, warnings = await off_loop(joined_json, pages, options) if needs_text else ({}, ())
    for key, items in joined.items():
        if items or key != "left_out":
            await chunks.put({"type": key, key: items})
    if reading.pdf:
        await chunks.put({"type": "pdf", **pdf_json(reading.pdf)})
    await chunks.put({"type": "done", **summary_json(summary, pages, warnings)})


def _lacks_confidence(page: Page) -> bool:
    return page.confidence is None and any(region.text and region.source == "model" for region in page.regions)


def _without_bulk(page: Page, *, keep_text: bool) -> Page:
    """A stream keeps no more of a page that it has sent than its last chunks need."""
    regions = (
        replace(each, text=each.text * keep_text, figure=each.figure and "sent", words=None) for each in page.regions
    )
    return replace(page, regions=tuple(regions))


def _least_bytes(page: Page, options: OutputOptions) -> float:
    """A page takes more than this in a result. Each text stands in its region, and most stand in the Markdown too."""
    as_read = not options.structure and options.table_format == "html"
    sizes = (
        len(each.text.encode(errors="replace")) * (1 + (as_read and each.role not in FURNITURE))
        for each in page.regions
    )
    return 0.9 * sum(sizes) + _REGION_BYTES * len(page.regions)
