"""The development endpoint's jobs, and what RunPod does with them over time."""

import asyncio
import contextlib
import time
import uuid
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.wire import Json

_RESULT_KEPT_S = 30 * 60
_EXECUTION_TIMEOUT_MS = 600_000


@dataclass(eq=False)
class QueuedJob:
    id: str
    request: Json
    status: str = "IN_QUEUE"
    worker: str | None = None
    deliveries: int = 0
    changed_at: float = field(default_factory=time.monotonic)
    output: Any = None
    error: str | None = None
    unread_chunks: list[Any] = field(default_factory=list)

    @property
    def ended(self) -> bool:
        return self.status not in ("IN_QUEUE", "IN_PROGRESS")

    def view(self) -> Json:
        keys = {
            "id": self.id,
            "status": self.status,
            "output": self.output,
            "error": self.error,
            "workerId": self.worker,
        }
        return {key: value for key, value in keys.items() if value is not None}


class JobQueue:
    def __init__(self, lost_after_s: float = 10) -> None:
        """A worker that is silent for `lost_after_s` loses its jobs."""
        self.jobs: dict[str, QueuedJob] = {}
        self.last_heard: dict[str, float] = {}
        self._lost_after_s = lost_after_s
        self._queued: deque[QueuedJob] = deque()
        self._to_stop: dict[str, list[str]] = {}
        self._changed = asyncio.Event()

    @property
    def waiting(self) -> int:
        return len(self._queued)

    def submit(self, request: Json) -> QueuedJob:
        job = QueuedJob(str(uuid.uuid4()), request)
        self.jobs[job.id] = job
        self._queued.append(job)
        self._announce()
        return job

    async def take(self, worker: str, most: int, wait_s: float) -> list[Json]:
        await self.until(lambda: self._queued, wait_s)
        jobs = [self._queued.popleft() for _ in range(min(most, len(self._queued)))]
        for job in jobs:
            job.worker, job.deliveries = worker, job.deliveries + 1
            self._move(job, "IN_PROGRESS")
        return [job.request | {"id": job.id} for job in jobs]

    async def stops(self, worker: str, wait_s: float) -> list[str]:
        await self.until(lambda: worker in self._to_stop, wait_s)
        return self._to_stop.pop(worker, [])

    def add_chunk(self, job: QueuedJob, chunk: Any) -> None:
        job.unread_chunks.append(chunk)
        self._announce()

    def report(self, job: QueuedJob, body: Json) -> None:
        if job.ended:
            return
        job.output = body.get("output")
        if body.get("status") != "IN_PROGRESS":
            error = body.get("error")
            # RunPod shows an error that is not a string as a success with no output.
            job.error, job.output = (error, job.output) if isinstance(error, str | None) else (None, None)
            self._move(job, "FAILED" if job.error else "COMPLETED")

    def stop(self, job: QueuedJob, status: str = "CANCELLED") -> None:
        if job.status == "IN_PROGRESS" and job.worker:
            self._to_stop.setdefault(job.worker, []).append(job.id)
        if not job.ended:
            self._move(job, status)

    def sweep(self) -> None:
        now = time.monotonic()
        for job in list(self.jobs.values()):
            age = now - job.changed_at
            if job.ended and age > _RESULT_KEPT_S:
                del self.jobs[job.id]
            elif job.status != "IN_PROGRESS":
                continue
            elif 1000 * age > (job.request.get("policy") or {}).get("executionTimeout", _EXECUTION_TIMEOUT_MS):
                self.stop(job, "TIMED_OUT")
            elif now - self.last_heard.get(job.worker or "", 0) > self._lost_after_s:
                self._redeliver(job)

    async def until(self, condition: Callable[[], object], wait_s: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                while not condition():
                    await self._changed.wait()

    def _redeliver(self, job: QueuedJob) -> None:
        if job.deliveries > 1:
            job.error = "job timed out after 1 retries"
            self._move(job, "FAILED")
        else:
            self._move(job, "IN_QUEUE")
            self._queued.appendleft(job)

    def _move(self, job: QueuedJob, status: str) -> None:
        if job.status == "IN_QUEUE" and job in self._queued:
            self._queued.remove(job)
        job.status, job.changed_at = status, time.monotonic()
        if job.ended:
            job.request = {}
        self._announce()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
