"""What all jobs share, started and stopped together: the engine, the layout model, the decoders and the gates."""

import logging
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable
from dataclasses import replace
from typing import Any

from ocr_worker.documents.decoders import Decoders
from ocr_worker.engine.client import EngineClient
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.engine.launch import Launch
from ocr_worker.engine.supervisor import Engine
from ocr_worker.errors import EngineDown
from ocr_worker.profiles.choice import choose_model
from ocr_worker.reading.layout import Layout
from ocr_worker.reading.requests import Requests
from ocr_worker.reading.sdk_config import load_sdk_config
from ocr_worker.reading.second_reader import SecondReader, can_use
from ocr_worker.runtime.concurrency import R, T, gather_all, in_order
from ocr_worker.runtime.gates import Gate, Slot
from ocr_worker.runtime.job import Job
from ocr_worker.settings import Settings
from ocr_worker.sources.bucket import Bucket

log = logging.getLogger(__name__)
_UNKNOWN_MODEL = "%s is no model that we know, so it gets whole pages and the prompt %r. See MODEL_PROFILE."
# What a decoder would otherwise import while the first job waits.
_FOR_A_PAGE = (
    *("ocr_worker.documents.inspection", "ocr_worker.rendering.pages", "ocr_worker.rendering.crops"),
    *("ocr_worker.checks.witness.pdf_text", "ocr_worker.checks.comparing.disputes"),
)


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.gpus = settings, visible_gpus()
        # Given each job as it ends, for a platform that counts them.
        self.on_job_end: Callable[[Job], None] = lambda job: None
        self.bucket = Bucket.from_settings(settings)
        model = choose_model(settings, has_gpu=bool(self.gpus))
        sdk = load_sdk_config(settings, model.profile)
        crop_rules = replace(sdk.profile.crop_rules, line_height=settings.crop_line_height)
        self.profile = replace(sdk.profile, crop_rules=crop_rules)
        self.model = replace(model, profile=self.profile)

        device = sdk.layout.device or ("cuda" if self.gpus else "cpu")
        self._needs_layout = (
            self.profile.uses_layout_model and settings.use_glmocr_sdk and not settings.layout_on_demand
        )
        shares_gpu = self._needs_layout and device != "cpu"
        reader_device = device if can_use(device) and not self.profile.locates_by_default else "cpu"
        launch = Launch(
            settings, self.model, self.gpus, sdk.layout.batch_size if shares_gpu else 0, reader_device != "cpu"
        )
        self.requests = Requests(self.model, launch.context_length)
        # A CPU has no kernels to warm, and takes seconds for any image. MTP has to be proved anywhere.
        warms_up = launch.speculates_by_default or not launch.on_cpu
        self.engine = Engine(launch, self.requests.for_warm_up() if warms_up else ())
        self.client = EngineClient(self.engine, launch.crops_per_request)
        self.layout: Layout | None = None
        if self.profile.uses_layout_model:
            self.layout = Layout(settings, sdk.layout, self.profile.labels, device, self.engine)
        self.decoders = Decoders(settings)
        self.second_reader = SecondReader(settings, self.decoders.pool, reader_device, self.engine)

        # A few more than the engine runs, so that a freed place is filled without waiting for us.
        self.request_gate = Gate(launch.copies * (launch.sequences + max(2, launch.sequences // 4)))
        pages_in_work = self.decoders.pool.size + (self.layout.batch_size if self.layout else 1)
        self._page_gate = Gate(2 * pages_in_work, one_each=True)

    @property
    def failure(self) -> EngineDown | None:
        """Why this worker can do no more work, if so."""
        return self.engine.failure or (self.layout.failure if self.layout and self._needs_layout else None)

    async def start(self) -> None:
        """Returns when the worker is ready or has failed. vLLM is slowest, so all else loads while it boots."""
        began = time.monotonic()
        if self.model.why:
            log.info("%s", self.model.why)
        if self.profile.name == "plain" and not self.settings.model_profile:
            log.warning(_UNKNOWN_MODEL, self.model.path, self.profile.prompts["text"])
        self.engine.start()
        loading = [self.layout.ready()] if self.layout and self._needs_layout else []
        try:
            await gather_all([self.engine.ready(), *loading, self._start_decoders()])
        except EngineDown as error:
            # The part that still works would only hold the GPU.
            await self.engine.stop(error)
            return
        stages_text = " ".join(f"{name}={seconds:.1f}s" for name, seconds in self.startup_seconds().items())
        log.info("Ready with %s in %.1f s: %s", self.model.name, time.monotonic() - began, stages_text)

    async def _start_decoders(self) -> None:
        await self.decoders.pool.warm_up(_FOR_A_PAGE)
        await self.second_reader.start()

    def startup_seconds(self) -> dict[str, float]:
        stages = self.engine.seconds | (self.layout.seconds if self.layout else {})
        return {name: round(seconds, 2) for name, seconds in stages.items()}

    async def stop(self) -> None:
        layout = [self.layout.stop()] if self.layout else []
        await gather_all([self.engine.stop(), self.decoders.pool.close(), self.second_reader.stop(), *layout])

    def each_page(
        self, job: Job, pages: Iterable[T], work: Callable[[T, Slot], Coroutine[Any, Any, R]]
    ) -> AsyncGenerator[R]:
        """Results in page order, within the worker's limit on pages in memory."""
        return in_order(pages, work, self._page_gate, job, ahead=max(32, 2 * self.request_gate.size))
