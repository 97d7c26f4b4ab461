"""The client's work: opening documents, and sending their jobs to an endpoint or to a worker in this process."""

import asyncio
import contextlib
import functools
import hashlib
import os
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from image_input import file_source
from ocr_worker.client.attempts import Attempts
from ocr_worker.client.documents import OpenDocument
from ocr_worker.client.endpoint import Endpoint
from ocr_worker.client.splitting import SplitParse
from ocr_worker.client.types import JobFailed, Source, is_our_result
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.errors import WorkerError
from ocr_worker.export.result import result_json, warnings_json
from ocr_worker.export.wire import Json
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.model.reading import OutputOptions, Reading
from ocr_worker.model.warnings import LEFT_UNREAD, MAKE_INCOMPLETE
from ocr_worker.profiles.choice import choose_model
from ocr_worker.rendering.renderer import Renderer
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.settings import load_settings, reading_settings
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
        self.settings = load_settings(deployed=False)
        self.jobs = jobs if endpoint else min(jobs, self.settings.concurrency)
        self.bucket = Bucket.from_settings(self.settings)
        self.renderer = Renderer(self.settings)
        self._slots = asyncio.Semaphore(self.jobs)
        self._endpoint: Endpoint | None = None
        self._worker: Worker | None = None
        # On the monotonic clock, or 0.
        self.first_job_at = self.last_result_at = 0.0

    async def __aenter__(self) -> Self:
        if self._address:
            self._endpoint = Endpoint(
                self._address, self._api_key, self.bucket.as_s3_config() if self.bucket else None, self._notify
            )
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._endpoint:
            await self._endpoint.close()
        if self._worker:
            await asyncio.to_thread(self._worker.stop)
        await self.renderer.pool.close()

    def local_model(self) -> str | None:
        """The model that a worker in this process would serve, or None with an endpoint."""
        return None if self._address else choose_model(self.settings, has_gpu=bool(visible_gpus())).name

    async def reading_settings(self) -> Json | None:
        """The settings that change what is read. None where asking for them would start a worker."""
        if not self._address:
            own = reading_settings(self.settings.public(), self.local_model())
            return own | {"GLMOCR_CONFIG": _digest(self.settings.glmocr_config)}
        status = await self._endpoint.server_status() if self._endpoint else None
        return reading_settings(status["settings"], status.get("model")) if status else None

    async def run(self, job_input: Any, attempts: Attempts | None = None) -> Json:
        async with self._slots:
            result = await self._send(attempts or Attempts(), job_input)
        if "error" in result:
            raise JobFailed.from_result(result)
        return result

    async def parse(self, source: Source, options: Json) -> Json:
        async with self.open(source, options) as document:
            fields = ParseFields.read({"include_raw": False, **options})
            wanted, warnings = choose_pages(fields.pages, 1, len(document.source.frames))
            reading, failure = await self.read_pages(document, options, wanted)
            if failure:
                raise failure
            summary = replace(reading.summary, warnings=(*reading.summary.warnings, *warnings))
            reading = await self.with_outputs(document, replace(reading, summary=summary), output := fields.output())
        return await asyncio.to_thread(result_json, reading, output)

    async def extract(self, source: Source, options: Json) -> Json:
        async with self.open(source, options) as document:
            return await self.extract_opened(document, options)

    @contextlib.asynccontextmanager
    async def open(self, source: Source, options: Mapping[str, Any]) -> AsyncIterator[OpenDocument]:
        """Fetch and check a document here, so that a bad one costs no GPU time."""
        address = _address(source)
        try:
            password = ParseFields.read(dict(options)).password
            async with OpenDocument.open(
                address, password, self.renderer, self.bucket, self._endpoint.most_bytes if self._endpoint else None
            ) as document:
                yield document
        except WorkerError as error:
            raise JobFailed.of(error) from None

    async def read_pages(
        self,
        document: OpenDocument,
        options: Json,
        wanted: Sequence[int],
        earlier: Iterable[Json] = (),
        on_start: Callable[[int], None] = lambda pages: None,
        on_part: Callable[[Json], None] = lambda part: None,
    ) -> tuple[Reading, JobFailed | None]:
        """Also gives the cause if no page could be read. `earlier` has what `on_part` was given in another run."""
        send = functools.partial(self._send, document.attempts)
        split = SplitParse(document, options, send, self._slots, on_part, self._notify)
        for part in earlier:
            split.add(part)
        on_start(len(missing := split.missing(wanted)))
        await split.read(missing, self.jobs)
        return split.reading(wanted)

    async def with_outputs(self, document: OpenDocument, reading: Reading, output: OutputOptions) -> Reading:
        """Adds what the client makes itself: bookmarks, the words' places and the searchable PDF."""
        # A job that carries only some pages of a PDF does not carry its bookmarks.
        bookmarks = await self.renderer.bookmarks(document.job, [document.source])
        pages = tuple(replace(page, bookmarks=bookmarks.get(page.number, ())) for page in reading.pages)
        if output.words or output.pdf:
            pages = await with_words(self.renderer, document.job, document.source, pages)
        reading = replace(reading, pages=pages)
        if not output.pdf:
            return reading
        return await with_pdf(self.renderer, document.job, [document.source], 1, reading, bookmarks=output.structure)

    async def extract_opened(self, document: OpenDocument, options: Json) -> Json:
        await off_loop(read_schema, options["schema"])
        wanted, warnings = choose_pages(DocumentFields.read(options).pages, 1, len(document.source.frames))
        with document.source.unchanged():
            result = await self.run(options | await document.fields(wanted, divisible=False), document.attempts)
        if document.attachments_are_read:
            result = _without_attachment_warning(result)
        added = [
            each for each in warnings_json([*document.source.warnings, *warnings]) if each not in result["warnings"]
        ]
        complete = result["complete"] and not any(each["code"] in LEFT_UNREAD for each in added)
        return result | {"complete": complete, "warnings": [*result["warnings"], *added]}

    async def _send(self, attempts: Attempts, job_input: Any) -> Json:
        began = time.monotonic()
        self.first_job_at = self.first_job_at or began
        try:
            result = await self._deliver(attempts, job_input)
        finally:
            self.last_result_at = time.monotonic()
            attempts.seconds += self.last_result_at - began
        attempts.tokens += (result.get("usage") or {}).get("total_tokens", 0)
        attempts.lost += [result["error"]] if "error" in result else []
        return result

    async def _deliver(self, attempts: Attempts, job_input: Any) -> Json:
        if self._address:
            if self._endpoint is None:
                raise RuntimeError("use the client in a `with` block")
            result = await self._endpoint.run(job_input, attempts.lost.append)
            if not is_our_result(job_input, result):
                raise JobFailed("endpoint_refused", "the endpoint answers, but it does not run this worker. Check it.")
            return result
        self._worker = self._worker or Worker(self.settings)
        return await self._worker.run({"input": job_input})


def _address(source: Source) -> str:
    return source if isinstance(source, str) and not os.path.isfile(source) else file_source(Path(source))


def _without_attachment_warning(result: Json) -> Json:
    warnings = [each for each in result["warnings"] if each["code"] != "attachments_unread" or "page" in each]
    if warnings == result["warnings"]:
        return result
    return result | {"warnings": warnings, "complete": not any(each["code"] in MAKE_INCOMPLETE for each in warnings)}


def _digest(path: str | None) -> str | None:
    """The worker reports a file that cannot be read."""
    with contextlib.suppress(OSError):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest() if path else None
    return None
