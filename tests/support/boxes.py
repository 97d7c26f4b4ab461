"""A layout detector that replays boxes. Its `model_dir` is a JSON file, read again for every page."""

import json
import os
import time
from pathlib import Path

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
        return [self._regions(page.shape[1], page.shape[0]) for page in pages]

    # The SDK's side of a detector.
    def start(self):
        pass

    def stop(self):
        pass

    def process(self, images, **_):
        return [self._regions(*image.size) for image in images], {}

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
