"""The check's accuracy. The real second reader reads each page once, and its true text stands in for the model's.

Faults are planted in that text, or Tesseract's replaces it. The model gives no second answer, so nothing is mended.
"""

import os
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.cases import Case, case_of, worker_with_the_defaults
from bench.inputs import Inputs
from bench.measuring import Row, cpu_seconds, family, share_row
from bench.spoiled_rows import with_one_dropped, with_one_invented, with_one_moved
from ocr_worker.checks.comparing.comparison import Comparison
from ocr_worker.checks.spelling import plain
from ocr_worker.markup.scripts import has_digit
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import FULL_BOX, holds_middle, overlap
from ocr_worker.model.verdicts import Coverage
from ocr_worker.platforms.json_worker import JsonWorker
from stand_ins import true_pages
from stand_ins.known_pages import texts_by_crop
from stand_ins.planted import FAULTS, plant
from stand_ins.replay import SHARED

# Of each kind, so many are planted on a page, one at a time.
_PLANTED = 6
_PUNCTUATION = ".,;:*'\"‘’“”|_"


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
    for fault, spoil in (("dropped", with_one_dropped), ("invented", with_one_invented), ("misplaced", with_one_moved)):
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
