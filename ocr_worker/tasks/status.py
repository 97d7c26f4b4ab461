"""The status task: what this worker runs, and how it is."""

import contextlib
import platform
from importlib import metadata

from ocr_worker import __version__
from ocr_worker.errors import JobFailed
from ocr_worker.model.results import EngineStatus, Status
from ocr_worker.tasks.services import Services


async def status(services: Services) -> Status:
    engine, layout, failure = services.engine, services.layout, services.failure
    versions = {"glm-ocr-worker": __version__, "python": platform.python_version(), "vllm": await engine.version()}
    for package in ("glmocr", "runpod", "pypdfium2", "pillow", "torch", "transformers"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return Status(
        versions=versions,
        model=services.model.name,
        profile=services.model.profile.name,
        device=", ".join(gpu.name for gpu in services.gpus) or "cpu",
        layout_device=layout.device if layout else None,
        second_reader=services.second_reader.state,
        second_reader_gpu_seconds=services.second_reader.gpu_seconds,
        settings=services.settings.public(),
        engine=EngineStatus(
            health=await engine.health(),
            failure=str(JobFailed.of(failure)) if failure else None,
            lacks=engine.lacks,
            restarts=engine.restarts,
            speculation_dropped=engine.speculation_dropped,
            requests_in_flight=services.request_gate.in_use,
            startup_seconds=services.startup_seconds(),
        ),
    )
