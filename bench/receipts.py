"""The ink check on real scanned receipts, through a worker with the defaults. Their labels stand in for both models."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from bench.inputs import Inputs
from bench.measuring import Row, share_row
from ocr_worker.model.boxes import overlap
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.reading import layout
from ocr_worker.settings import Settings
from stand_ins import boxes
from stand_ins.engine import ScriptedEngine
from stand_ins.receipts import ReceiptReader, receipt_halves, unlabelled_writing
from stand_ins.replay import SHARED
from stand_ins.servers import Server

_INK_CODES = ("words_without_ink", "ink_without_words", "unread_ink")


def count_receipt(worker: JsonWorker, reader: ReceiptReader, *, drop_lines: bool = True) -> Counter[str]:
    def read() -> dict[str, Any]:
        return worker.submit({"input": {"url": str(reader.path), "words": True}}).result()

    result, counts = read(), Counter(receipts=1)
    counts["extra requests"] = reader.extra_requests
    warned = [each["bbox_2d"] for each in result["warnings"] if each["code"] in _INK_CODES]
    writing = unlabelled_writing(reader.path.stem)
    counts["warned"] = bool(warned)
    counts["warned of print"] = any(not any(overlap(box, each) for each in writing) for box in warned)
    for label, found in zip(reader.regions, _labelled_regions(result), strict=True):
        for word, phrase in zip(found["words"], label.phrase_boxes(), strict=True):
            if any(map(str.isalnum, word["text"])):
                counts.update({"words": 1, "words placed": _has_its_middle_in(word["bbox_2d"], phrase)})
    # Each round leaves one line out of every region that has others.
    for line in itertools.count() if drop_lines else ():
        if not (spoilt := reader.leave_out(line)):
            break
        result = read()
        flagged = {each.get("region") for each in result["warnings"] if each["code"] == "ink_without_words"}
        indexes = [each["index"] for each in _labelled_regions(result)]
        counts.update({"dropped": len(spoilt), "dropped flagged": sum(indexes[each] in flagged for each in spoilt)})
    return counts


def scores(inputs: Inputs) -> Iterator[Row]:
    if not (folder := SHARED / "receipts").is_dir():
        print("The receipts are not in ../shared/receipts, so nothing is scored.")
        return
    engine, script = ScriptedEngine(keep=False), inputs.boxes.with_name("receipt.json")
    boxes.record(script)
    with Server(engine.application()) as server, mock.patch.object(layout, "DETECTOR_CLASS", boxes.CLASS):
        settings = Settings(engine_url=server.url, layout_model=str(script), glmocr_layout_device="cpu")
        with JsonWorker(settings) as worker:
            for half, names in zip(("tuned on", "kept apart"), receipt_halves(folder), strict=True):
                readers = (ReceiptReader(Path(folder, f"{name}.jpg"), engine, script) for name in names)
                yield from _rows(f"receipts {half}", sum((count_receipt(worker, each) for each in readers), Counter()))


def _rows(half: str, counts: Counter[str]) -> Iterator[Row]:
    extra = counts["extra requests"] / counts["receipts"]
    yield Row(f"{half}: extra requests for each", [extra], "", "<= 2", f"{counts['receipts']} receipts")
    for measure, part, whole, target in (
        ("words whose box is in the right phrase", "words placed", "words", ">= 97"),
        ("dropped lines flagged", "dropped flagged", "dropped", ">= 95"),
        ("those with an ink warning", "warned", "receipts", ""),
        ("the same, but for warnings at handwriting and stamps", "warned of print", "receipts", "<= 5"),
    ):
        yield share_row(f"{half}: {measure}", counts[part], counts[whole], target)


def _labelled_regions(result: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for each in result["layout_json"][0] if each["native_label"] != "stray_text"]


def _has_its_middle_in(box: Sequence[int] | None, outer: Sequence[float]) -> bool:
    return box is not None and all(outer[axis] <= (box[axis] + box[axis + 2]) / 2 <= outer[axis + 2] for axis in (0, 1))
