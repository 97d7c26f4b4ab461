"""The calls that the layout process answers. It holds one detector for as long as it lives."""

import pkgutil
from collections.abc import Sequence
from typing import Any

from ocr_worker.documents import pixels
from ocr_worker.documents.values import Strip
from ocr_worker.reading.values import Label, Region

_LABELS: dict[str, Label] = {"table": "table", "formula": "formula", "skip": "image"}
_detector: Any = None


def load(detector_class: str, config: Any) -> None:
    global _detector
    _detector = pkgutil.resolve_name(detector_class)(config)


def move_to(device: str, batch_size: int) -> None:
    _detector.move_to(device, batch_size)


def detect(strips: Sequence[Strip]) -> list[list[Region]]:
    return [list(map(_region, page)) for page in _detector.detect([pixels.load(strip) for strip in strips])]


def _region(found: dict[str, Any]) -> Region:
    polygon = tuple((x, y) for x, y in found["polygon"])
    label = _LABELS.get(found["task_type"], "text")
    return Region(label, found["label"], tuple(found["bbox_2d"]), polygon, round(found["score"], 4))
