"""The calls that the layout process answers. It holds one detector for as long as it lives."""

import pkgutil
from collections.abc import Sequence
from typing import Any

from ocr_worker.model.labels import Kind, Role
from ocr_worker.model.region import Region
from ocr_worker.reading.sdk_config import LayoutConfig
from ocr_worker.rendering import pixels
from ocr_worker.rendering.values import Strip

# By the SDK's task type.
_KINDS: dict[str, Kind] = {"table": "table", "formula": "formula", "skip": "image"}
_detector: Any = None
_roles: dict[str, Role] = {}


def load(detector_class: str, config: LayoutConfig, roles: dict[str, Role]) -> None:
    global _detector
    _roles.update(roles)
    _detector = pkgutil.resolve_name(detector_class)(config)


def move_to(device: str, batch_size: int) -> None:
    _detector.move_to(device, batch_size)


def detect(strips: Sequence[Strip]) -> list[list[Region]]:
    return [list(map(_region, page)) for page in _detector.detect([pixels.load(strip) for strip in strips])]


def _region(found: dict[str, Any]) -> Region:
    polygon = tuple((x, y) for x, y in found["polygon"])
    kind, role = _KINDS.get(found["task_type"], "text"), _roles.get(found["label"], "other")
    return Region(kind, role, found["label"], tuple(found["bbox_2d"]), polygon, round(found["score"], 4))
