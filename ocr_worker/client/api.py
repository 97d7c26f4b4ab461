"""The client, synchronous and asynchronous."""

import asyncio
import os
import threading
import weakref
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, cast

from ocr_worker.client.arguments import ExtractOptions, ExtractResult, ParseOptions, ParseResult
from ocr_worker.errors import InvalidInput, JobFailed
from ocr_worker.runtime.loop_thread import LoopThread
from ocr_worker.wire import Json, made_valid

if TYPE_CHECKING:
    from ocr_worker.dispatch.documents import Source
    from ocr_worker.dispatch.session import Session

_Path = str | os.PathLike[str]
_Paths = _Path | Sequence[_Path]
T = TypeVar("T")
_Work = Callable[["Session"], Coroutine[Any, Any, T]]


class _BaseClient:
    """Starts its thread at the first call, and again after `close()` or in another process."""

    def __init__(
        self, endpoint: str | Sequence[str] | None = None, *, api_key: str | None = None, jobs: int = 32
    ) -> None:
        """`endpoint` is a RunPod endpoint's id, a server's URL, or several. Without one, a worker starts here."""
        self.__setstate__((endpoint, api_key, jobs))

    def __getstate__(self) -> tuple[str | Sequence[str] | None, str | None, int]:
        return self._arguments

    def __setstate__(self, arguments: tuple[str | Sequence[str] | None, str | None, int]) -> None:
        self._arguments, self._lock = arguments, threading.Lock()
        # By process id, because a fork leaves the thread behind.
        self._running: dict[int, tuple[LoopThread, Session]] = {}
        weakref.finalize(self, _close_when_dropped, self._running)

    def _start(self) -> tuple[LoopThread, "Session"]:
        # Imported here, so that a program that imports the client and does not use it loads no PDFium.
        from ocr_worker.dispatch.session import Session

        with self._lock:
            if os.getpid() not in self._running:
                (session := Session(*self._arguments)).check_key()
                self._running[os.getpid()] = LoopThread("client"), session
            return self._running[os.getpid()]

    def _submit(self, work: _Work[T]) -> Future[T]:
        thread, session = self._start()
        return thread.submit(work(session))


class Client(_BaseClient):
    """Every method raises JobFailed. Threads may share one client, and it can be pickled for other processes."""

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the open jobs, and stops a local engine. It also happens when the client is dropped, and at exit."""
        _close(self._running)

    def run(self, job_input: Any) -> Json:
        """Any one job, exactly as given."""
        return self._wait(lambda session: session.run(job_input))

    def parse(self, source: "Source", **options: Unpack[ParseOptions]) -> ParseResult:
        """Reads a document of any length. Its "verdict" says whether it can be used unread."""
        return cast(ParseResult, self._wait(_document_work("parse", source, {"include_raw": False, **options})))

    def extract(self, source: "Source", schema: Any, **options: Unpack[ExtractOptions]) -> ExtractResult:
        return cast(
            ExtractResult, self._wait(_document_work("extract", source, {"schema": _as_json(schema), **options}))
        )

    def parse_folder(self, source: _Paths, out: _Path, **options: Any) -> Json:
        """Does what `ocr-worker parse` does, with its flags as options. Returns the report."""
        return self._wait(_folder_work("parse", source, out, options))

    def extract_folder(self, source: _Paths, out: _Path, schema: Any, **options: Any) -> Json:
        return self._wait(_folder_work("extract", source, out, options | {"schema": _as_json(schema)}))

    def _wait(self, work: _Work[T]) -> T:
        future = self._submit(work)
        try:
            return future.result()
        finally:
            # After Ctrl-C, this cancels the jobs that are still open.
            future.cancel()


class AsyncClient(_BaseClient):
    """`Client` for asynchronous code. Cancelling a call cancels its jobs."""

    async def __aenter__(self) -> Self:
        self._start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await asyncio.to_thread(_close, self._running)

    async def run(self, job_input: Any) -> Json:
        return await self._wait(lambda session: session.run(job_input))

    async def parse(self, source: "Source", **options: Unpack[ParseOptions]) -> ParseResult:
        return cast(ParseResult, await self._wait(_document_work("parse", source, {"include_raw": False, **options})))

    async def extract(self, source: "Source", schema: Any, **options: Unpack[ExtractOptions]) -> ExtractResult:
        return cast(
            ExtractResult, await self._wait(_document_work("extract", source, {"schema": _as_json(schema), **options}))
        )

    async def parse_folder(self, source: _Paths, out: _Path, **options: Any) -> Json:
        return await self._wait(_folder_work("parse", source, out, options))

    async def extract_folder(self, source: _Paths, out: _Path, schema: Any, **options: Any) -> Json:
        return await self._wait(_folder_work("extract", source, out, options | {"schema": _as_json(schema)}))

    async def _wait(self, work: _Work[T]) -> T:
        return await asyncio.wrap_future(self._submit(work))


def _as_json(schema: Any) -> Any:
    """A pydantic class gives its JSON Schema."""
    return schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema


def _document_work(task: str, source: "Source", options: Json) -> _Work[Json]:
    from ocr_worker.options import ExtractFields, ParseFields

    async def work(session: "Session") -> Json:
        try:
            result = await (
                session.parse(source, ParseFields.read(options))
                if task == "parse"
                else session.extract(source, ExtractFields.read(options))
            )
        except InvalidInput as error:
            raise JobFailed.of(error) from None
        return await asyncio.to_thread(lambda: made_valid(result.as_json())[0])

    return work


def _folder_work(task: str, source: _Paths, out: _Path, options: Json) -> _Work[Json]:
    from ocr_worker.client.folders import read_folder

    inputs = [os.fspath(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
    return lambda session: read_folder(session, task, inputs, os.fspath(out), options)


def _close(running: dict[int, tuple[LoopThread, "Session"]]) -> None:
    if own := running.pop(os.getpid(), None):
        own[0].close(own[1].aclose())


def _close_when_dropped(running: dict[int, tuple[LoopThread, "Session"]]) -> None:
    if threading.current_thread() is threading.main_thread():
        _close(running)
    elif running:
        # Garbage may be collected in the client's own thread, which cannot wait for its own end.
        threading.Thread(target=_close, args=(running,)).start()
