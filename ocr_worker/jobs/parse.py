"""The parse task: one pipeline that yields pages, which a result collects and a stream forwards."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from ocr_worker.budget import Slot
from ocr_worker.errors import EngineDown, WorkerError
from ocr_worker.job import Job
from ocr_worker.jobs.collector import Collector
from ocr_worker.jobs.delivery import Delivery
from ocr_worker.jobs.fields import ParseFields
from ocr_worker.jobs.selection import Selection, open_selection
from ocr_worker.notices import Notice
from ocr_worker.output.fitting import with_fewer_warnings
from ocr_worker.output.pages import page_json
from ocr_worker.output.results import is_whole, span_after
from ocr_worker.output.wire import Json, encode
from ocr_worker.profiles import TEXT_PROMPT
from ocr_worker.reading.pages import PageReader
from ocr_worker.reading.recognition import Recognizer
from ocr_worker.reading.regions import RegionReader
from ocr_worker.reading.values import Page, ReadOptions
from ocr_worker.services import Services

DEADLINE = Notice("deadline", '"deadline_s" passed. Go on from next_page.')


class Parse:
    """One run over a document. `pages()` reads, and `summary()` then says how far it got."""

    def __init__(self, services: Services, job: Job, fields: ParseFields, selection: Selection) -> None:
        self._services, self._job, self._fields, self._selection = services, job, fields, selection
        self.notices = list(selection.notices)
        self._done, self._all_whole, self._any_read = 0, True, False
        self._first_failure: WorkerError | None = None
        self._engine_down: EngineDown | None = None
        self._reader = self._page_reader()

    @staticmethod
    async def open(services: Services, job: Job, fields: ParseFields) -> "Parse":
        return Parse(services, job, fields, await open_selection(services, job, fields))

    @property
    def error(self) -> WorkerError | None:
        """Why the job as a whole failed. Its pages so far are still valid."""
        return self._engine_down or (None if self._any_read else self._first_failure)

    async def pages(self) -> AsyncGenerator[Json]:
        numbers, fields = self._selection.numbers, self._fields

        async def read(number: int, slot: Slot) -> Page:
            return await self._reader.read(number, *self._selection.page(number), slot)

        async with contextlib.aclosing(self._services.each_page(self._job, numbers, read)) as pages:
            while self._done < len(numbers):
                try:
                    # Around each wait, not the loop: a timeout must not fire in our consumer's code.
                    async with asyncio.timeout(self._job.time_left()):
                        page = await anext(pages)
                except TimeoutError:
                    self.notices.append(DEADLINE)
                    return
                except EngineDown as error:
                    self._engine_down = error
                    return
                result = page_json(
                    page, furniture_in_markdown=fields.headers_footers == "markdown", confidence=fields.confidence
                )
                self._job.pages = self._done = self._done + 1
                self._all_whole &= is_whole(result)
                self._any_read |= page.status != "failed"
                self._first_failure = self._first_failure or page.failure
                if self._job.progress:
                    self._job.progress(self._done, len(numbers))
                yield result

    def progress(self) -> Json:
        return {"type": "progress", "pages_done": self._done, "pages_total": len(self._selection.numbers)}

    def summary(self) -> Json:
        unread = self._selection.numbers[self._done :]
        return {
            "pages": self._done,
            "total_pages": len(self._selection.document.pages),
            "complete": self._all_whole and not unread,
            **({"next_page": unread[0]} if unread else {}),
            "warnings": [notice.as_json() for notice in self.notices],
            "model": self._services.model.name,
            "usage": self._job.usage(),
            "timings": self._job.timings(),
        }

    def _page_reader(self) -> PageReader:
        services, fields, regions = self._services, self._fields, self._services.model.profile.regions
        layout = regions != "none" and (services.settings.use_glmocr_sdk if fields.layout is None else fields.layout)
        prompt = (fields.prompt or "").strip()
        if prompt in (TEXT_PROMPT, services.prompts["text"]):
            prompt = ""
        if prompt and layout:
            message = 'Each region has its own prompt. For yours, send "layout": false or "task": "chat".'
            self.notices.append(Notice("prompt_unused", message))
        options = ReadOptions(
            render=services.documents.options(fields.rotate),
            sampling=services.sampling_with(fields.sampling()),
            chosen=frozenset(fields.sampling()),
            prompt=None if layout else prompt,
            skip_furniture=fields.headers_footers == "skip",
            figures=fields.figures,
            read_figures=fields.read_figures,
            text_layer=fields.text_layer,
            confidence=fields.confidence,
        )
        recognizer = Recognizer(
            self._job,
            options,
            services.model.name,
            services.rules,
            services.client,
            services.requests,
            services.documents,
        )
        return PageReader(
            self._job,
            options,
            services.documents,
            services.requests,
            RegionReader(recognizer, services.prompts, speaks_doctags=regions == "doctags"),
            services.rules,
            layout=services.layout if layout else None,
            model_finds_regions=layout and regions == "doctags",
            use_polygon=services.use_polygon,
        )


async def parse(services: Services, job: Job, fields: ParseFields) -> Json:
    run, delivery = await Parse.open(services, job, fields), Delivery(services, job)
    pages, text_bytes = [], 0
    async with contextlib.aclosing(run.pages()) as arriving:
        async for page in arriving:
            pages.append(page)
            if job.bucket is None:
                text_bytes += len(encode([page["markdown"], page["layout"]]))
                # The pages after this one could not be returned, so nobody should pay for them.
                if text_bytes > delivery.limit:
                    break
    summary = run.summary() | (run.error.as_result() if run.error else {})
    return await delivery.parse_result(pages, summary, raw=fields.include_raw, figures=fields.figures)


async def stream_parse(services: Services, job: Job, fields: ParseFields, collector: Collector) -> None:
    run, page_warnings = await Parse.open(services, job, fields), []
    offset = 0
    async with contextlib.aclosing(run.pages()) as arriving:
        async for page in arriving:
            page_warnings += page["warnings"]
            span = span_after(offset, page["markdown"])
            offset = span[1]
            await collector.put({"type": "pages", "pages": [page | {"span": span}]})
            if fields.progress:
                await collector.put(run.progress())
    if run.error:
        raise run.error
    summary = run.summary()
    summary["warnings"] += page_warnings
    await collector.put(
        {
            "type": "done",
            **with_fewer_warnings(summary, min(collector.chunk_bytes, Delivery(services, job).limit) // 10),
        }
    )
