"""A worker in this process, with the methods of an `Endpoint`. It starts when the first job comes."""

import functools
import os
from pathlib import Path
from typing import Any

from ocr_worker.dispatch.documents import OpenDocument, Part
from ocr_worker.documents.source import file_digest
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.errors import JobFailed, WorkerError
from ocr_worker.export.result import result_json
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.profiles.choice import choose_model
from ocr_worker.settings import Settings, reading_settings
from ocr_worker.tasks.delivery import Order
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

    async def reading_settings(self) -> Json:
        path = self._settings.glmocr_config
        # The worker reports a file that cannot be read.
        digest = file_digest(Path(path)) if path and os.access(path, os.R_OK) and os.path.isfile(path) else None  # noqa: ASYNC240
        return reading_settings(self._settings.public(), self.name) | {"GLMOCR_CONFIG": digest}

    async def run(self, job_input: Any, document: OpenDocument | None) -> Json:
        return await self._started(job_input).run(_order(job_input, document))

    async def read(self, job_input: Json, document: OpenDocument) -> Part:
        try:
            reading, options = await self._started(job_input).result_of(_order(job_input, document))
        except WorkerError as error:
            return Part(None, JobFailed.of(error))
        return Part(reading, JobFailed.from_result(result_json(reading, options)) if reading.summary.error else None)

    async def stream(self, job_input: Json) -> list[Json]:
        return [
            chunk async for chunk in self._started(job_input).stream(Order(job_input | {"stream": True}), Collector())
        ]

    def _started(self, first_job: Any) -> JsonWorker:
        reads_whole = isinstance(first_job, dict) and first_job.get("layout") is False
        self._worker = self._worker or JsonWorker(self._settings.model_copy(update={"layout_on_demand": reads_whole}))
        return self._worker


def _order(job_input: Any, document: OpenDocument | None) -> Order:
    """A document has been checked already, and may lie outside LOCAL_INPUT_DIRS by now."""
    return Order(job_input, uploads={job_input["url"]: document.source.path} if document else {})
