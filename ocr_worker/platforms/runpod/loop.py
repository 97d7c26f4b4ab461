"""RunPod's worker loop, with what it lacks: streams on request, patient posts, and a shutdown that drops no job."""

import asyncio
import contextlib
import functools
import os
import signal
import stat
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import replace
from typing import Any

from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.platforms.runpod.ocr_route import answer_ocr_job, is_ocr_request
from ocr_worker.platforms.runpod.posts import JobPosts, Poster, current_job, undelivered_error
from ocr_worker.platforms.runpod.progress import ProgressReports
from ocr_worker.platforms.runpod.streams import StreamedJob
from ocr_worker.processes import exit_with_parent
from ocr_worker.tasks.delivery import JobRequest
from ocr_worker.tasks.routing import asks_to_stream
from ocr_worker.wire import Json

Handler = Callable[[Json], Awaitable[Json]]


def import_runpod() -> Any:
    """The SDK reads its environment as it is imported, which takes seconds. Do that while vLLM boots."""
    # At its default level the SDK logs every result, and it refuses the usual spelling of WARN.
    level = os.environ.get("RUNPOD_LOG_LEVEL", "").strip().upper()
    os.environ["RUNPOD_LOG_LEVEL"] = {"": "INFO", "WARNING": "WARN"}.get(level, level)
    # Its own checks dial a public address and open a CUDA context here. A failed one exits with no word
    # to the caller, and our warm-up request has proved the GPU by then.
    os.environ.setdefault("RUNPOD_SKIP_AUTO_SYSTEM_CHECKS", "true")
    os.environ.setdefault("RUNPOD_SKIP_GPU_CHECK", "true")
    import runpod

    return runpod


async def answer(worker: JsonWorker, job: Json) -> Json:
    """Run a job to a plain result. A deployed worker that is broken by then asks to be replaced."""
    if is_ocr_request(job.get("input")):
        return await answer_ocr_job(worker, job)
    if not worker.services.settings.deployed:
        return await worker.run(job)
    progress = ProgressReports(import_runpod().serverless.progress_update, job)
    result = await worker.run(replace(JobRequest.of(job), progress=progress.report))
    await progress.finish()
    return result | {"refresh_worker": True} if worker.broken else result


def serve(worker: JsonWorker, handler: Handler, concurrency_modifier: Callable[[int], int]) -> None:
    runpod = import_runpod()
    # The only private parts of the SDK that we use. The tests in tests/platforms/runpod fail if they change.
    from runpod.serverless.modules import rp_http, rp_scale

    from ocr_worker.platforms.runpod.scaler import NoDelayJobScaler

    rp_http._transmit = Poster(rp_http.JOB_STREAM_URL)
    loop = _Loop(worker, rp_scale.get_job, rp_scale.handle_job)
    rp_scale.get_job, rp_scale.handle_job, rp_scale.JobScaler = loop.get_jobs, loop.handle_job, NoDelayJobScaler
    worker.wait_until_started()
    os.register_at_fork(after_in_child=functools.partial(_in_ping_process, os.getpid()))
    runpod.serverless.start({"handler": handler, "concurrency_modifier": concurrency_modifier})


def _in_ping_process(parent: int) -> None:
    """The SDK forks a process that tells RunPod that we are alive."""
    exit_with_parent(parent)
    # vLLM stops a request when its connection closes, which a copy of the socket here would prevent.
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if descriptor > 2 and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                os.dup2(nothing, descriptor)


class _Loop:
    """Stands between the SDK's loop and its two steps: taking jobs, and running one."""

    def __init__(self, worker: JsonWorker, get_jobs: Any, handle_job: Any) -> None:
        self._worker, self._get_jobs, self._handle_job = worker, get_jobs, handle_job
        self._stop_sdk: Any = None
        self._draining = False
        self._running = 0

    async def get_jobs(self, session: Any, count: int) -> list[Json] | None:
        """Left to itself, the SDK stops at a signal with a poll still open, and drops the job that it brings."""
        if self._stop_sdk is None:
            self._stop_sdk = signal.signal(signal.SIGTERM, self._drain)
            signal.signal(signal.SIGINT, self._drain)
        if self._draining:
            await asyncio.sleep(0.2)
            # Not before, because a stopped SDK no longer hears of cancellations.
            if not self._running:
                self._stop_sdk(signal.SIGTERM, None)
            return None
        # One failed job is enough to tell the user why. The rest stay queued for a better worker.
        jobs: list[Json] | None = await self._get_jobs(session, 1 if self._worker.broken else count)
        self._draining |= bool(jobs) and self._worker.broken
        return jobs

    async def handle_job(self, session: Any, config: Json, job: Json) -> None:
        """The SDK decides between a result and a stream once, from its handler. This decides for each job."""
        fields = job.get("input")
        streams = isinstance(fields, dict) and (fields.get("openai_route") or asks_to_stream(fields))
        self._running += 1
        current_job.set(JobPosts(job["id"]))
        try:
            await (self._stream if streams else self._handle_job)(session, config, job)
        finally:
            self._running -= 1
            # Asking to be replaced does not stop the SDK from taking, and failing, one job after another.
            self._draining |= self._worker.broken

    async def _stream(self, session: Any, config: Json, job: Json) -> None:
        config = dict(config)
        # The SDK does not close a generator whose job is cancelled, so it only gets a relay.
        async with contextlib.aclosing(StreamedJob(self._worker, job).chunks()) as chunks:

            async def relay(_: Json) -> AsyncGenerator[Any]:
                async for chunk, listed in chunks:
                    config.update(return_aggregate_stream=listed, refresh_worker=self._worker.broken)
                    yield chunk
                    if (posts := current_job.get()) and posts.lost_chunk:
                        yield {"error": undelivered_error("a chunk of the stream", posts.lost_chunk)}

            config["handler"] = relay
            await self._handle_job(session, config, job)

    def _drain(self, *_: object) -> None:
        self._draining = True
