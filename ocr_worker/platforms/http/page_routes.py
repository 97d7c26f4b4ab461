"""The page at /, on which a person tries a file, and the stream that fills it."""

import contextlib
from collections.abc import AsyncGenerator
from typing import cast

from fastapi import APIRouter, Request, Response
from starlette.responses import HTMLResponse

from ocr_worker.errors import WorkerError
from ocr_worker.export.rebuild import rebuild, rebuild_streamed_page
from ocr_worker.export.result import result_json
from ocr_worker.export.wire import Json
from ocr_worker.model.page import Page
from ocr_worker.model.reading import Reading
from ocr_worker.platforms.http.calls import Call, CallResponse
from ocr_worker.platforms.http.job_routes import read_job_input
from ocr_worker.platforms.http.keys import keys_of
from ocr_worker.platforms.pieces import join_pieces
from ocr_worker.rendering.pages import render_preview
from ocr_worker.rendering.renderer import OpenedSources
from ocr_worker.rendering.values import Rotation
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.fields import ParseFields
from ocr_worker.viewer.document import warning_notes
from ocr_worker.viewer.page import page_html
from ocr_worker.viewer.try_page import try_page_html

router = APIRouter(include_in_schema=False)

_FIELDS = {"task": "parse", "stream": True, "progress": True, "words": True, "pdf": True, "include_page_data": True}


@router.get("/")
async def page(request: Request) -> Response:
    services = request.app.state.server.worker.services
    return HTMLResponse(try_page_html(services.model.name, asks_for_key=bool(keys_of(services.settings))))


@router.post("/view")
async def view() -> Response:
    async def work(call: Call) -> Response:
        return await call.events(_events(call, await read_job_input(call) | _FIELDS))

    return CallResponse(work)


async def _events(call: Call, job_input: Json) -> AsyncGenerator[Json]:
    """Each page as HTML, and last the files to download."""
    pages: list[Page] = []
    pieces, pdf, pictures = [], [], _Pictures(call, job_input)
    async with contextlib.aclosing(call.chunks(job_input)) as chunks:
        async for chunk in chunks:
            if chunk.get("type") == "pages":
                for piece in chunk["pages"]:
                    pieces.append(piece)
                    if piece.get("part") == piece.get("parts"):
                        pages.append(rebuild_streamed_page(join_pieces(pieces)))
                        pieces = []
                        yield {"html": await off_loop(page_html, pages[-1], await pictures.of(pages[-1]))}
            elif chunk.get("type") == "pdf":
                pdf.append(chunk.get("pdf") or chunk["pdf_url"])
            elif chunk.get("type") == "done":
                summary = rebuild(chunk | {"page_info": [], "layout_json": []}).summary
                output = ParseFields.read(job_input | {"include_raw": False}).output()
                result = await off_loop(result_json, Reading(tuple(pages), summary), output)
                yield {"html": warning_notes(summary.warnings), "result": result, "pdf": "".join(pdf)}
            elif chunk.get("type") == "progress" or "error" in chunk:
                yield chunk


class _Pictures:
    """The uploaded file's pages, as the viewer shows them."""

    def __init__(self, call: Call, job_input: Json) -> None:
        self._worker, self._job_input = call.server.worker, job_input
        self._job = Job("view", call.body.folder, uploads=call.beside["uploads"])
        self._opened: OpenedSources | None = None

    async def of(self, page: Page) -> str | None:
        with contextlib.suppress(WorkerError, IndexError):
            return await self._worker.on_loop(self._render(page))
        return None

    async def _render(self, page: Page) -> str:
        renderer, fields = self._worker.services.renderer, ParseFields.read(self._job_input)
        self._opened = self._opened or await renderer.open(self._job, fields.sources(), fields.password)
        source, frame = self._opened.pages[page.number - fields.first_page]
        return await renderer.decode(
            self._job, render_preview, source, frame, renderer.options(cast(Rotation, page.rotation))
        )
