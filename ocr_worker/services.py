"""What all jobs share: the engine, the layout model, the pixel processes and the budgets."""

import json
import logging
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable
from typing import Any

import numpy as np

from ocr_worker.bucket import Bucket
from ocr_worker.budget import Gate, R, Slot, T, in_order, together
from ocr_worker.documents import pixels
from ocr_worker.documents.document import Documents
from ocr_worker.documents.values import CropRules
from ocr_worker.engine.client import EngineClient, image_question
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.engine.launch import Launch
from ocr_worker.engine.supervisor import Engine
from ocr_worker.errors import EngineDown
from ocr_worker.job import Job
from ocr_worker.profiles import choose_model
from ocr_worker.reading.layout import Layout
from ocr_worker.reading.recognition import warm_up_requests
from ocr_worker.sdk_config import load_sdk_config
from ocr_worker.settings import Settings

log = logging.getLogger(__name__)

_SDK_SAMPLING = ("max_tokens", "temperature", "top_p", "top_k", "repetition_penalty")


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.gpus = settings, visible_gpus()
        self.model = choose_model(settings, has_gpu=bool(self.gpus))
        self.bucket = Bucket.from_settings(settings)
        profile, sdk = self.model.profile, load_sdk_config(settings).pipeline
        loader, has_detector = sdk.page_loader, profile.regions == "detector"
        device = sdk.layout.device or ("cuda" if self.gpus else "cpu")
        self._needs_layout = has_detector and settings.use_glmocr_sdk
        shares_gpu = self._needs_layout and device != "cpu"
        launch = Launch(settings, self.model, self.gpus, layout_pages=sdk.layout.batch_size if shares_gpu else 0)

        self.prompts: dict[str, str] = profile.prompts or loader.task_prompt_mapping
        self.sampling = dict(profile.sampling or {name: getattr(loader, name) for name in _SDK_SAMPLING})
        self.sampling["max_tokens"] = min(self.sampling["max_tokens"], launch.context_length - 1)
        self.use_polygon: bool = sdk.layout.use_polygon
        # The SDK counts each pixel once for every frame of a temporal patch.
        limits = (loader.min_pixels // loader.t_patch_size, loader.max_pixels // loader.t_patch_size)
        self.rules = (
            CropRules(28 * loader.patch_expand_factor, *limits, loader.image_format) if has_detector else CropRules()
        )

        # A CPU has no kernels to warm, and takes seconds for any image. MTP has to be proved anywhere.
        warms_up = launch.speculates_by_default or not launch.on_cpu
        self.engine = Engine(launch, self._warm_up_requests() if warms_up else ())
        self.client = EngineClient(self.engine)
        self.layout = Layout(settings, sdk.layout, device, self.engine) if has_detector else None
        self.documents = Documents(settings)
        # A few more than the engine runs, so that a freed place is filled without waiting for us.
        self.requests = Gate(launch.sequences + max(2, launch.sequences // 4))
        self._pages = Gate(
            2 * (self.documents.pool.size + (self.layout.batch_size if self.layout else 1)), one_each=True
        )

    @property
    def failure(self) -> EngineDown | None:
        """Why this worker can do no more work, if so."""
        return self.engine.failure or (self.layout.failure if self.layout and self._needs_layout else None)

    async def start(self) -> None:
        """Returns when the worker is ready or has failed. vLLM is slowest, so all else loads while it boots."""
        began = time.monotonic()
        if self.model.why:
            log.info("%s", self.model.why)
        self.engine.start()
        loading = [self.layout.ready()] if self.layout and self._needs_layout else []
        try:
            await together(
                [self.engine.ready(), *loading, self.documents.pool.warm_up("ocr_worker.documents.rendering")]
            )
        except EngineDown as error:
            # The part that still works would only hold the GPU.
            await self.engine.stop(error)
            return
        shown = " ".join(f"{name}={seconds:.1f}s" for name, seconds in self.startup_seconds().items())
        log.info("Ready with %s in %.1f s: %s", self.model.name, time.monotonic() - began, shown)

    def startup_seconds(self) -> dict[str, float]:
        stages = self.engine.seconds | (self.layout.seconds if self.layout else {})
        return {name: round(seconds, 2) for name, seconds in stages.items()}

    async def stop(self) -> None:
        await together(
            [self.engine.stop(), self.documents.pool.close(), *([self.layout.stop()] if self.layout else [])]
        )

    def each_page(
        self, job: Job, pages: Iterable[T], work: Callable[[T, Slot], Coroutine[Any, Any, R]]
    ) -> AsyncGenerator[R]:
        """Results in page order, within the worker's budget of pages in memory."""
        return in_order(pages, work, self._pages, job, ahead=max(32, 2 * self.requests.size))

    def sampling_with(self, chosen: dict[str, Any]) -> dict[str, Any]:
        # The SDK's top_k of 1 would leave a job's temperature with no effect.
        unused = ("top_k", "top_p") if chosen.get("temperature") else ()
        return {name: value for name, value in self.sampling.items() if name not in unused} | chosen

    def _warm_up_requests(self) -> list[bytes]:
        image = pixels.encode(np.tile(np.arange(224, dtype=np.uint8), (112, 1)), self.rules.format)
        body = {"model": self.model.name, "messages": [image_question(image, self.prompts["text"])]}
        return [json.dumps(body | fields).encode() for fields in warm_up_requests(self.sampling)]
