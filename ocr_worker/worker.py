"""The worker, usable from any thread or event loop."""

import asyncio
import atexit
from collections.abc import Callable, Coroutine
from concurrent import futures
from pathlib import Path
from typing import Any, Self

from ocr_worker.runtime.child import R
from ocr_worker.runtime.exit_signals import exit_if_signalled
from ocr_worker.runtime.loop_thread import LoopThread
from ocr_worker.settings import Settings
from ocr_worker.tasks.delivery import Delivery, JobRequest
from ocr_worker.tasks.runner import run_job
from ocr_worker.tasks.services import Services


class Worker:
    """Has an event loop of its own, so that the engine is watched whether or not a caller's loop is running."""

    def __init__(self, settings: Settings) -> None:
        """Starts the engine and returns at once."""
        self.services = Services(settings)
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
        """For good. An engine that is only away does not count."""
        return self.services.failure is not None and not self.services.engine.is_away

    @property
    def started(self) -> bool:
        return self._started.done()

    def wait_until_started(self) -> None:
        """Returns once the worker is ready, or has failed and will tell each job why."""
        # In short waits, because a signal that reaches another thread is handled only when this one wakes.
        while not futures.wait([self._started], timeout=0.2).done:
            exit_if_signalled()
        exit_if_signalled()
        self._started.result()

    async def result_of(self, order: JobRequest, delivery: Delivery | None = None) -> Any:
        """The job's typed `Result`, or what `delivery` makes of it. Raises WorkerError. Cancelling ends the job."""
        return await asyncio.wrap_future(self._thread.submit(self._run(order, delivery or Delivery())))

    async def in_pool(self, owner: str, function: Callable[[Path], R], path: Path, megabytes: int) -> R:
        """For work that would hold up the caller's own event loop."""
        call = self.services.decoders.pool.run(owner, function, path, megabytes=megabytes)
        return await asyncio.wrap_future(self._thread.submit(call))

    def call(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run one of the services' coroutines on the loop that they belong to."""
        self._thread.submit(coroutine).result()

    def stop(self) -> None:
        """Cancels what still runs, and ends every child process."""
        atexit.unregister(self.stop)
        self._thread.close(self.services.stop())

    async def _run(self, order: JobRequest, delivery: Delivery) -> Any:
        if not self._started.done():
            await asyncio.shield(asyncio.wrap_future(self._started))
        return await run_job(self.services, order, delivery)
