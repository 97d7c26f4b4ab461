"""RunPod's worker loop, with what it lacks: streams on request, and a shutdown that drops no job."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from ocr_worker.jobs.routing import asks_to_stream
from ocr_worker.output.wire import Json
from ocr_worker.platforms.runpod_streams import StreamedJob
from ocr_worker.processes.lifeline import exit_with_parent
from ocr_worker.worker import Worker

Handler = Callable[[Json], Awaitable[Json]]

_PROGRESS_EVERY_S = 3
_PROGRESS_POST_S = 15
# Set by SIGTERM, SIGINT or a broken engine: finish the running jobs, take no more, and exit.
_draining = threading.Event()
_sdk_stop: Any = None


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


def exit_on_signals() -> None:
    """Until the loop takes them over, either signal unwinds the stack, which stops the engine."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))


async def answer(worker: Worker, job: Json) -> Json:
    """Run a job to a plain result. A worker that is broken by then asks to be replaced."""
    progress = _Progress(job)
    result = await worker.run(job, progress.report if worker.services.settings.deployed else None)
    await progress.finish()
    if worker.broken and worker.services.settings.deployed:
        # The flag alone leaves the process polling, and failing one job after another.
        _draining.set()
        return result | {"refresh_worker": True}
    return result


def concurrency(worker_slots: int, current: int) -> int:
    """The SDK calls this between polls, the one moment at which stopping cannot drop a job in transit."""
    if not _draining.is_set():
        return worker_slots
    # Given 0, the SDK waits for its running jobs, still hearing of cancellations, before it calls again.
    if current == 0 and _sdk_stop:
        _sdk_stop(signal.SIGTERM, None)
    return 0


def serve(worker: Worker, handler: Handler, concurrency_modifier: Callable[[int], int]) -> None:
    runpod = import_runpod()
    worker.wait_until_started()
    _stream_on_request(worker)
    # The SDK forks a process that tells RunPod that we are alive, and would go on after our death.
    parent = os.getpid()
    os.register_at_fork(after_in_child=lambda: exit_with_parent(parent))

    def modifier(current: int) -> int:
        global _sdk_stop
        # The SDK installs its own signal handlers last thing before its first call here.
        if _sdk_stop is None:
            _sdk_stop = signal.signal(signal.SIGTERM, lambda *_: _draining.set())
            signal.signal(signal.SIGINT, lambda *_: _draining.set())
        slots = concurrency_modifier(current)
        # One failed job is enough to tell the user why. The rest stay queued for a better worker.
        return min(slots, 1) if worker.broken else slots

    runpod.serverless.start({"handler": handler, "concurrency_modifier": modifier})


def _stream_on_request(worker: Worker) -> None:
    """The SDK decides between a result and a stream once, from its handler. This decides for each job."""
    # The one private name that we use. tests/test_streams.py fails if it changes.
    from runpod.serverless.modules import rp_scale

    handle_job = rp_scale.handle_job

    async def handle_either(session: Any, config: Json, job: Json) -> None:
        fields = job.get("input")
        if not isinstance(fields, dict) or not (fields.get("openai_route") or asks_to_stream(fields)):
            await handle_job(session, config, job)
            return
        stream, config = StreamedJob(worker, job), dict(config)
        # The SDK does not close a generator whose job is cancelled, so it only gets a relay.
        async with contextlib.aclosing(stream.chunks()) as chunks:

            async def relay(_: Json) -> AsyncGenerator[Any]:
                async for chunk, listed in chunks:
                    config["return_aggregate_stream"] = listed
                    if worker.broken:
                        config["refresh_worker"] = True
                        _draining.set()
                    yield chunk

            config["handler"] = relay
            await handle_job(session, config, job)

    rp_scale.handle_job = handle_either


class _Progress:
    """Reports pages done. The SDK posts each report from a thread, which could lose the race with the result."""

    def __init__(self, job: Json) -> None:
        self._job, self._last = job, time.monotonic()
        self._began = self._last
        self._posts: list[threading.Thread] = []

    def report(self, done: int, total: int) -> None:
        now = time.monotonic()
        seconds_left = (now - self._began) * (total - done) / done
        if now - self._last < _PROGRESS_EVERY_S or seconds_left < 1 or any(each.is_alive() for each in self._posts):
            return
        self._last, before = now, set(threading.enumerate())
        import_runpod().serverless.progress_update(self._job, {"pages_done": done, "pages_total": total})
        # The SDK does not return its thread. Transfers run on other kinds: timers, and threads that are no daemons.
        self._posts = [
            each
            for each in threading.enumerate()
            if each not in before and type(each) is threading.Thread and each.daemon
        ]

    async def finish(self) -> None:
        for post in self._posts:
            await asyncio.to_thread(post.join, _PROGRESS_POST_S)
