"""A worker in this process, with the methods of an `Endpoint`. It starts when the first job comes."""

import functools
import os
from pathlib import Path
from typing import Any

from ocr_worker.dispatch.documents import OpenDocument, Part
from ocr_worker.documents.source import file_digest
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.errors import JobFailed, WorkerError
from ocr_worker.options import JobFields, ParseFields
from ocr_worker.output.writer import parse_result
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.profiles.choice import choose_model
from ocr_worker.settings import Settings, reading_settings
from ocr_worker.tasks.delivery import JobRequest, Parsed
from ocr_worker.wire import Json


class LocalWorker:
    # It reads a file where it lies.
    most_bytes, lacks_key = None, False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._worker: JsonWorker | None = None

    @functools.cached_property
    def name(self) -> str:
        """The model's."""
        return choose_model(self._settings, has_gpu=bool(visible_gpus())).name

    async def close(self) -> None:
        if self._worker:
            self._worker.stop()

    async def deployment(self) -> str | None:
        return None

    async def reading_settings(self) -> Json:
        path = self._settings.glmocr_config
        # The worker reports a file that cannot be read.
        digest = file_digest(Path(path)) if path and os.access(path, os.R_OK) and os.path.isfile(path) else None  # noqa: ASYNC240
        return reading_settings(self._settings.public(), self.name) | {"GLMOCR_CONFIG": digest}

    async def run(self, job_input: Any, document: OpenDocument | None) -> Json:
        reads_whole = isinstance(job_input, dict) and job_input.get("layout") is False
        return await self._started(reads_whole).run(JobRequest(job_input))

    async def read(self, fields: JobFields, document: OpenDocument) -> Part:
        # The document has been checked already, and may lie outside LOCAL_INPUT_DIRS by now.
        request = JobRequest(fields, uploads={fields.url or "": document.source.path})
        try:
            result = await self._started(isinstance(fields, ParseFields) and fields.layout is False).result_of(request)
        except WorkerError as error:
            return Part(None, JobFailed.of(error))
        if not isinstance(result, Parsed):
            return Part(result, None)
        failed = result.reading.summary.error
        return Part(result.reading, JobFailed.from_result(parse_result(*result).as_json()) if failed else None)

    async def stream(self, job_input: Json) -> list[Json]:
        chunks = self._started(False).stream(JobRequest(job_input | {"stream": True}), Collector())
        return [chunk async for chunk in chunks]

    def _started(self, reads_whole_pages: bool) -> JsonWorker:
        """If its first job needs no layout model, that is loaded only when a later one does."""
        if not self._worker:
            self._worker = JsonWorker(self._settings.model_copy(update={"layout_on_demand": reads_whole_pages}))
        return self._worker
