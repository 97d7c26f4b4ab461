"""The check's accuracy. The real second reader reads each page once, and its true text stands in for the model's.

Faults are planted in that text, or Tesseract's replaces it. The model gives no second answer, so nothing is mended.
"""

import contextlib
import os
import random
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

from bench.inputs import Inputs
from bench.measuring import Row, cpu_seconds, family, share_row
from ocr_worker.checks.comparing.comparison import Comparison, compare
from ocr_worker.checks.comparing.disputes import compare_with_disputes, settled
from ocr_worker.checks.comparing.matching import Subject
from ocr_worker.checks.spelling import plain
from ocr_worker.checks.witness.joining import with_the_rest
from ocr_worker.checks.witness.networks import ONNX_WEIGHTS, Files
from ocr_worker.checks.witness.pdf_text import pdf_witness
from ocr_worker.checks.witness.second_reading import Request, read_strips
from ocr_worker.checks.witness.shapes import with_other_shapes
from ocr_worker.checks.witness.values import Line, Witness
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.markup.scripts import has_digit
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import FULL_BOX, holds_middle, overlap
from ocr_worker.model.region import Region
from ocr_worker.model.verdicts import Coverage
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.reading import layout
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import upright_pixels
from ocr_worker.settings import Settings
from stand_ins import boxes, true_pages
from stand_ins.engine import ScriptedEngine
from stand_ins.known_pages import texts_by_crop
from stand_ins.planted import FAULTS, plant
from stand_ins.printed import prose
from stand_ins.replay import SHARED
from stand_ins.second_reader import second_reader
from stand_ins.servers import Server

# Of each kind, so many are planted on a page, one at a time.
_PLANTED = 6
_PUNCTUATION = ".,;:*'\"‘’“”|_"


@dataclass
class Case:
    page: Any
    witness: Witness
    # Each of its lines, as the second reader reads it once more.
    again: Sequence[Line]
    # The print that the detector has overlooked.
    shapes: Sequence[Line]

    def compared(self, regions: Sequence[Any]) -> tuple[list[Region], Comparison]:
        read = [
            Region(
                each.kind.replace("chart", "image"),
                "paragraph",
                each.kind,
                each.box,
                status="ok",
                text=each.text,
                source="model",
            )
            for each in regions
        ]
        comparison, disputed = compare_with_disputes(subject := Subject(read, self.witness))
        subject, comparison = settled(subject, disputed, dict(enumerate(self.again))) or (subject, comparison)
        if self.shapes and any(one.code == "words_without_ink" for each in comparison.regions for one in each.findings):
            witness = replace(subject.witness, lines=(*subject.witness.lines, *self.shapes))
            return read, compare(replace(subject, witness=witness))
        return read, comparison

    def with_rows(self, index: int, rows: list[Any]) -> Comparison:
        regions = list(self.page.regions)
        regions[index] = replace(regions[index], rows=rows)
        return self.compared(regions)[1]


def case_of(page: Any) -> Case:
    settings, folders = Settings(), second_reader()
    files = Files(Path(folders["line_model"]), Path(folders["number_model"]), ONNX_WEIGHTS)
    options = RenderOptions(settings.pdf_dpi, settings.max_image_side, settings.max_megapixels)
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "source")).write_bytes(page.content)
        source = inspect(path, None, settings.max_megapixels, Path(scratch, "copy"))
        strip = pixels.store(upright_pixels(source, 0, options), Path(scratch, "page"), 0, 1)
        own = pdf_witness(source, 0, options, strip) if source.format == "PDF" else None
        if not own or not own.is_read:
            within = tuple(own.box(each.frame) for each in own.lines if not each.font) if own else None
            read = read_strips(files, "cpu", [Request(strip, within=within)])[0].witness
            own = with_the_rest(own, read) if own else read
        again = read_strips(files, "cpu", [Request(strip, frames=tuple(each.frame for each in own.lines))])[0].witness
        shapes = () if source.format == "PDF" else with_other_shapes(own, strip).lines[len(own.lines) :]
    return Case(page, own, again.lines, shapes)


@contextlib.contextmanager
def worker_with_the_defaults() -> Iterator[tuple[JsonWorker, Any, Path]]:
    """With its scripted engine, and the file of its recorded boxes."""
    engine = ScriptedEngine()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(engine.application()) as server,
        mock.patch.object(layout, "DETECTOR_CLASS", boxes.CLASS),
    ):
        boxes.record(script := Path(folder, "boxes"))
        settings = Settings(
            engine_url=server.url, layout_model=str(script), glmocr_layout_device="cpu", **second_reader()
        )
        with JsonWorker(settings) as worker:
            yield worker, engine, script


def count_rightly_read(page: Any, worker: JsonWorker, engine: Any, script: Path, mistakes: list[str]) -> Counter[str]:
    """Through a worker. Tokens are those of each image by GLM-OCR's rule, and one for four characters of an answer."""
    (path := script.with_name("page")).write_bytes(page.content)
    texts, before = texts_by_crop(path, page.regions, script), sum(map(cpu_seconds, family(os.getpid())[1:]))
    engine.answer, engine.questions = lambda question: texts.get(question.urls[0], ""), []
    result = worker.submit({"input": {"url": str(path)}}).result()
    seconds = sum(map(cpu_seconds, family(os.getpid())[1:])) - before
    doubts = [each for each in result["warnings"] if each["severity"] != "note"]
    # The labels leave out handwriting and stamps, so a doubt about those is right.
    doubts = [
        each for each in doubts if not any(overlap(each.get("bbox_2d", FULL_BOX), box) for box in page.unlabelled)
    ]
    coverage, tokens = Coverage(**result["coverage"]), Counter[str]()
    for each in engine.questions:
        name = "tokens" if each.urls[0] in texts else "further tokens"
        tokens[name] += each.image.width * each.image.height // 28**2 + len(texts.get(each.urls[0], "")) // 4
    mistakes += [f"{page.name}: {[each['message'] for each in doubts]}, {coverage}"] * bool(
        doubts or not coverage.is_enough
    )
    outcome = {"pages": 1, "verified": not doubts and coverage.is_enough, "in review": bool(doubts)}
    numbers = {"numbers": coverage.numbers, "confirmed": coverage.numbers_confirmed}
    return tokens + Counter(outcome | numbers | {"milliseconds": round(1000 * seconds)})


def count_planted(case: Case, mistakes: list[str]) -> Counter[str]:
    counts, chance, base = Counter[str](), random.Random(case.page.name), case.compared(case.page.regions)[1]
    for fault, spoil in (("dropped", _drops), ("invented", _inventions), ("misplaced", _moves)):
        variants = [(index, *each) for index, region in enumerate(case.page.regions) for each in spoil(region, chance)]
        for index, what, rows in chance.sample(variants, min(_PLANTED, len(variants))):
            before, after = (_signs_of(fault, each, index) for each in (base, case.with_rows(index, rows)))
            counts.update({fault: 1, f"{fault} flagged": after > before})
            mistakes += [f"{case.page.name}: {fault} {what!r:.100}"] * (after <= before)
    for fault in FAULTS[:-1]:
        regions = [_Text(each.kind, each.box, plant(each.text, fault, case.page.name)[0]) for each in case.page.regions]
        pairs = zip(case.page.regions, case.compared(regions)[1].regions, strict=True)
        for true, word in (
            each for region, own in pairs for each in zip(printed_words(region.text), own.words, strict=False)
        ):
            if true != word.text:
                counts.update({"wrong": 1, f"wrong {word.verdict}": 1})
                mistakes += [f"{case.page.name}: {true} as {word.text} is {word.verdict}"] * (word.verdict != "doubted")
    return counts


@dataclass
class _Text:
    kind: str
    box: Any
    text: str


def _signs_of(fault: str, comparison: Comparison, index: int) -> int:
    if fault == "dropped":
        return sum(len(each.text) + 1 for each in comparison.lost)
    code = "words_without_ink" if fault == "invented" else "cell_misplaced"
    return sum(len(each.text or "") for each in comparison.regions[index].findings if each.code == code)


def _is_a_grid(region: Any) -> bool:
    return bool(region.kind == "table" and all(cell[1:] == (1, 1) for row in region.rows for cell in row))


def _drops(region: Any, _: random.Random) -> Iterator[tuple[Any, list[Any]]]:
    """Each line or row that has a letter or a digit, and each column."""
    for index, row in enumerate(region.rows):
        if any(map(str.isalnum, row if isinstance(row, str) else "".join(cell[0] for cell in row))):
            yield row, region.rows[:index] + region.rows[index + 1 :]
    for index in range(len(region.rows[0]) if _is_a_grid(region) else 0):
        yield f"column {index}", [row[:index] + row[index + 1 :] for row in region.rows]


def _inventions(region: Any, chance: random.Random) -> Iterator[tuple[Any, list[Any]]]:
    """A line of one to eight words, or a row of new amounts."""
    for index, row in enumerate(region.rows):
        new: Any = " ".join(prose(chance.random(), chance.randint(1, 8)))
        if region.kind == "table":
            new = [(f"{chance.uniform(1, 999):.2f}" if column else new, 1, 1) for column in range(len(row))]
        yield new, [*region.rows[:index], new, *region.rows[index:]]


def _moves(region: Any, _: random.Random) -> Iterator[tuple[Any, list[Any]]]:
    """A value changes places with the cell beside it or below it, which may be empty."""
    rows = region.rows if _is_a_grid(region) else []
    for row, column, (down, across) in (
        (r, c, d) for r in range(1, len(rows)) for c in range(len(rows[0])) for d in ((0, 1), (1, 0))
    ):
        if row + down < len(rows) and column + across < len(rows[0]):
            moved, one, other = [list(each) for each in rows], rows[row][column], rows[row + down][column + across]
            moved[row][column], moved[row + down][column + across] = other, one
            yield from [((one[0], other[0], down), moved)] * (has_digit(one[0] + other[0]) and one != other)


def count_tesseracts(case: Case, lines: Sequence[Sequence[tuple[str, Any]]], mistakes: list[str]) -> Counter[str]:
    """A word with a digit is right if a true word at its place is the same, but for any punctuation at its ends."""
    # Some of its characters would pass for markup.
    lines = [
        [
            each
            for each in line
            if printed_words(each[0]) == [each[0]] and not re.search(r"[$|<`\\]|^[-.·_#:]+$", each[0])
        ]
        for line in lines
    ]
    text = "\n".join(" ".join(word for word, _ in line) for line in lines)
    (compared,), counts = case.compared([_Text("text", FULL_BOX, text)])[1].regions, Counter[str]()
    for (word, box), judged in zip((each for line in lines for each in line), compared.words, strict=True):
        there = sorted(
            (place[0], plain(true))
            for true, place in case.page.words
            if holds_middle(box, place) or holds_middle(place, box)
        )
        # The labels of a chart are not in the PDF's text.
        if has_digit(word) and not any(
            each.kind == "chart" and holds_middle(each.box, box) for each in case.page.regions
        ):
            true = [
                each.strip(_PUNCTUATION) for each in (*(text for _, text in there), "".join(text for _, text in there))
            ]
            kind = "right" if plain(word).strip(_PUNCTUATION) in true else "wrong"
            counts.update({f"Tesseract {kind}": 1, f"Tesseract {kind} {judged.verdict}": 1})
            expected = "confirmed" if kind == "right" else "doubted"
            mistakes += [f"{case.page.name}: {true} as {word} is {judged.verdict}"] * (judged.verdict != expected)
    return counts


def scores(_: Inputs) -> Iterator[Row]:
    if not (SHARED / "tables").is_dir():
        print("The public files are not in ../shared, so nothing is scored.")
        return
    for half, name in enumerate(("tuned on", "kept apart")):
        pdfs = list(true_pages.born_digital(SHARED, half))
        sets: dict[str, Iterable[Any]] = {
            "PDFs": pdfs,
            "their scans": map(true_pages.as_scan, pdfs),
            "statements": true_pages.statements(half),
            "receipts": true_pages.receipts(SHARED, half),
        }
        for kind, pages in sets.items():
            with worker_with_the_defaults() as parts:
                counts = sum(
                    (count_rightly_read(each, *parts, []) + count_planted(case_of(each), []) for each in pages),
                    Counter(),
                )
            yield from rows(f"{kind}, {name}", counts)
            yield Row(
                f"{kind}, {name}: the decoders' CPU for a page", [counts["milliseconds"] / counts["pages"]], " ms"
            )


def real_errors(_: Inputs) -> Iterator[Row]:
    if not (SHARED / "tables").is_dir():
        print("The public files are not in ../shared, so nothing is scored.")
        return
    pdfs = [each for half in (0, 1) for each in true_pages.born_digital(SHARED, half)]
    for name, pages, resolutions in (
        ("tables", [each for each in pdfs if each.name.startswith("eu")], (150, 120)),
        ("invoices", [each for each in pdfs if not each.name.startswith("eu")], (150, 120)),
        ("reports", list(true_pages.reports(SHARED)), (150,)),
    ):
        scans = (true_pages.as_scan(each, dpi) for each in pages for dpi in resolutions)
        counted = (count_tesseracts(case_of(each), true_pages.tesseracts_words(each), []) for each in scans)
        yield from rows(f"Tesseract, {name}", sum(counted, Counter()))


def rows(name: str, counts: Counter[str]) -> Iterator[Row]:
    counts["Tesseract confirmed"] = counts["Tesseract wrong confirmed"] + counts["Tesseract right confirmed"]
    for measure, part, whole, target in (
        ("rightly read pages that are verified", "verified", "pages", ">= 98" if "PDF" in name else ">= 85"),
        ("rightly read pages that are in review", "in review", "pages", ""),
        ("right numbers that are confirmed", "confirmed", "numbers", ">= 95"),
        ("further tokens on rightly read pages", "further tokens", "tokens", "<= 5"),
        ("dropped lines, rows and columns that are flagged", "dropped flagged", "dropped", ">= 98"),
        ("invented lines that are flagged", "invented flagged", "invented", ">= 97"),
        ("values in the wrong cell that are flagged", "misplaced flagged", "misplaced", ">= 90"),
        ("planted wrong numbers that are doubted", "wrong doubted", "wrong", ""),
        ("planted wrong numbers that are confirmed", "wrong confirmed", "wrong", ""),
        ("its wrong numbers that are doubted", "Tesseract wrong doubted", "Tesseract wrong", ">= 90"),
        ("confirmed numbers that are wrong", "Tesseract wrong confirmed", "Tesseract confirmed", "<= 0.3"),
        ("its right numbers that are confirmed", "Tesseract right confirmed", "Tesseract right", ">= 95"),
    ):
        yield from [share_row(f"{name}: {measure}", counts[part], counts[whole], target)] if counts[whole] else []
