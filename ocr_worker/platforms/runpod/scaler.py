"""The runpod SDK's job loop, without its pauses."""

import asyncio
import contextlib
from typing import Any

from runpod.serverless.modules.rp_scale import JobScaler

from ocr_worker.wire import Json

# How often a waiting loop looks whether the worker is shutting down.
_LOOK_S = 0.2


class NoDelayJobScaler(JobScaler):  # type: ignore[misc]
    """The SDK sleeps for 1 s when it thinks that it is full, and starts the jobs that it has taken every 0.1 s."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self._job_ended = asyncio.Event()
        self._fetch, self.jobs_fetcher = self.jobs_fetcher, self._fetch_when_free  # type: ignore[has-type]

    def current_occupancy(self) -> int:
        """Always 0, so that the SDK leaves the waiting to `_fetch_when_free`."""
        return 0

    async def run_jobs(self, session: Any) -> None:
        running: set[asyncio.Task[None]] = set()
        while self.is_alive() or not self.jobs_queue.empty():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_S):
                    job = await self.jobs_queue.get()
                running.add(task := asyncio.create_task(self.handle_job(session, job)))
                self.jobs_tasks[job["id"]] = task
                task.add_done_callback(running.discard)
                task.add_done_callback(self._note_end)
        await asyncio.gather(*running, return_exceptions=True)

    def _note_end(self, task: asyncio.Task[None]) -> None:
        # The SDK has logged any error. Fetching it keeps asyncio from logging it again.
        _ = task.cancelled() or task.exception()
        self._job_ended.set()

    async def _fetch_when_free(self, session: Any, places: int) -> list[Json] | None:
        if (free := places - self.job_progress.get_job_count()) > 0:
            jobs: list[Json] | None = await self._fetch(session, free)
            return jobs
        # The SDK asks again at once. Polling after a long wait here could run into its time limit, and lose a job.
        self._job_ended.clear()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._job_ended.wait(), _LOOK_S)
        return None
