"""The review's web server, on loopback. It has one page and a few calls, and serves no file."""

import asyncio
import contextlib
import datetime
import os
import signal
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.inputs.names import printable
from ocr_worker.model.findings import Candidate, Finding
from ocr_worker.model.pointers import shown
from ocr_worker.results.opening import output_folder_of
from ocr_worker.results.refresh import Refresh
from ocr_worker.results.review.pictures import Pictures
from ocr_worker.results.review.queue import Queue, Stale, described
from ocr_worker.results.sources import SourceOpener
from ocr_worker.runtime.listener import Listener
from ocr_worker.runtime.terminal import counted
from ocr_worker.store.names import result_name
from ocr_worker.viewer.forms import review_page_html
from ocr_worker.wire import Json, encode

_HOST = "127.0.0.1"
# The outputs are rewritten after a pause of this many seconds, because a large workbook takes a while.
_PAUSE_S = 1.5
_PICTURES_AHEAD, _MOST_CANDIDATES = 4, 12
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class _Call(BaseModel):
    # The key of the doubt that the page shows, and after a dash its state.
    id: str = ""
    # Which of the doubt's values.
    value: int = Field(0, ge=0)
    typed: str | None = Field(None, max_length=2000)
    whole_page: bool = False


class Review:
    def __init__(self, queue: Queue, refresh: Refresh, title: str, folder: str) -> None:
        """`folder` is the part of the store that is reviewed."""
        self._queue, self._refresh, self._title, self._start = queue, refresh, title, folder and f"{folder}/"
        self.pictures, self._lock, self._last_call_at = Pictures(refresh.store, refresh.opener), asyncio.Lock(), 0.0
        # At the start too, in case an earlier command failed to write them.
        self._is_due, self._trouble = True, ""
        # Whether the outputs have had any decision to show.
        self.has_decisions = False

    def application(self) -> web.Application:
        application = web.Application(middlewares=[_only_our_own_page])
        application.add_routes([web.get("/", self._page), web.post("/{call}", self._call)])
        return application

    async def _page(self, _: web.Request) -> web.Response:
        page = review_page_html(self._title)
        return web.Response(body=page.encode(errors="replace"), content_type="text/html", charset="utf-8")

    async def _call(self, request: web.Request) -> web.Response:
        try:
            answer = await self._answer(request.match_info["call"], _Call.model_validate_json(await request.read()))
            status = 409 if "error" in answer and "total" in answer else 200
        except ValidationError:
            raise web.HTTPBadRequest from None
        except (WorkerError, OSError) as error:
            answer, status = {"error": f"Nothing was changed: {_why(error)}"}, 409
        return web.Response(body=encode(answer), status=status, content_type="application/json")

    async def _answer(self, name: str, call: _Call) -> Json:
        queue = self._queue
        if name == "picture":
            if not (doubt := queue.doubts.get(call.id.partition("-")[0])) or call.value >= len(doubt.values):
                raise InvalidInput("this doubt is no longer there. Load the page again.")
            value = doubt.values[call.value]
            return await self.pictures.of(doubt, value._replace(box=None) if call.whole_page else value)
        if name == "saved":
            trouble = self._trouble or " ".join(f"T{each[1:]}" for each in self._refresh.left_stale.values())
            return {"saved": not (queue.outdated or self._is_due), "trouble": trouble}
        if name not in ("decide", "undo", "back", "skip", "start"):
            raise web.HTTPNotFound
        async with self._lock:
            key, said = await asyncio.to_thread(self._move, name, call)
            self._last_call_at, keys = time.monotonic(), queue.keys()
            doubt_json = None if key is None else self._doubt_json(keys, keys.index(key))
            return {"total": len(keys), "settled": queue.settled, "doubt": doubt_json, "latest": queue.latest(), **said}

    def _move(self, name: str, call: _Call) -> tuple[str | None, Json]:
        """The key of the doubt to show next, and what to say with it."""
        queue, (key, _, state), said = self._queue, call.id.partition("-"), {}
        wanted: str | None = None
        if name == "decide":
            try:
                queue.decide(key, state, call.typed, call.value)
            except Stale as error:
                wanted, said = key, {"error": f"Nothing was changed: {error}"}
        elif name == "undo":
            wanted, message = queue.undo() or (key, "There is no decision to take back.")
            said = {"message": message}
        elif name == "back":
            wanted = queue.step(key, -1) or key
        elif name == "skip" and key:
            wanted, key = queue.step(key, 1), ""
        return wanted if queue.current(wanted) else queue.next_open(key), said

    def _doubt_json(self, keys: list[str], index: int) -> Json:
        doubt, *ahead = (self._queue.doubts[key] for key in keys[index : index + _PICTURES_AHEAD])
        self.pictures.prepare([doubt, *ahead])
        finding = doubt.finding
        return {
            "index": index,
            "id": f"{keys[index]}-{doubt.state}",
            "position": index + 1,
            "document": printable(
                doubt.result_name.removeprefix(self._start).removesuffix(result_name("", doubt.task))
            ),
            "verdict": doubt.verdict,
            "code": finding.code,
            "message": finding.message,
            "asks": doubt.asks,
            "is_mended": doubt.is_mended,
            "can_be_removed": doubt.task == "parse" and finding.code == "words_without_ink",
            "second_reading": finding.text if doubt.is_mended else finding.second_reading,
            "values": [each._asdict() for each in doubt.values],
            **_candidates_json(finding),
            "line": doubt.line,
            "decision": doubt.decision and described(doubt.decision),
        }

    async def write_until(self, stopped: asyncio.Event) -> None:
        while not stopped.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), _PAUSE_S / 3)
            if time.monotonic() - self._last_call_at > _PAUSE_S:
                await self.write_outputs()

    async def write_outputs(self) -> str:
        """Returns why they could not be written, if so. Every decision is on disk all the same."""
        if not self._queue.outdated and not self._is_due:
            return ""
        try:
            self._is_due, self.has_decisions = True, self.has_decisions or bool(self._queue.outdated)
            with self._refresh.store.backend.in_use():
                async with self._lock:
                    await self._refresh.documents(self._queue.outdated)
                    self._queue.outdated.clear()
                await self._refresh.overviews()
            self._is_due, self._trouble = False, ""
        except (WorkerError, OSError) as error:
            self._trouble = f"The decisions are saved, but the outputs do not show them yet: {_why(error)}"
        return self._trouble


def _candidates_json(finding: Finding) -> Json:
    candidates = finding.candidates or ()
    if finding.missing_at:
        row = ((name, shown(value)) for name, value in candidates[0].value.items() if value is not None)
        return {"candidates": [], "row": list(row)}

    def name(each: Candidate) -> str:
        if finding.code == "date_ambiguous":
            return f"{(date := datetime.date.fromisoformat(each.value)).day} {date:%B %Y}"
        return f"{shown(each.value):.60}, from page {each.page}"

    offered = candidates[:_MOST_CANDIDATES] if finding.code != "several_documents" else ()
    return {"candidates": [{"text": shown(each.value), "name": name(each)} for each in offered]}


def _why(error: WorkerError | OSError) -> str:
    if isinstance(error, WorkerError):
        return str(error)
    return f"cannot write {printable(error.filename2 or error.filename or 'to the disk')}: {error.strerror}."


@web.middleware
async def _only_our_own_page(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    """Another site can make a browser send requests here, and can give its own name this address."""
    is_ours = request.host.rpartition(":")[0] in (_HOST, "localhost")
    is_ours &= request.headers.get("Origin", f"http://{request.host}") == f"http://{request.host}"
    is_ours &= request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    if not is_ours or (request.method == "POST" and request.content_type != "application/json"):
        raise web.HTTPForbidden(text="Only the review's own page may ask. Open the address that the command printed.")
    response = await handler(request)
    response.headers.update(_HEADERS)
    return response


async def serve_review(path: Path, port: int, password: str | None, source: str | None, listener: Listener) -> None:
    """Until Ctrl-C or SIGTERM."""
    if not os.path.isdir(path):  # noqa: ASYNC240
        raise InvalidInput(f"{printable(path)} is no folder. Name the one that a run was given with -o.")
    store, folder = output_folder_of(path, listener.notice)
    top = store.path or path
    queue = await asyncio.to_thread(Queue, store, folder, listener)
    async with SourceOpener.started(password, source, 2) as opener:
        if opener.has_one_source:
            raise InvalidInput("--source must name the folder that the documents have moved to.")
        review = Review(queue, Refresh(store, opener, listener), printable((top / folder).name), folder)
        await (runner := web.AppRunner(review.application(), access_log=None, shutdown_timeout=1)).setup()
        try:
            await web.TCPSite(runner, _HOST, port).start()
        except (OSError, OverflowError):
            raise InvalidInput(f"port {port} cannot be used. Choose another with --port.") from None
        loop, stopped = asyncio.get_running_loop(), asyncio.Event()
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, lambda *_: loop.call_soon_threadsafe(stopped.set))
        listener.notice(
            f"{counted(len(queue.doubts), 'doubt')}, {queue.settled:,} of them settled. Ctrl-C ends the review. Open:"
        )
        print(f"http://{_HOST}:{runner.addresses[0][1]}/", flush=True)
        await review.write_until(stopped)
        await runner.cleanup()
        await review.pictures.close()
        if (trouble := await review.write_outputs()) and review.has_decisions:
            raise WorkerError(f"{trouble} Run the review again to write them.")
        listener.notice(f"{queue.settled:,} of {counted(len(queue.doubts), 'doubt')} settled.")
