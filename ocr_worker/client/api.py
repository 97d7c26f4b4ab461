"""The client, asynchronous and synchronous."""

from collections.abc import Coroutine
from typing import Any, Self, TypeVar, Unpack, cast

from ocr_worker.client.types import ExtractOptions, ExtractResult, ParseOptions, ParseResult, Source
from ocr_worker.export.wire import Json
from ocr_worker.runtime.loop_thread import LoopThread

T = TypeVar("T")


class AsyncClient:
    """Use it in `async with`. With no endpoint, it starts a worker in this process when the first job comes."""

    def __init__(self, endpoint: str | None = None, *, api_key: str | None = None, jobs: int = 32) -> None:
        """`endpoint` is a RunPod endpoint's id, or a server's URL. `jobs` is how many are kept open at once."""
        # Imported here, so that a program that imports the client and does not use it loads no OpenCV or PDFium.
        from ocr_worker.client.session import Session

        self._session = Session(endpoint, api_key, jobs)

    async def __aenter__(self) -> Self:
        await self._session.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.__aexit__()

    async def run(self, job_input: Any) -> Json:
        """Any one job, exactly as given. Raises JobFailed."""
        return await self._session.run(job_input)

    async def parse(self, source: Source, **options: Unpack[ParseOptions]) -> ParseResult:
        """Read a file or a URL of any length. Raises JobFailed; check "complete" for lesser trouble."""
        return cast(ParseResult, await self._session.parse(source, dict(options)))

    async def extract(self, source: Source, schema: Any, **options: Unpack[ExtractOptions]) -> ExtractResult:
        return cast(ExtractResult, await self._session.extract(source, {"schema": schema, **options}))


class Client:
    """AsyncClient for code that is not asynchronous. Use it in `with`. Threads may share one."""

    def __init__(self, endpoint: str | None = None, *, api_key: str | None = None, jobs: int = 32) -> None:
        self._client = AsyncClient(endpoint, api_key=api_key, jobs=jobs)

    def __enter__(self) -> Self:
        self._thread = LoopThread("client")
        try:
            self._wait(self._client.__aenter__())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.close(self._client.__aexit__())

    def run(self, job_input: Any) -> Json:
        return self._wait(self._client.run(job_input))

    def parse(self, source: Source, **options: Unpack[ParseOptions]) -> ParseResult:
        return self._wait(self._client.parse(source, **options))

    def extract(self, source: Source, schema: Any, **options: Unpack[ExtractOptions]) -> ExtractResult:
        return self._wait(self._client.extract(source, schema, **options))

    def _wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = self._thread.submit(coroutine)
        try:
            return future.result()
        finally:
            # After Ctrl-C, this cancels the jobs that are still open.
            future.cancel()
