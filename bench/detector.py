"""The layout model's way in and out, beside the SDK's process(). On a GPU, also the whole model, at its real size."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bench.measuring import Row, ratios
from ocr_worker.profiles.choice import all_profiles
from ocr_worker.reading.sdk_config import load_sdk_config
from ocr_worker.settings import Settings
from stand_ins.pages import sentence, text_image


def detector(_: object = None) -> Iterator[Row]:
    import torch
    from glmocr.layout import PPDocLayoutDetector

    from ocr_worker.reading.detector import Detector, sdk_layout_config
    from stand_ins.injected import model_outputs
    from stand_ins.tiny_models import save_detector

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_num_threads(2 if device == "cuda" else 1)
    page = text_image([sentence(line, 14) for line in range(32)], (1468, 1900), "navy", "ivory")
    array = np.array(page)
    with tempfile.TemporaryDirectory() as folder:
        save_detector(folder, full_size=device == "cuda")
        config = load_sdk_config(
            Settings(layout_model=folder, glmocr_layout_device=device), all_profiles()["glm-ocr"]
        ).layout
        ours, theirs, began = Detector(config), PPDocLayoutDetector(sdk_layout_config(config)), time.monotonic()
        ours.move_to(device, config.batch_size)
        if device == "cuda":
            free, total = torch.cuda.mem_get_info()
            yield Row("layout model: GPU memory", [(total - free) / 2**20], " MiB", detail=torch.cuda.get_device_name())
            yield Row("layout model: moving to the GPU and warming up", [time.monotonic() - began], " s")
        theirs.start()
    models = (ours._model, theirs._model)
    for count in (6, 30):
        outputs = model_outputs(0, count, device=device)
        ours._model = theirs._model = lambda outputs=outputs, **_: outputs
        if ours.detect([array]) != theirs.process([page])[0]:
            raise RuntimeError("our detector found other regions than the SDK's")
        slow, quick = _alternate(lambda: theirs.process([page]), lambda: ours.detect([array]))
        detail = f"{statistics.median(slow):.1f} ms against our {statistics.median(quick):.1f} ms, on the {device}"
        yield Row(f"detector pre- and post-processing, {count} boxes", ratios(slow, quick), "× less", ">= 3", detail)
    if device == "cuda":
        # The real forward pass, and then 30 plausible boxes in place of what random weights find.
        one, batch = model_outputs(0, 30, 1, device), model_outputs(0, 30, config.batch_size, device)
        ours._model, theirs._model = (_answering(model, each) for model, each in zip(models, (batch, one), strict=True))
        pages = config.batch_size
        slow, quick = _alternate(
            lambda: [theirs.process([page]) for _ in range(pages)], lambda: ours.detect([array] * pages)
        )
        detail = (
            f"{1000 * pages / statistics.median(slow):.1f} against our {1000 * pages / statistics.median(quick):.1f}"
        )
        yield Row("layout stage, pages per second", ratios(slow, quick), "×", detail=detail)


def _answering(model: Any, outputs: Any) -> Callable[..., Any]:
    return lambda **inputs: (model(**inputs), outputs)[1]


def _alternate(*calls: Callable[[], object]) -> list[list[float]]:
    """Milliseconds, without the first round."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(10):
        for call, kept in zip(calls, times, strict=True):
            began = time.perf_counter()
            call()
            kept.append(1000 * (time.perf_counter() - began))
    return [kept[1:] for kept in times]
