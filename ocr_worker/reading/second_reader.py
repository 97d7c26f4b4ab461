"""The worker's second reader, which is found and proved once for all jobs."""

import asyncio
import contextlib
import importlib.util
import logging
import time

from ocr_worker.checks.witness import weights
from ocr_worker.checks.witness.networks import ONNX_WEIGHTS, Files
from ocr_worker.checks.witness.second_reading import Outcome, Request, read_strips
from ocr_worker.engine.supervisor import Engine
from ocr_worker.errors import EngineDown, SecondReaderUnavailable
from ocr_worker.reading.network_process import BATCH_TIMEOUT_S, NetworkProcess
from ocr_worker.runtime.child import CallFailed, Child
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.pool import Pool
from ocr_worker.runtime.preload import preload
from ocr_worker.settings import Settings

log = logging.getLogger(__name__)
# After a failure, jobs get the same error for this long, and then the next one tries again.
_RETRY_AFTER_S = 60
_PAGES_IN_A_BATCH = 8
# On a CPU, beyond RENDER_TIMEOUT_S.
_SECONDS_A_PAGE = 60


def can_use(device: str) -> bool:
    return device == "cpu" or all(map(importlib.util.find_spec, ("torch", "transformers")))


class _InTorch(NetworkProcess[Request, Outcome]):
    def __init__(self, files: Files, device: str, engine: Engine, limit_s: float) -> None:
        super().__init__("second reader", device, _PAGES_IN_A_BATCH, engine)
        self._files, self._limit_s, self.busy_seconds = files, limit_s, 0.0

    async def _set_up(self, child: Child) -> None:
        await child.call(self._limit_s, preload, ["ocr_worker.checks.witness.in_torch"])
        await self._wait_for_the_gpu()
        try:
            await child.call(self._limit_s, weights.self_test, self._files, self.device)
        except SecondReaderUnavailable as error:
            raise CallFailed(str(error)) from None

    async def _answer(self, child: Child, questions: list[Request]) -> list[Outcome]:
        began = time.monotonic()
        outcomes = await child.call(BATCH_TIMEOUT_S, read_strips, self._files, self.device, questions)
        self.busy_seconds += time.monotonic() - began
        return outcomes

    def _remedy(self, cause: str, kind: str = "") -> str:
        if "out of memory" in cause:
            return "Lower GPU_MEMORY_UTILIZATION."
        return f"Weights in an {ONNX_WEIGHTS} need neither torch nor a GPU."


class SecondReader:
    """With ONNX weights it runs in the pool's processes, and with torch's in a process of its own."""

    def __init__(self, settings: Settings, pool: Pool, device: str, engine: Engine) -> None:
        self._settings, self._pool, self._device, self._engine = settings, pool, device, engine
        self._files: Files | None = None
        self._in_torch: _InTorch | None = None
        self._retry: asyncio.Task[None] | None = None
        self._lock, self._failure, self._failed_at = asyncio.Lock(), "", -float(_RETRY_AFTER_S)

    @property
    def state(self) -> str:
        return "ready" if self._files else self._failure or "not downloaded yet"

    @property
    def gpu_seconds(self) -> float | None:
        """How long its batches have taken, with their work on the host. None if it has no GPU."""
        return round(self._in_torch.busy_seconds, 3) if self._in_torch and self._device != "cpu" else None

    async def start(self) -> None:
        """Downloads nothing, unless every job will need it."""
        is_on_disk = await asyncio.to_thread(weights.find_on_disk, self._settings, on_gpu=self._device != "cpu")
        if is_on_disk or self._settings.check_numbers:
            try:
                await self.ready()
            except SecondReaderUnavailable as error:
                log.error("Scans cannot be checked: %s", error)

    async def stop(self) -> None:
        if self._retry:
            await cancel(self._retry)
        if self._in_torch:
            await self._in_torch.stop()

    async def ready(self) -> Files:
        """Raises SecondReaderUnavailable."""
        async with self._lock:
            if not self._files and time.monotonic() - self._failed_at >= _RETRY_AFTER_S:
                try:
                    self._files = await self._proved()
                except (SecondReaderUnavailable, CallFailed, EngineDown) as error:
                    self._fail(error)
        if not self._files:
            raise SecondReaderUnavailable(self._failure)
        return self._files

    async def read(self, job: Job, request: Request) -> Outcome:
        """Raises SecondReaderUnavailable, or CallFailed for this strip alone."""
        if not self._files and self._failure:
            # A download that fails can take long, so no page waits for it twice.
            if not self._retry or self._retry.done():
                self._retry = asyncio.create_task(self._try_again())
            raise SecondReaderUnavailable(self._failure)
        files = await self.ready()
        with job.stage("numbers"):
            if files.weights == ONNX_WEIGHTS:
                return (await self._pool.run(job, read_strips, files, "cpu", [request], more_seconds=_SECONDS_A_PAGE))[
                    0
                ]
            assert self._in_torch
            try:
                return await self._in_torch.ask(job, request)
            except EngineDown as error:
                self._fail(error)
                raise SecondReaderUnavailable(self._failure) from None

    async def _try_again(self) -> None:
        with contextlib.suppress(SecondReaderUnavailable):
            await self.ready()

    async def _proved(self) -> Files:
        files = await asyncio.to_thread(weights.obtain, self._settings, on_gpu=self._device != "cpu")
        if files.weights == ONNX_WEIGHTS:
            await self._pool.run(self, weights.self_test, files, "cpu")
        else:
            if self._in_torch:
                await self._in_torch.stop()
            self._in_torch = _InTorch(files, self._device, self._engine, self._settings.startup_timeout_s)
            await self._in_torch.ready()
        return files

    def _fail(self, error: Exception) -> None:
        self._files, self._failure, self._failed_at = None, str(error), time.monotonic()
