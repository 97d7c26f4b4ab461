"""The client, asynchronous and synchronous."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping
from typing import Any, Self, TypeVar, Unpack, cast

from ocr_worker.bucket import Bucket
from ocr_worker.client.endpoint import Endpoint
from ocr_worker.client.parcels import Parcel
from ocr_worker.client.splitting import SplitParse
from ocr_worker.client.types import ExtractOptions, ExtractResult, JobFailed, ParseOptions, ParseResult
from ocr_worker.documents.document import Documents
from ocr_worker.documents.page_ranges import choose_pages
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.errors import WorkerError
from ocr_worker.jobs.fields import DocumentFields, ParseFields
from ocr_worker.jobs.schemas import read_schema
from ocr_worker.loop_thread import LoopThread
from ocr_worker.output.wire import Json
from ocr_worker.profiles import choose_model
from ocr_worker.settings import load_settings
from ocr_worker.worker import Worker

T = TypeVar("T")
Source = str | os.PathLike[str]


class AsyncClient:
    """Use it in `async with`. With no endpoint, it starts a worker in this process when the first job comes."""

    def __init__(self, endpoint: str | None = None, *, api_key: str | None = None, jobs: int = 32) -> None:
        """`endpoint` is a RunPod endpoint's id or URL. `jobs` is how many are kept open at once."""
        self._address, self._api_key = endpoint, api_key
        self._settings = load_settings(deployed=False)
        self.jobs = jobs if endpoint else min(jobs, self._settings.concurrency)
        self._bucket = Bucket.from_settings(self._settings)
        self._documents = Documents(self._settings)
        self._slots = asyncio.Semaphore(self.jobs)
        self._endpoint: Endpoint | None = None
        self._worker: Worker | None = None

    async def __aenter__(self) -> Self:
        if self._address:
            self._endpoint = Endpoint(
                self._address, self._api_key, self._bucket.as_s3_config() if self._bucket else None
            )
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._endpoint:
            await self._endpoint.close()
        if self._worker:
            await asyncio.to_thread(self._worker.stop)
        await self._documents.pool.close()

    def local_model(self) -> str | None:
        """The model that a worker in this process would serve, or None with an endpoint."""
        return None if self._address else choose_model(self._settings, has_gpu=bool(visible_gpus())).name

    async def run(self, job_input: Any) -> Json:
        """Any one job, exactly as given. Raises JobFailed."""
        async with self._slots:
            result = await self._send(job_input)
        if "error" in result:
            raise JobFailed.from_result(result)
        return result

    async def parse(self, source: Source, **options: Unpack[ParseOptions]) -> ParseResult:
        """Read a file or a URL of any length. Raises JobFailed; check "complete" for lesser trouble."""
        async with self.open(source, options) as parcel:
            return cast(ParseResult, await self.parse_parcel(parcel, dict(options)))

    async def extract(self, source: Source, schema: Any, **options: Unpack[ExtractOptions]) -> ExtractResult:
        async with self.open(source, options) as parcel:
            return cast(ExtractResult, await self.extract_parcel(parcel, {"schema": schema, **options}))

    @contextlib.asynccontextmanager
    async def open(self, source: Source, options: Mapping[str, Any]) -> AsyncIterator[Parcel]:
        """Fetch and check a document here, so that a bad one costs no GPU time."""
        address = os.path.join(os.curdir, source) if isinstance(source, os.PathLike) else source
        try:
            password = ParseFields.read(dict(options)).password
            async with Parcel.open(
                address, password, self._documents, self._bucket, remote=bool(self._address)
            ) as parcel:
                yield parcel
        except WorkerError as error:
            raise JobFailed.of(error) from None

    async def parse_parcel(
        self,
        parcel: Parcel,
        options: Json,
        earlier: Iterable[Json] = (),
        on_start: Callable[[int], None] = lambda pages: None,
        on_part: Callable[[Json], None] = lambda part: None,
    ) -> Json:
        """`earlier` holds results that `on_part` was given in another run. Their pages are not read again."""
        wanted, notices = choose_pages(DocumentFields.read(options).pages, 1, len(parcel.source.frames))
        split = SplitParse(parcel, options, self._send, self._slots, on_part)
        for part in earlier:
            split.add(part)
        on_start(len(missing := split.missing(wanted)))
        await split.read(missing, self.jobs)
        return split.result(wanted, [notice.as_json() for notice in notices])

    async def extract_parcel(self, parcel: Parcel, options: Json) -> Json:
        read_schema(options["schema"])
        wanted, notices = choose_pages(DocumentFields.read(options).pages, 1, len(parcel.source.frames))
        result = await self.run(options | await parcel.fields(wanted, divisible=False))
        return result | {"warnings": [*result["warnings"], *(notice.as_json() for notice in notices)]}

    async def _send(self, job_input: Any) -> Json:
        if self._address:
            if self._endpoint is None:
                raise RuntimeError("use the client in a `with` block")
            return await self._endpoint.run(job_input)
        # No platform stands between us, so there is no limit to fit.
        self._worker = self._worker or Worker(self._settings.model_copy(update={"max_result_mb": 1e6}))
        return await self._worker.run({"input": job_input})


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
