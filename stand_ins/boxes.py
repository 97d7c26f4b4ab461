"""A layout detector that replays boxes. Its `model_dir` is a JSON file, read again for every page."""

import json
import os
import time
import zlib
from pathlib import Path

import numpy as np

CLASS = f"{__name__}:RecordedDetector"
_TASKS = {"table": "table", "display_formula": "formula", "image": "skip", "chart": "skip"}


def region(box, label="text"):
    left, top, right, bottom = box
    polygon = [[left, top], [right, top], [right, bottom], [left, bottom]]
    return {
        "label": label,
        "score": 0.9,
        "bbox_2d": list(box),
        "polygon": polygon,
        "task_type": _TASKS.get(label, "text"),
    }


def record(path, regions=(), **by_name):
    """`regions` are for every page. A name such as "800x600" gives the regions for pages of that size."""
    draft = Path(f"{path}.draft")
    draft.write_text(json.dumps({"any": regions, **by_name}))
    draft.replace(path)


def _layout_picture(image, regions):
    """What the SDK's detector draws when parse() asks for it, as parse() does by default."""
    from glmocr.utils.visualization_utils import draw_layout_boxes

    drawn = [
        each
        | {"cls_id": 0, "order": order, "coordinate": (np.array(each["bbox_2d"]) * (image.size * 2) // 1000).tolist()}
        for order, each in enumerate(regions, 1)
    ]
    return draw_layout_boxes(image=np.array(image.convert("RGB")), boxes=drawn, use_polygon=False)


class RecordedDetector:
    batch_size = 1

    def __init__(self, config):
        self._path, self._stamp, self._script = Path(config.model_dir), None, {}
        self._refresh()

    def move_to(self, device, batch_size):
        self._note(f"{device} at {time.time()}")

    def detect(self, pages):
        self._refresh()
        self._note(f"batch of {len(pages)}")
        time.sleep(self._script.get("delay", 0))
        by_content = self._script.get("by_content")
        if by_content:
            return [by_content[str(zlib.crc32(page))] for page in pages]
        return [self._regions(page.shape[1], page.shape[0]) for page in pages]

    # The SDK's side of a detector.
    def start(self):
        pass

    def stop(self):
        pass

    def process(self, images, save_visualization=False, global_start_idx=0, **_):
        self._refresh()
        found = [self._regions(*image.size) for image in images]
        pages = enumerate(zip(images, found, strict=True), global_start_idx) if save_visualization else ()
        return found, {index: _layout_picture(image, regions) for index, (image, regions) in pages}

    def _refresh(self):
        status = self._path.stat()
        if (stamp := (status.st_ino, status.st_mtime_ns, status.st_size)) != self._stamp:
            self._stamp, self._script = stamp, json.loads(self._path.read_text())

    def _note(self, line):
        if "diary" in self._script:
            with open(self._script["diary"], "a") as diary:
                print(line, file=diary)

    def _regions(self, width, height):
        regions = self._script.get(f"{width}x{height}", self._script["any"])
        if regions == "raise":
            raise RuntimeError("scripted detector failure")
        if regions == "crash":
            os.abort()
        return [each | {"index": index} for index, each in enumerate(regions)]
