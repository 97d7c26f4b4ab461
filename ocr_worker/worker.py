"""The worker, usable from any thread or event loop."""

import asyncio
import atexit
from collections.abc import AsyncGenerator, Coroutine
from concurrent.futures import Future
from typing import Any, Self

from ocr_worker.errors import LimitExceeded
from ocr_worker.export.wire import Json
from ocr_worker.runtime.job import Progress
from ocr_worker.runtime.loop_thread import LoopThread, T
from ocr_worker.settings import Settings
from ocr_worker.tasks.delivery import ChunkQueue, Delivery
from ocr_worker.tasks.runner import run_job
from ocr_worker.tasks.services import Services


class Worker:
    """Has an event loop of its own, so that the engine is watched whether or not a caller's loop is running."""

    def __init__(self, settings: Settings, delivery: Delivery | None = None) -> None:
        """Starts the engine and returns at once."""
        self.services, self._delivery = Services(settings), delivery or Delivery()
        # Downloads block a thread each, and a stalled one must not keep another job's waiting.
        self._thread = LoopThread("worker", blocking_calls=4 * settings.concurrency + 8)
        self._started = self._thread.submit(self.services.start())
        atexit.register(self.stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def broken(self) -> bool:
        return self.services.failure is not None

    @property
    def started(self) -> bool:
        return self._started.done()

    def wait_until_started(self) -> None:
        """Returns once the worker is ready, or has failed and will tell each job why."""
        self._started.result()

    def submit(self, job: Json, progress: Progress | None = None) -> Future[Json]:
        """Run a job, which is an object with "input". A failure is a result too. Cancelling ends the job."""
        return self._thread.submit(self._run(job, progress, None))

    async def run(self, job: Json, progress: Progress | None = None) -> Json:
        return await asyncio.wrap_future(self.submit(job, progress))

    async def stream(self, job: Json, chunks: ChunkQueue) -> AsyncGenerator[Json]:
        """A job's chunks. A failure is the last of them; a task that cannot stream gives its result as one."""

        async def produce() -> None:
            try:
                if result := await self._run(job, None, chunks):
                    await chunks.put(result)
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

    def call(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run one of the services' coroutines on the loop that they belong to."""
        self._thread.submit(coroutine).result()

    async def on_loop(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """As `call`, from another event loop."""
        return await asyncio.wrap_future(self._thread.submit(coroutine))

    def stop(self) -> None:
        """Cancels what still runs, and ends every child process."""
        atexit.unregister(self.stop)
        self._thread.close(self.services.stop())

    async def _run(self, job: Json, progress: Progress | None, chunks: ChunkQueue | None) -> Json:
        if not self._started.done():
            await asyncio.shield(asyncio.wrap_future(self._started))
        return await run_job(self.services, self._delivery, job, progress, chunks) or {}
