"""The second reader on real receipts and generated statements, through a worker. True text stands in for the model."""

import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image

from bench.inputs import Inputs
from bench.measuring import Row, cpu_seconds, family, share_row
from ocr_worker.checks.numbers.passes import NARROW, line_of
from ocr_worker.checks.numbers.phrases import find_phrases
from ocr_worker.checks.numbers.recogniser import read_lines
from ocr_worker.checks.numbers.spelling import has_digit
from ocr_worker.model.boxes import overlap
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.reading import layout
from ocr_worker.settings import Settings
from stand_ins import boxes
from stand_ins.engine import ScriptedEngine
from stand_ins.known_pages import regions_by_crop
from stand_ins.planted import FAULTS, plant
from stand_ins.receipts import receipt_halves, receipt_regions, unlabelled_writing
from stand_ins.replay import SHARED
from stand_ins.second_reader import second_reader_folder
from stand_ins.servers import Server
from stand_ins.statements import statement

_STATEMENTS = 20
_TARGETS = {"wrong digit": ">= 98"}
Json = dict[str, Any]


class Scorer:
    """The model answers nothing when it is asked again, so no number is mended."""

    def __init__(self, worker: JsonWorker, engine: ScriptedEngine, boxes_file: Path) -> None:
        self._worker, self._engine, self._boxes_file = worker, engine, boxes_file
        # What was missed or falsely flagged.
        self.mistakes: list[str] = []
        self.check_numbers = True

    def receipt(self, path: Path, faults: Sequence[str] = FAULTS) -> Counter[str]:
        texts = {crop: each.text() for crop, each in receipt_regions(path, self._boxes_file).items()}
        return self._count(path, texts, unlabelled_writing(path.stem), faults)

    def statement(self, seed: int, faults: Sequence[str] = FAULTS) -> Counter[str]:
        content, regions = statement(seed)
        (path := self._boxes_file.with_name(f"statement-{seed}.jpg")).write_bytes(content)
        texts = {crop: each.text for crop, each in regions_by_crop(path, lambda _: regions, self._boxes_file).items()}
        return self._count(path, texts, (), faults)

    def _read(self, path: Path, texts: Mapping[str, str]) -> Json:
        self._engine.answer = lambda question: texts.get(question.urls[0], "")
        return self._worker.submit(
            {"input": {"url": str(path), "words": True, "check_numbers": self.check_numbers}}
        ).result()

    def _count(
        self, path: Path, texts: Mapping[str, str], unlabelled: Sequence[Any], faults: Sequence[str]
    ) -> Counter[str]:
        result, counts = self._read(path, texts), Counter(pages=1)
        words = [
            word for region in result["layout_json"][0] for word in region.get("words", ()) if has_digit(word["text"])
        ]
        false = [each for each in _flags(result) if not any(overlap(each["bbox_2d"], box) for box in unlabelled)]
        unchecked = [word["text"] for word in words if word.get("number") not in ("confirmed", "doubted")]
        counts.update(numbers=len(words), false=len(false), unchecked=len(unchecked))
        self.mistakes += [
            f"{path.stem} false: {each.get('text')} / {each['second_reading']} {each['bbox_2d']}" for each in false
        ]
        self.mistakes += [f"{path.stem} unchecked: {unchecked}"] * bool(unchecked)
        for fault in faults:
            spoilt = {
                crop: plant(text, fault, path.stem, 1 if fault == "lost sign" else 1 / 3)
                for crop, text in texts.items()
            }
            if not (planted := [each for _, own in spoilt.values() for each in own]):
                continue
            flags = _flags(self._read(path, {crop: text for crop, (text, _) in spoilt.items()}))
            for true, written in sorted(planted, key=lambda each: -len(each.true)):
                # Each warning counts once. It must name the wrong word, or the digits that the text lacks.
                own = [each for each in flags if written and each.get("text") == written]
                own = own or [
                    each
                    for each in flags
                    if _digits(true) in _digits(each["second_reading"]) and (not written or "text" not in each)
                ]
                counts.update({fault: 1, f"{fault} flagged": bool(own)})
                if own:
                    flags.remove(min(own, key=lambda each: len(each["second_reading"])))
                else:
                    self.mistakes.append(f"{path.stem} {fault}: {true} as {written}")
        return counts


def _flags(result: Json) -> list[Json]:
    return [each for each in result["warnings"] if each["code"] in ("number_doubted", "number_missing")]


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text)


@contextlib.contextmanager
def _scorer(inputs: Inputs) -> Iterator[Scorer]:
    engine, script = ScriptedEngine(keep=False), inputs.boxes.with_name("numbers.json")
    boxes.record(script)
    with Server(engine.application()) as server, mock.patch.object(layout, "DETECTOR_CLASS", boxes.CLASS):
        settings = Settings(
            engine_url=server.url,
            layout_model=str(script),
            glmocr_layout_device="cpu",
            number_model=second_reader_folder(),
        )
        with JsonWorker(settings) as worker:
            yield Scorer(worker, engine, script)


def scores(inputs: Inputs) -> Iterator[Row]:
    with _scorer(inputs) as scorer:
        for first, half in enumerate(("tuned on", "kept apart")):
            if (folder := SHARED / "receipts").is_dir():
                counts = (scorer.receipt(folder / f"{name}.jpg") for name in receipt_halves(folder)[first])
                yield from rows(f"receipts {half}", sum(counts, Counter()))
            counts = (scorer.statement(seed) for seed in range(first, _STATEMENTS, 2))
            yield from rows(f"statements {half}", sum(counts, Counter()))


def rows(name: str, counts: Counter[str]) -> Iterator[Row]:
    for fault in filter(counts.get, FAULTS):
        yield share_row(
            f"{name}: {fault}, flagged", counts[f"{fault} flagged"], counts[fault], _TARGETS.get(fault, ">= 95")
        )
    yield share_row(f"{name}: true numbers doubted or called missing", counts["false"], counts["numbers"], "<= 0.5")
    yield share_row(f"{name}: numbers unchecked", counts["unchecked"], counts["numbers"], "<= 3")


def cost(inputs: Inputs) -> Iterator[Row]:
    """The recogniser alone on the tuning half's phrases, and a whole page through a worker."""
    if not (folder := SHARED / "receipts").is_dir():
        print("The receipts are not in ../shared/receipts, so nothing is measured.")
        return
    paths, weights = [folder / f"{name}.jpg" for name in receipt_halves(folder)[0]], Path(second_reader_folder())
    phrases = [each for path in paths for each in find_phrases(np.array(Image.open(path).convert("L")))]
    lines = [line_of(each, NARROW) for each in phrases]
    read_lines(weights, lines[:1])
    began = time.process_time()
    read_lines(weights, lines)
    yield Row(
        "CPU for a phrase", [1000 * (time.process_time() - began) / len(lines)], " ms", "<= 10", f"{len(lines)} phrases"
    )
    with _scorer(inputs) as scorer:
        kinds: list[tuple[str, Any, Sequence[Any]]] = [
            ("receipt", scorer.receipt, paths),
            ("statement", scorer.statement, range(0, _STATEMENTS, 2)),
        ]
        for name, read, pages in kinds:
            seconds = []
            for check_numbers in (False, True):
                scorer.check_numbers, before = check_numbers, sum(map(cpu_seconds, family(os.getpid())))
                for page in pages:
                    read(page, ())
                seconds.append((sum(map(cpu_seconds, family(os.getpid()))) - before) / len(pages))
            yield Row(f"CPU that the check adds to a {name}", [seconds[1] - seconds[0]], " s")
        yield Row(
            "Memory of the largest decoder",
            [max(each.memory_info().rss for each in family(os.getpid())[1:]) / 1e6],
            " MB",
        )
