"""Where two readings of the same documents differ."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rapidfuzz.distance import Indel

from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import printable
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import Box, box_around, overlap
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import leaves, shown
from ocr_worker.output.reader import reading_of
from ocr_worker.output.schema import ExtractResult, ParseResult, Result
from ocr_worker.output.upgrade import load_result
from ocr_worker.store.disk import Disk
from ocr_worker.store.listing import result_names
from ocr_worker.store.store import Store

_WORDS_BEFORE = 4


@dataclass(frozen=True)
class Difference:
    # "number" if the digits, signs or marks of the two differ. "order" is for words that both have, in other places.
    kind: Literal["number", "text", "order"]
    document: str
    page: int | None
    bbox_2d: Box | None
    # The words before it, or the pointer of an extracted value.
    after: str
    a: str
    b: str


@dataclass
class Totals:
    """Of one folder, over the documents that both have."""

    folder: str
    models: list[str] = field(default_factory=list)
    pages: int = 0
    incomplete: int = 0
    tokens: int = 0
    warnings: Counter[str] = field(default_factory=Counter)
    only_here: list[str] = field(default_factory=list)

    def add(self, result: Result) -> None:
        self.models = sorted({*self.models, result.model or "unknown"})
        self.pages += len(result.page_info)
        self.incomplete += not result.complete
        self.tokens += result.usage.get("total_tokens", 0)
        self.warnings.update(each.code for each in result.warnings)


@dataclass
class Comparison:
    a: Totals
    b: Totals
    documents: int = 0
    # Each with its reason.
    not_compared: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)


class _Word(NamedTuple):
    text: str
    # Its own, or else its region's.
    box: Box


def compare(first: Path, second: Path) -> Comparison:
    """Results are paired by their names. Only two are in memory at a time."""
    comparison = Comparison(Totals(printable(first)), Totals(printable(second)))
    stores = [_store_of(folder) for folder in (first, second)]
    ours, theirs = (set(result_names(each)) for each in stores)
    for name in sorted(ours | theirs):
        a, b = (load_result(each.read_json(name)) for each in stores)
        document = printable(name).removesuffix(".json")
        if name not in ours or name not in theirs:
            (comparison.a if a else comparison.b).only_here += [document] * bool(a or b)
        elif not a or not b or a.task != b.task:
            comparison.not_compared += [f"{document}: a result is damaged"] * bool(a or b)
        elif a.provenance.sha256 != b.provenance.sha256:
            comparison.not_compared.append(f"{document}: the two were read from different files")
        else:
            comparison.differences += _in_document(document, a.result, b.result, comparison.not_compared)
            comparison.documents += 1
            comparison.a.add(a.result)
            comparison.b.add(b.result)
    if not comparison.documents and not comparison.not_compared:
        raise InvalidInput("the two folders have no result of the same name. Read the same source into each.")
    comparison.differences.sort(key=lambda each: ("number", "text", "order").index(each.kind))
    return comparison


def _store_of(folder: Path) -> Store:
    if not os.path.isdir(folder):
        raise InvalidInput(f"there is no folder {printable(folder)!r}.")
    return Store(Disk(folder), print)


def _in_document(document: str, a: Result, b: Result, not_compared: list[str]) -> Iterator[Difference]:
    if isinstance(a, ExtractResult) and isinstance(b, ExtractResult):
        yield from _in_values(document, a, b)
        return
    assert isinstance(a, ParseResult) and isinstance(b, ParseResult)
    ours, theirs = ({page.number: page for page in reading_of(each).pages if not page.error} for each in (a, b))
    if lacking := sorted(ours.keys() ^ theirs.keys()):
        not_compared.append(f"{document}: only one of the two has read page {format_ranges(lacking)}")
    for number in sorted(ours.keys() & theirs.keys()):
        yield from _on_page(document, number, _words(ours[number]), _words(theirs[number]))


def _in_values(document: str, a: ExtractResult, b: ExtractResult) -> Iterator[Difference]:
    ours, theirs = (dict[str, Any](leaves(each.data)) for each in (a, b))
    for pointer in dict.fromkeys([*ours, *theirs]):
        if ours.get(pointer) != theirs.get(pointer):
            texts = ["" if (value := each.get(pointer)) is None else shown(value) for each in (ours, theirs)]
            place = a.evidence.get(pointer) or b.evidence.get(pointer)
            kind = _kind(texts[0].split(), texts[1].split())
            yield Difference(
                kind, document, place.page if place else None, place.box if place else None, pointer, *texts
            )


def _words(page: Page) -> list[_Word]:
    words = []
    for region in page.regions:
        texts = ["".join(region.text.split()).strip("$")] if region.kind == "formula" else printed_words(region.text)
        boxes = [each.box for each in region.words] if region.words and len(region.words) == len(texts) else []
        words += [_Word(text, box or region.box) for text, box in itertools.zip_longest(texts, boxes) if text]
    return words


def _on_page(document: str, page: int, ours: list[_Word], theirs: list[_Word]) -> Iterator[Difference]:
    """Only the words that one has more often than the other count as read differently."""
    texts = [[word.text for word in each] for each in (ours, theirs)]
    surplus = Counter(texts[0]) - Counter(texts[1]), Counter(texts[1]) - Counter(texts[0])
    for is_equal, run in itertools.groupby(Indel.opcodes(*texts), lambda step: step.tag == "equal"):
        first, last = (steps := list(run))[0], steps[-1]
        a, b = ours[first.src_start : last.src_end], theirs[first.dest_start : last.dest_end]
        if is_equal or _only_spaces_differ(a, b):
            continue
        own_a, own_b = _take(a, surplus[0]), _take(b, surplus[1])
        if not (own_a or own_b or a):
            # Words that have moved are listed once, where the first reading has them.
            continue
        kind = _kind(own_a, own_b) if own_a or own_b else "order"
        before = " ".join(texts[0][max(0, first.src_start - _WORDS_BEFORE) : first.src_start])
        box = min(
            (box_around([word.box for word in each]) for each in (a, b) if each), key=lambda box: overlap(box, box)
        )
        yield Difference(kind, document, page, box, before, *(" ".join(word.text for word in each) for each in (a, b)))


def _only_spaces_differ(a: Sequence[_Word], b: Sequence[_Word]) -> bool:
    """A space within a number does make a difference."""
    ours, theirs = ([word.text for word in each] for each in (a, b))
    return "".join(ours) == "".join(theirs) and _digit_runs(ours) == _digit_runs(theirs)


def _take(words: Sequence[_Word], surplus: Counter[str]) -> list[str]:
    taken = []
    for text, _ in words:
        if surplus[text] > 0:
            surplus[text] -= 1
            taken.append(text)
    return taken


def _kind(ours: Sequence[str], theirs: Sequence[str]) -> Literal["number", "text"]:
    return "text" if _digit_runs(ours) == _digit_runs(theirs) else "number"


def _digit_runs(words: Sequence[str]) -> list[str]:
    return re.findall(r"[-−+(]?\d+(?:[.,:/'’]\d+)*[-)%]?", " ".join(words))
