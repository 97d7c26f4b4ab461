"""The page at /, on which a person tries a file, and the stream that fills it."""

import base64
import contextlib
import sys
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from starlette.responses import HTMLResponse

from ocr_worker.documents.decoders import OpenedSources
from ocr_worker.errors import WorkerError
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.output.writer import parse_result, pdf_keys
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.http.calls import Call, CallResponse
from ocr_worker.platforms.http.job_routes import read_job_input
from ocr_worker.platforms.http.keys import keys_of
from ocr_worker.platforms.json_stream import JsonStream
from ocr_worker.rendering.pages import render_preview
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.delivery import Parsed, Result
from ocr_worker.tasks.services import Services
from ocr_worker.viewer.forms import try_page_html
from ocr_worker.viewer.page import notes_html, page_html
from ocr_worker.wire import Json

router = APIRouter(include_in_schema=False)

_FIELDS = {"task": "parse", "stream": True, "progress": True, "words": True, "pdf": True, "include_page_data": True}
_PDF_SLICE = 300_000


@router.get("/")
async def page(request: Request) -> Response:
    services = request.app.state.server.worker.services
    return HTMLResponse(try_page_html(services.model.name, asks_for_key=bool(keys_of(services.settings))))


@router.post("/view")
async def view(in_pieces: bool = False) -> Response:
    """With `in_pieces` the PDF comes in slices, and the result also comes page by page."""

    async def work(call: Call) -> Response:
        job_input, worker = await read_job_input(call) | _FIELDS, call.server.worker
        job_input.pop("in_pieces", None)
        # The last chunk holds the whole result, so it has no limit.
        view = _View(worker.services, Collector(sys.maxsize), in_pieces=in_pieces)
        return await call.events(worker.stream(replace(call.order, input=job_input), view.chunks, view))

    return CallResponse(work)


class _View(JsonStream):
    """Sends each page as HTML and as JSON, and last the files to download."""

    def __init__(self, services: Services, chunks: Collector, *, in_pieces: bool) -> None:
        super().__init__(services.settings, chunks, limited=False)
        self._decoders, self._in_pieces = services.decoders, in_pieces
        self._opened: OpenedSources | None = None

    async def send_page(self, job: Job, page: Page, options: ParseFields) -> None:
        picture, decoders = None, self._decoders
        with contextlib.suppress(WorkerError):
            self._opened = self._opened or await decoders.open(job, options.sources(), options.password)
            source, frame = self._opened.pages[page.number - options.first_page]
            picture = await decoders.decode(job, render_preview, source, frame, decoders.options(page.rotation))
        entry = await off_loop(self._pages.next_page, page, options)
        await self.chunks.put(
            {"html": await off_loop(page_html, page, entry.verdict, picture), "page": entry.as_json()}
        )

    async def finish(self, job: Job, result: Result) -> Json:
        assert isinstance(result, Parsed)
        reading, options = replace(result.reading, pdf=None), result.options.with_values(include_raw=False)
        if reading.summary.error:
            raise reading.summary.error
        notes = notes_html(map(_for_the_page, reading.summary.warnings))
        last = {"html": notes, "result": await off_loop(lambda: parse_result(reading, options).as_json()), "pdf": ""}
        if not self._in_pieces:
            return last | pdf_keys(result.reading.pdf)
        # A browser stalls on one event of many megabytes.
        pdf = result.reading.pdf if isinstance(result.reading.pdf, bytes) else b""
        for start in range(0, len(pdf), _PDF_SLICE):
            await self.chunks.put({"pdf": base64.b64encode(pdf[start : start + _PDF_SLICE]).decode()})
        by_page = await off_loop(lambda: parse_result(reading, options.with_values(structure=False)).as_json())
        return last | {"by_page": by_page, "lacking": _what_is_lacking(reading)}


def _what_is_lacking(reading: Reading) -> str:
    short = [page.number for page in reading.pages if not page.complete]
    parts = [f"page {format_ranges(short)} could not be read in full"] * bool(short)
    parts += [f"the pages from {reading.summary.next_page} on were not read"] * bool(reading.summary.next_page)
    return "; ".join(parts) or "see the warnings"


def _for_the_page(finding: Finding) -> Finding:
    """The page has no job fields to send, so the advice that names one is left out."""
    return replace(finding, message="The time for one file ran out.") if finding.code == "deadline" else finding
