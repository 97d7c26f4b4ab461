"""The layout model in a process of its own, fed with batches of pages from all jobs."""

import asyncio
import logging
import time
from collections.abc import Hashable, Mapping

from ocr_worker.engine.supervisor import Engine
from ocr_worker.engine.weights import find_weights
from ocr_worker.errors import EngineDown
from ocr_worker.model.labels import Role
from ocr_worker.model.region import Region
from ocr_worker.reading import layout_process
from ocr_worker.reading.sdk_config import LayoutConfig
from ocr_worker.rendering.values import Strip
from ocr_worker.runtime.child import CallFailed, Child
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.runtime.gates import Gate
from ocr_worker.runtime.restarts import Restarts
from ocr_worker.settings import Settings

log = logging.getLogger(__name__)

# By name, so that only the layout process imports torch.
DETECTOR_CLASS = "ocr_worker.reading.detector:Detector"
_BATCH_TIMEOUT_S = 120
# A CUDA error outlasts the page that caused it, so this many failures in a row mean a broken process.
_MOST_FAILURES = 8
_ENVIRONMENT = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "OPENCV_FOR_THREADS_NUM": "1"}

_Waiting = tuple[Strip, asyncio.Future[list[Region]]]


class Layout:
    def __init__(
        self, settings: Settings, config: LayoutConfig, labels: Mapping[str, Role], device: str, engine: Engine
    ) -> None:
        self._settings, self._engine, self.device = settings, engine, device
        weights = find_weights(config.model_dir, settings.weight_folders(named=bool(settings.layout_model)))
        self._config = config.model_copy(update={"model_dir": weights})
        self._labels, self.use_polygon = dict(labels), config.use_polygon
        self.batch_size = 1 if device == "cpu" else max(1, config.batch_size)
        self._gate = Gate(2 * self.batch_size)
        self._queue: asyncio.Queue[_Waiting] = asyncio.Queue()
        self._child: Child | None = None
        self._task: asyncio.Task[None] | None = None
        self._ready_or_failed = asyncio.Event()
        self._failures, self._restarts = 0, Restarts()
        self.failure: EngineDown | None = None
        self.seconds: dict[str, float] = {}

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._serve())

    async def stop(self) -> None:
        if self._task:
            await cancel(self._task)
        if self._child:
            await self._child.kill()

    async def ready(self) -> None:
        self.start()
        await self._ready_or_failed.wait()
        if self.failure:
            raise EngineDown(*self.failure.args)

    async def detect(self, owner: Hashable, strip: Strip) -> list[Region]:
        """Raises CallFailed for this page alone, and EngineDown when there is no layout model any more."""
        async with self._gate.request(owner):
            await self.ready()
            regions: asyncio.Future[list[Region]] = asyncio.get_running_loop().create_future()
            self._queue.put_nowait((strip, regions))
            return await regions

    async def _serve(self) -> None:
        batch: list[_Waiting] = []
        try:
            await self._load()
            self._ready_or_failed.set()
            while True:
                batch = [await self._queue.get()]
                while len(batch) < self.batch_size and not self._queue.empty():
                    batch.append(self._queue.get_nowait())
                await self._run(batch)
        except Exception as error:
            self.failure = error if isinstance(error, EngineDown) else EngineDown(f"the layout model failed: {error!r}")
            if not self._engine.failure:
                log.error("%s", self.failure)
            self._ready_or_failed.set()
            while not self._queue.empty():
                batch.append(self._queue.get_nowait())
            for _, regions in batch:
                if not regions.done():
                    regions.set_exception(EngineDown(*self.failure.args))

    async def _load(self) -> None:
        began, limit = time.monotonic(), self._settings.startup_timeout_s
        # On a GPU host torch would start a thread for every core, most of which the container may not use.
        threads = {} if self.device == "cpu" else {"OMP_NUM_THREADS": "2"}
        self._child = child = await Child.start(_ENVIRONMENT | threads)
        try:
            await child.call(limit, layout_process.load, DETECTOR_CLASS, self._config, self._labels)
            self.seconds["layout_load"] = time.monotonic() - began
            if self.device != "cpu":
                await self._engine.memory_measured.wait()
            began = time.monotonic()
            await child.call(limit, layout_process.move_to, self.device, self.batch_size)
            self.seconds["layout_to_device"] = time.monotonic() - began
        except CallFailed as error:
            await child.kill()
            cause = " ".join(str(error).split()).rstrip(".")
            raise EngineDown(f"the layout model failed to start: {cause}. {_remedy(cause, error.kind)}") from None

    async def _run(self, batch: list[_Waiting]) -> None:
        """A batch that fails goes again page by page, so that only the page that caused it is affected."""
        # A restarting vLLM measures the GPU again.
        await self._engine.ready()
        assert self._child
        if not self._child.usable:
            await self._restart("its process ended", self._restarts.allow_another(had_work=False))
        if not (batch := [each for each in batch if not each[1].done()]):
            return
        try:
            pages = await self._child.call(_BATCH_TIMEOUT_S, layout_process.detect, [strip for strip, _ in batch])
        except CallFailed as error:
            await self._recover(batch, error, crashed=not self._child.usable)
            return
        self._failures = 0
        self._restarts.note_success()
        for (_, regions), page in zip(batch, pages, strict=True):
            if not regions.done():
                regions.set_result(page)

    async def _recover(self, batch: list[_Waiting], error: CallFailed, *, crashed: bool) -> None:
        if len(batch) > 1:
            if crashed:
                await self._restart(str(error), self._restarts.allow_another(had_work=True))
            for each in batch:
                await self._run([each])
            return
        # A job that was cancelled has taken its pixels away, which is no fault of the model.
        if not batch[0][1].done():
            self._failures += 1
            error.log()
            batch[0][1].set_exception(error)
        if crashed:
            await self._restart(str(error), self._restarts.allow_after_blame())
        elif self._failures >= _MOST_FAILURES:
            await self._restart(str(error), self._restarts.allow_another(had_work=False))

    async def _restart(self, fault: str, allowed: bool) -> None:
        if not allowed:
            raise EngineDown(f"the layout model failed again after a restart: {fault}. {_remedy(fault)}")
        log.warning("Restarting the layout model: %s", fault)
        assert self._child
        await self._child.kill()
        self._failures = 0
        await self._load()


def _remedy(cause: str, kind: str = "") -> str:
    if kind == "ModuleNotFoundError":
        return "Install this package with its [layout] extra, or set USE_GLMOCR_SDK=false."
    # CUDA and torch raise several types for this, and have only these words in common.
    if "out of memory" in cause:
        return "Lower GPU_MEMORY_UTILIZATION, or set GLMOCR_LAYOUT_DEVICE=cpu."
    return "Check LAYOUT_MODEL, GLMOCR_CONFIG and GLMOCR_LAYOUT_DEVICE, or set USE_GLMOCR_SDK=false."
