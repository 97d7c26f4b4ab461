"""`ocr-worker status`: an endpoint's own status, or what a run on this machine would use."""

import contextlib
import json
import platform
import shutil
from importlib.util import find_spec

from ocr_worker import __version__
from ocr_worker.cli.messages import Notices, say
from ocr_worker.dispatch.session import Session
from ocr_worker.engine.connection import Connection
from ocr_worker.engine.hardware import visible_gpus
from ocr_worker.engine.launch import Launch
from ocr_worker.errors import JobFailed
from ocr_worker.inputs.office.conversion import find_libreoffice
from ocr_worker.profiles.choice import choose_model
from ocr_worker.runtime.terminal import print_output
from ocr_worker.settings import load_settings
from ocr_worker.wire import Json


async def show_status(endpoint: str | None) -> int:
    """Returns 1 unless a job could run."""
    try:
        status = await _of_endpoint(endpoint) if endpoint else await _of_this_machine()
    except JobFailed as error:
        say(f"error: {error}")
        return 1
    print_output(json.dumps(status, ensure_ascii=False, indent=2))
    return int(bool(status["engine"].get("failure")))


async def _of_endpoint(endpoint: str) -> Json:
    async with contextlib.aclosing(Session(endpoint, None, 1, Notices())) as session:
        session.check_key()
        return await session.run({"task": "status"})


async def _of_this_machine() -> Json:
    """It starts no engine."""
    settings, gpus = load_settings(deployed=False), visible_gpus()
    model = choose_model(settings, has_gpu=bool(gpus))
    program, failure = shutil.which(Launch(settings, model, gpus, 0).program()), None
    if settings.engine_url:
        connection = Connection(settings.engine_url, settings)
        failure = None if await connection.healthy() else "nothing healthy answers at ENGINE_URL."
        await connection.close()
    elif not program:
        failure = "vLLM is not installed. Run `ocr-worker install-engine`."
    if model.profile.uses_layout_model and settings.use_glmocr_sdk and not find_spec("glmocr"):
        failure = failure or "the layout model's packages are missing. Install the `layout` extra."
    return {
        "versions": {"glm-ocr-worker": __version__, "python": platform.python_version()},
        "model": model.name,
        "profile": model.profile.name,
        "device": ", ".join(gpu.name for gpu in gpus) or "cpu",
        "cores": settings.cores,
        "programs": {"vllm": program, "libreoffice": find_libreoffice(), "tesseract": shutil.which("tesseract")},
        "settings": {
            name: value for name, value in settings.public().items() if name.lower() in settings.model_fields_set
        },
        "engine": {"failure": failure},
    }
