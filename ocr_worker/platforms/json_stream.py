"""A job as a stream of JSON chunks."""

import contextlib
from dataclasses import replace
from typing import Any

from ocr_worker.errors import WorkerError
from ocr_worker.export.exports import wanted_exports
from ocr_worker.model.page import Page
from ocr_worker.options import ParseFields
from ocr_worker.output.writer import Outputs, StreamedPages, pdf_keys
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.json_result import JsonResult
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.job import Job
from ocr_worker.settings import Settings
from ocr_worker.tasks.delivery import Parsed, Result
from ocr_worker.wire import Json


class JsonStream(JsonResult):
    """Puts each chunk but the last in `chunks`. A job that does not stream has only a last one: its result."""

    streams = True

    def __init__(self, settings: Settings, chunks: Collector, *, limited: bool) -> None:
        super().__init__(settings, limited=limited)
        self.chunks, self._pages = chunks, StreamedPages()

    async def add_page(self, job: Job, page: Page, options: ParseFields, total: int) -> Page:
        if not options.stream:
            return await super().add_page(job, page, options, total)
        await self.send_page(job, page, options)
        if options.progress:
            await self.chunks.put({"type": "progress", "pages_done": job.pages, "pages_total": total})
        if options.pdf or options.formats:
            return page
        return _without_bulk(page, keep_text=_needs_text(options))

    async def send_page(self, job: Job, page: Page, options: ParseFields) -> None:
        entry = await off_loop(lambda: self._pages.next_page(page, options).as_json())
        await self.chunks.put({"type": "pages", "pages": [entry]})

    async def add_event(self, event: Json) -> None:
        await self.chunks.put(event)

    async def finish(self, job: Job, result: Result) -> Any:
        if not isinstance(result, Parsed) or not result.options.stream:
            return await super().finish(job, result)
        if result.reading.summary.error:
            raise result.reading.summary.error
        outputs, pdf = Outputs(*result), result.reading.pdf
        # A stream can carry a PDF of any size, in pieces, so a bucket that fails loses nothing.
        if job.bucket and isinstance(pdf, bytes) and len(pdf) > self._limit / 2:
            with contextlib.suppress(WorkerError):
                pdf = await self._upload(job, pdf, "pdf")
        for key, items in (await off_loop(outputs.keys)).items():
            if items or key != "left_out":
                await self.chunks.put({"type": key, key: items})
        for name, url in (await off_loop(outputs.data_urls)).items():
            await self.chunks.put({"type": "file", "name": name, "file": url})
        if pdf:
            await self.chunks.put({"type": "pdf", **pdf_keys(pdf)})
        totals = await off_loop(lambda: outputs.totals(with_document=_needs_text(result.options)))
        return {"type": "done", **totals.as_json()}


def _needs_text(options: ParseFields) -> bool:
    """Whether a stream's last chunks come from the pages put together."""
    return bool(wanted_exports(options)) or options.table_format == "markdown"


def _without_bulk(page: Page, *, keep_text: bool) -> Page:
    """A stream keeps no more of a page that it has sent than its last chunks need."""
    regions = (
        replace(each, text=each.text * keep_text, figure=each.figure and "sent", words=None) for each in page.regions
    )
    return replace(page, regions=tuple(regions))
