"""One request that runs jobs, from its admission to its last byte. A caller who leaves cancels it."""

import asyncio
import contextlib
import errno
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ocr_worker.errors import Busy, as_worker_error
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.http.admission import AdmissionControl, Place
from ocr_worker.platforms.http.bodies import Body
from ocr_worker.platforms.http.errors import error_body, error_response, json_response
from ocr_worker.platforms.http.json_bodies import parse_json, parse_large_json
from ocr_worker.platforms.http.metrics import Metrics
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.platforms.other_services import ForeignRequest
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import cancel, off_loop
from ocr_worker.settings import MEGABYTE
from ocr_worker.tasks.delivery import JobRequest
from ocr_worker.wire import Json, json_lines

_Request = TypeVar("_Request", bound=ForeignRequest)

_CHUNK_BYTES, _LARGE_JSON = 16_000_000, 2_000_000
# Proxies close a connection that is silent for a minute or so.
_KEEP_ALIVE_S = 10


@dataclass(frozen=True)
class Server:
    """What all requests share."""

    worker: JsonWorker
    admission: AdmissionControl
    metrics: Metrics

    def refusal(self, path: str, result: Json) -> Response:
        self.metrics.count_error(result["code"])
        return error_response(path, result)


@dataclass
class Call:
    server: Server
    request: Request
    body: Body
    clean_up: contextlib.AsyncExitStack
    # What each of its jobs has beside its input.
    order: JobRequest = field(default_factory=lambda: JobRequest(None, uuid.uuid4().hex[:12]))

    def source_for(self, path: Path) -> str:
        """The name under which this call's jobs can read a file."""
        name = f"upload {len(self.order.uploads) + 1}"
        self.order = replace(self.order, uploads={**self.order.uploads, name: path})
        return name

    async def json(self) -> Any:
        """A large body is parsed in another process, and its files stay on disk, as its uploads."""
        if self.body.size <= _LARGE_JSON:
            return parse_json(self.body.as_bytes())
        path, megabytes = (await self.body.as_file(is_document=False)).path, 4 * self.body.size // MEGABYTE
        try:
            sent, files = await self.server.worker.in_pool(self.order.id, parse_large_json, path, megabytes)
        except CallFailed as error:
            raise (OSError(error.errno, "") if error.errno else error.as_internal()) from None
        for file in files.values():
            self.server.worker.services.decoders.policy.check_size(file.stat().st_size)
        self.order = replace(self.order, uploads={**self.order.uploads, **files})
        return sent

    async def foreign_request(self, kind: type[_Request]) -> _Request:
        """A client that cannot add a field to its request may still be able to add a header."""
        body, allowed = await self.json(), self.request.headers.get("x-allow-missing-pages")
        return kind.read({"allow_missing_pages": allowed} | body if isinstance(body, dict) else body)

    async def run(self, job_input: Any, *, stream: bool = False, ending: bytes = b"") -> Response:
        """`ending` follows a stream's last event."""
        order = replace(self.order, input=job_input)
        if not stream:
            return await self.answer(await self.server.worker.run(order))
        return await self.events(self.server.worker.stream(order, Collector(_CHUNK_BYTES, _CHUNK_BYTES // 2)), ending)

    async def answer(self, result: Json) -> Response:
        self.server.metrics.count_result(result)
        if "error" in result:
            return self.server.refusal(self.request.scope["path"], result)
        # One page is encoded sooner than it could be handed to a thread.
        return json_response(result) if result.get("pages") == 1 else await off_loop(json_response, result)

    async def events(self, chunks: AsyncGenerator[Json], ending: bytes = b"") -> Response:
        """Server-sent events. A job that fails at once gets its own status instead."""
        path, waiting = self.request.scope["path"], [asyncio.ensure_future(anext(chunks, None))]
        await self.clean_up.enter_async_context(contextlib.aclosing(chunks))
        self.clean_up.push_async_callback(lambda: cancel(*waiting))
        done, _ = await asyncio.wait(waiting, timeout=_KEEP_ALIVE_S)
        if done and "error" in (first := waiting[0].result() or {}):
            return self.server.refusal(path, first)

        async def lines() -> AsyncIterator[bytes]:
            while True:
                while not (await asyncio.wait(waiting, timeout=_KEEP_ALIVE_S))[0]:
                    yield b": working\n\n"
                if (chunk := waiting[0].result()) is None:
                    yield ending
                    return
                if "error" in chunk:
                    self.server.metrics.count_error(chunk["code"])
                    yield _event(error_body(path, chunk))
                    return
                self.server.metrics.count_result(chunk.get("result", chunk))
                yield _event(chunk)
                waiting[0] = asyncio.ensure_future(anext(chunks, None))

        return StreamingResponse(
            lines(), 200, {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}, "text/event-stream"
        )


def _event(chunk: Json) -> bytes:
    return b"data: " + json_lines([chunk]) + b"\n"


class CallResponse(Response):
    """Does its work only as it is sent, so that its files are held until the last byte has gone."""

    def __init__(self, work: Callable[[Call], Awaitable[Response]], *, needs_place: bool = True) -> None:
        super().__init__()
        self._work, self._needs_place = work, needs_place

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        server: Server = request.app.state.server
        with contextlib.ExitStack() as files:
            try:
                body = Body(request, server.worker.services.decoders.policy, files)
                # A large body is refused before it is sent for nothing.
                if self._needs_place and not body.is_small:
                    server.admission.check_room()
                await body.receive(server.worker.services.settings.caller_timeout_s)
            except ClientDisconnect:
                return
            except Exception as error:
                await server.refusal(scope["path"], _failure(error))(scope, receive, send)
                return
            place = Place(server.admission)
            # After the body, the only message that can come is that the caller has left.
            tasks = [
                asyncio.ensure_future(self._respond(server, request, body, place, send)),
                asyncio.ensure_future(receive()),
            ]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                # Before the clean-up, or callers who have left would get new ones refused.
                place.close()
                await cancel(*tasks)

    async def _respond(self, server: Server, request: Request, body: Body, place: Place, send: Send) -> None:
        async with contextlib.AsyncExitStack() as clean_up:
            try:
                if self._needs_place and not body.asks_for_status:
                    await place.take()
                response = await self._work(Call(server, request, body, clean_up))
            except Exception as error:
                response = server.refusal(request.scope["path"], _failure(error))
            # The caller's leaving is watched for already.
            never = asyncio.get_running_loop().create_future
            if not isinstance(response, StreamingResponse):
                place.give_up()
            await response(request.scope, never, lambda message: place.while_writing(send(message)))


def _failure(error: Exception) -> Json:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        error = Busy("the server's disk is full. Try again, delete uploads, or give it a larger one.")
    return as_worker_error(error, "a request").as_result()
