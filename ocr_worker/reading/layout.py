"""The layout model, in a process of its own."""

import time
from collections.abc import Mapping

from ocr_worker.engine.supervisor import Engine
from ocr_worker.engine.weights import find_weights
from ocr_worker.model.labels import Role
from ocr_worker.model.region import Region
from ocr_worker.reading import layout_process
from ocr_worker.reading.network_process import BATCH_TIMEOUT_S, NetworkProcess
from ocr_worker.reading.sdk_config import LayoutConfig
from ocr_worker.rendering.values import Strip
from ocr_worker.runtime.child import Child
from ocr_worker.settings import Settings

# By name, so that only the layout process imports torch.
DETECTOR_CLASS = "ocr_worker.reading.detector:Detector"


class Layout(NetworkProcess[Strip, list[Region]]):
    def __init__(
        self, settings: Settings, config: LayoutConfig, labels: Mapping[str, Role], device: str, engine: Engine
    ) -> None:
        super().__init__("layout model", device, config.batch_size, engine)
        weights = find_weights(config.model_dir, settings.weight_folders(named=bool(settings.layout_model)))
        self._config, self._limit_s = config.model_copy(update={"model_dir": weights}), settings.startup_timeout_s
        self._labels, self.use_polygon = dict(labels), config.use_polygon
        self.seconds: dict[str, float] = {}

    async def _set_up(self, child: Child) -> None:
        began = time.monotonic()
        await child.call(self._limit_s, layout_process.load, DETECTOR_CLASS, self._config, self._labels)
        self.seconds["layout_load"] = time.monotonic() - began
        await self._wait_for_the_gpu()
        began = time.monotonic()
        await child.call(self._limit_s, layout_process.move_to, self.device, self.batch_size)
        self.seconds["layout_to_device"] = time.monotonic() - began

    async def _answer(self, child: Child, questions: list[Strip]) -> list[list[Region]]:
        return await child.call(BATCH_TIMEOUT_S, layout_process.detect, questions)

    def _remedy(self, cause: str, kind: str = "") -> str:
        if kind == "ModuleNotFoundError":
            return "Install this package with its [layout] extra, or set USE_GLMOCR_SDK=false."
        # CUDA and torch raise several types for this, and have only these words in common.
        if "out of memory" in cause:
            return "Lower GPU_MEMORY_UTILIZATION, or set GLMOCR_LAYOUT_DEVICE=cpu."
        return "Check LAYOUT_MODEL, GLMOCR_CONFIG and GLMOCR_LAYOUT_DEVICE, or set USE_GLMOCR_SDK=false."
