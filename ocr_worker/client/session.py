"""The client's work: opening documents, and sending their jobs to an endpoint or to a worker in this process."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from ocr_worker.client.documents import OpenDocument
from ocr_worker.client.endpoint import Endpoint
from ocr_worker.client.splitting import SplitParse
from ocr_worker.client.types import JobFailed, Source
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.errors import WorkerError
from ocr_worker.export.result import result_json, warnings_json
from ocr_worker.export.wire import Json
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.model.reading import Reading
from ocr_worker.model.warnings import LEFT_UNREAD
from ocr_worker.profiles.choice import choose_model
from ocr_worker.rendering.renderer import Renderer
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.settings import load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.tasks.extract.schemas import read_schema
from ocr_worker.tasks.fields import DocumentFields, ParseFields
from ocr_worker.tasks.searchable import with_pdf, with_words
from ocr_worker.worker import Worker


class Session:
    """With no endpoint, it starts a worker in this process when the first job comes."""

    def __init__(
        self, endpoint: str | None, api_key: str | None, jobs: int, notify: Callable[[str], None] = lambda _: None
    ) -> None:
        """`notify` is told when the client waits for a worker, backs off or sends a job again."""
        self._address, self._api_key, self._notify = endpoint, api_key, notify
        self._settings = load_settings(deployed=False)
        self.jobs = jobs if endpoint else min(jobs, self._settings.concurrency)
        self._bucket = Bucket.from_settings(self._settings)
        self._renderer = Renderer(self._settings)
        self._slots = asyncio.Semaphore(self.jobs)
        self._endpoint: Endpoint | None = None
        self._worker: Worker | None = None

    async def __aenter__(self) -> Self:
        if self._address:
            self._endpoint = Endpoint(
                self._address, self._api_key, self._bucket.as_s3_config() if self._bucket else None, self._notify
            )
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._endpoint:
            await self._endpoint.close()
        if self._worker:
            await asyncio.to_thread(self._worker.stop)
        await self._renderer.pool.close()

    def local_model(self) -> str | None:
        """The model that a worker in this process would serve, or None with an endpoint."""
        return None if self._address else choose_model(self._settings, has_gpu=bool(visible_gpus())).name

    async def run(self, job_input: Any) -> Json:
        async with self._slots:
            result = await self._send(job_input)
        if "error" in result:
            raise JobFailed.from_result(result)
        return result

    async def parse(self, source: Source, options: Json) -> Json:
        async with self.open(source, options) as document:
            reading = await self.parse_opened(document, options)
        output = ParseFields.read({"include_raw": False, **options}).output()
        return await asyncio.to_thread(result_json, reading, output)

    async def extract(self, source: Source, options: Json) -> Json:
        async with self.open(source, options) as document:
            return await self.extract_opened(document, options)

    @contextlib.asynccontextmanager
    async def open(self, source: Source, options: Mapping[str, Any]) -> AsyncIterator[OpenDocument]:
        """Fetch and check a document here, so that a bad one costs no GPU time."""
        address = os.path.join(os.curdir, source) if isinstance(source, os.PathLike) else source
        try:
            password = ParseFields.read(dict(options)).password
            async with OpenDocument.open(
                address, password, self._renderer, self._bucket, self._endpoint.most_bytes if self._endpoint else None
            ) as document:
                yield document
        except WorkerError as error:
            raise JobFailed.of(error) from None

    async def parse_opened(
        self,
        document: OpenDocument,
        options: Json,
        earlier: Iterable[Json] = (),
        on_start: Callable[[int], None] = lambda pages: None,
        on_part: Callable[[Json], None] = lambda part: None,
    ) -> Reading:
        """`earlier` holds results that `on_part` was given in another run. Their pages are not read again."""
        wanted, warnings = choose_pages(DocumentFields.read(options).pages, 1, len(document.source.frames))
        split = SplitParse(document, options, self._send, self._slots, on_part)
        for part in earlier:
            split.add(part)
        on_start(len(missing := split.missing(wanted)))
        await split.read(missing, self.jobs)
        reading = split.reading(wanted, warnings)
        # A job that carries only some pages of a PDF does not carry its bookmarks.
        bookmarks = await self._renderer.bookmarks(document.job, [document.source])
        pages = tuple(replace(page, bookmarks=bookmarks.get(page.number, ())) for page in reading.pages)
        output = ParseFields.read(options).output()
        if output.words or output.pdf:
            pages = await with_words(self._renderer, document.job, document.source, pages)
        reading = replace(reading, pages=pages)
        if not output.pdf:
            return reading
        return await with_pdf(self._renderer, document.job, [document.source], 1, reading, bookmarks=output.structure)

    async def extract_opened(self, document: OpenDocument, options: Json) -> Json:
        await off_loop(read_schema, options["schema"])
        wanted, warnings = choose_pages(DocumentFields.read(options).pages, 1, len(document.source.frames))
        with document.source.unchanged():
            result = await self.run(options | await document.fields(wanted, divisible=False))
        added = [
            each for each in warnings_json([*document.source.warnings, *warnings]) if each not in result["warnings"]
        ]
        complete = result["complete"] and not any(each["code"] in LEFT_UNREAD for each in added)
        return result | {"complete": complete, "warnings": [*result["warnings"], *added]}

    async def _send(self, job_input: Any) -> Json:
        if self._address:
            if self._endpoint is None:
                raise RuntimeError("use the client in a `with` block")
            return await self._endpoint.run(job_input)
        self._worker = self._worker or Worker(self._settings)
        return await self._worker.run({"input": job_input})
