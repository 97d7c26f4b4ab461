"""The worker as a platform uses it: a job's result and its failure are both JSON."""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import Future
from typing import cast

from ocr_worker.errors import LimitExceeded, WorkerError
from ocr_worker.model.results import Reading
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.json_result import JsonResult, LimitedReading
from ocr_worker.platforms.json_stream import JsonStream
from ocr_worker.settings import Settings
from ocr_worker.tasks.delivery import JobRequest
from ocr_worker.wire import Json, made_valid
from ocr_worker.worker import Worker


class JsonWorker(Worker):
    def __init__(self, settings: Settings, *, limited: bool = False) -> None:
        """`limited` keeps each result within MAX_RESULT_MB."""
        super().__init__(settings)
        self._settings, self._limited = settings, limited

    def submit(self, job: Json | JobRequest) -> Future[Json]:
        """`job` is an object with "input". Cancelling ends the job."""
        order = job if isinstance(job, JobRequest) else JobRequest.of(job)
        return self._thread.submit(self._json(order, JsonResult(self._settings, limited=self._limited)))

    async def run(self, job: Json | JobRequest) -> Json:
        return await asyncio.wrap_future(self.submit(job))

    async def read(self, order: JobRequest) -> Reading:
        """A parse job's pages, for a route that makes its own JSON. Raises WorkerError."""
        return cast(Reading, await self.result_of(order, LimitedReading(self._settings, limited=self._limited)))

    async def stream(
        self, order: JobRequest, chunks: Collector, delivery: JsonStream | None = None
    ) -> AsyncGenerator[Json]:
        """A job's chunks. A failure is the last of them."""

        async def produce() -> None:
            try:
                if last := await self._json(
                    order, delivery or JsonStream(self._settings, chunks, limited=self._limited)
                ):
                    await chunks.put(last)
            except LimitExceeded as error:
                await chunks.put(error.as_result())
            finally:
                chunks.close()

        producer = self._thread.submit(produce())
        try:
            while (chunk := await asyncio.wrap_future(self._thread.submit(chunks.take()))) is not None:
                yield chunk
            await asyncio.wrap_future(producer)
        finally:
            producer.cancel()

    async def _json(self, order: JobRequest, delivery: JsonResult) -> Json:
        try:
            return cast(Json, await self._run(order, delivery))
        except WorkerError as error:
            return made_valid(error.as_result())[0]
