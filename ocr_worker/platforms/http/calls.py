"""One request that runs jobs, from its admission to its last byte. A caller who leaves cancels it."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ocr_worker.errors import WorkerError
from ocr_worker.export.wire import Json, json_lines
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.http.bodies import Body
from ocr_worker.platforms.http.errors import error_body, error_response, json_response
from ocr_worker.platforms.http.metrics import Metrics
from ocr_worker.platforms.http.places import Places
from ocr_worker.platforms.other_services import ForeignRequest
from ocr_worker.runtime.concurrency import cancel, off_loop
from ocr_worker.tasks.runner import unexpected
from ocr_worker.worker import Worker

_Request = TypeVar("_Request", bound=ForeignRequest)

_CHUNK_BYTES = 16_000_000
# Proxies close a connection that is silent for a minute or so.
_KEEP_ALIVE_S = 10


@dataclass(frozen=True)
class Server:
    """What all requests share."""

    worker: Worker
    places: Places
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
    # What a job has beside its input.
    beside: Json = field(default_factory=lambda: {"id": uuid.uuid4().hex[:12], "uploads": {}})

    def source_for(self, path: Path) -> str:
        """The name under which this call's jobs can read a file."""
        name = f"upload {len(self.beside['uploads']) + 1}"
        self.beside["uploads"][name] = path
        return name

    def foreign_request(self, kind: type[_Request]) -> _Request:
        """A client that cannot add a field to its request may still be able to add a header."""
        body, allowed = self.body.as_json(), self.request.headers.get("x-allow-missing-pages")
        return kind.read({"allow_missing_pages": allowed} | body if isinstance(body, dict) else body)

    async def run(self, job_input: Any) -> Json:
        result = await self.server.worker.run(self.beside | {"input": job_input})
        self.server.metrics.count_warnings(result.get("warnings", ()))
        return result

    async def chunks(self, job_input: Any) -> AsyncGenerator[Json]:
        collector = Collector(_CHUNK_BYTES, _CHUNK_BYTES // 2)
        async with contextlib.aclosing(
            self.server.worker.stream(self.beside | {"input": job_input}, collector)
        ) as chunks:
            async for chunk in chunks:
                self.server.metrics.count_warnings(chunk.get("warnings", ()))
                yield chunk

    async def answer(self, result: Json) -> Response:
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
                yield _event(chunk)
                waiting[0] = asyncio.ensure_future(anext(chunks, None))

        return StreamingResponse(
            lines(), 200, {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}, "text/event-stream"
        )


def _event(chunk: Json) -> bytes:
    return b"data: " + json_lines([chunk]) + b"\n"


class CallResponse(Response):
    """Does its work only as it is sent, so that the place and the files are held until the last byte has gone."""

    def __init__(self, work: Callable[[Call], Awaitable[Response]], *, needs_place: bool = True) -> None:
        super().__init__()
        self._work, self._needs_place = work, needs_place

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        server: Server = request.app.state.server
        with contextlib.ExitStack() as files:
            try:
                files.enter_context(server.places.admission())
                body = Body(request, server.worker.services.renderer.policy, files)
                await body.receive()
            except ClientDisconnect:
                return
            except Exception as error:
                await server.refusal(scope["path"], _as_result(error))(scope, receive, send)
                return
            # After the body, the only message that can come is that the caller has left.
            tasks = [
                asyncio.ensure_future(self._respond(server, request, body, send)),
                asyncio.ensure_future(receive()),
            ]
            try:
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                await cancel(*tasks)

    async def _respond(self, server: Server, request: Request, body: Body, send: Send) -> None:
        async with contextlib.AsyncExitStack() as clean_up:
            try:
                if self._needs_place:
                    await clean_up.enter_async_context(server.places.place())
                response = await self._work(Call(server, request, body, clean_up))
            except Exception as error:
                response = server.refusal(request.scope["path"], _as_result(error))
            # The caller's leaving is watched for already.
            await response(request.scope, asyncio.get_running_loop().create_future, send)


def _as_result(error: Exception) -> Json:
    return (error if isinstance(error, WorkerError) else unexpected(error, "a request")).as_result()
