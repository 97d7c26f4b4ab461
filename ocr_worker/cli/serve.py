"""`ocr-worker serve`: the development endpoint, with a real worker behind it."""

import asyncio
import os
import signal
import sys
import tempfile
import uuid
from pathlib import Path

from aiohttp import web

from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.errors import InvalidInput
from ocr_worker.platforms.runpod.dev_queue import JobQueue
from ocr_worker.platforms.runpod.dev_routes import Routes, worker_environment
from ocr_worker.profiles.choice import choose_model
from ocr_worker.settings import load_settings

_HANDLER = Path(__file__).parents[2] / "handler.py"
_DRAIN_S = 10


async def serve(port: int, *, verbose: bool) -> None:
    # The worker will count as deployed, and so would never choose the CPU model for itself.
    model = choose_model(load_settings(), has_gpu=bool(visible_gpus()))
    queue = JobQueue()
    runner = web.AppRunner(Routes(queue).application(), access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
    except OSError as error:
        raise InvalidInput(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Choose another --port."
        ) from None
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/v2/local"
    print(f"Development endpoint, on loopback and with no authentication: {url}", flush=True)
    if model.why:
        print(model.why, flush=True)
    settings = {"MODEL_NAME": model.name} if model.why else {}
    if not verbose:
        quiet = {"SHOW_ENGINE_LOG": "off", "RUNPOD_LOG_LEVEL": "WARN"}
        settings |= {name: os.environ.get(name) or value for name, value in quiet.items()}
    working = asyncio.create_task(_keep_a_worker(queue, url, settings))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, working.cancel)
    await asyncio.wait([working])
    await runner.cleanup()
    if not working.cancelled():
        working.result()


async def _keep_a_worker(queue: JobQueue, url: str, settings: dict[str, str]) -> None:
    """Like RunPod, replace a worker that has ended once there is a job for it."""
    # A key in ~/.runpod would be sent along by the SDK, and it has no business here.
    with tempfile.TemporaryDirectory() as home:
        cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        while True:
            own = settings | {"HOME": home, "XDG_CACHE_HOME": cache}
            environment = os.environ | worker_environment(url, uuid.uuid4().hex[:8]) | own
            worker = await asyncio.create_subprocess_exec(sys.executable, _HANDLER, env=environment)
            try:
                if await worker.wait() > 0:
                    raise InvalidInput("the worker could not start; the reason is above.")
            except asyncio.CancelledError:
                await _stop(worker, queue)
                raise
            while not queue.waiting:
                await queue.until(lambda: queue.waiting, 3600)


async def _stop(worker: asyncio.subprocess.Process, queue: JobQueue) -> None:
    for job in list(queue.jobs.values()):
        queue.stop(job)
    if worker.returncode is None:
        worker.terminate()
        try:
            await asyncio.wait_for(worker.wait(), _DRAIN_S)
        except TimeoutError:
            worker.kill()
