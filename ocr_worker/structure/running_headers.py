"""The lines in the margins of a whole document that run over its pages, whatever the model calls them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ocr_worker.model.document import Part, Reason
from ocr_worker.model.labels import FURNITURE
from ocr_worker.structure.data_text import has_amount, has_tick
from ocr_worker.structure.page_numbers import (
    BARE_NUMBER,
    FURTHEST_COUNT,
    NAMED_NUMBER,
    NUMBER_AT_AN_END,
    is_roman_number,
    without_named_number,
)

# Of 1000: how far from the top or the bottom such a line can stand, and by how much its place can vary.
_MARGIN, _DRIFT = 130, 20
_LONGEST = 200
_ROLES = frozenset({"paragraph", "title", "heading", "other"})
_SHEET_NUMBER = re.compile(r"(?i)(?:sheet|folio|feuille|hoja|foglio|blad)(\d{1,3})(?!\d)")
_Side = Literal["header", "footer"]


@dataclass(frozen=True)
class _Line:
    # Its part's index.
    position: int
    page: int
    side: _Side
    top: int
    # Whether the model called it a header, a footer or a page number.
    is_labelled: bool
    # Without white space and without its page number, so empty for a page number alone.
    text: str


@dataclass(frozen=True)
class Margins:
    # The parts, with the role "header" or "footer" for each line that runs over the pages, and for no data.
    parts: list[Part]
    # By a part's index: why it need not stand in the document.
    reasons: dict[int, Reason]
    # Those of them that no label has decided: they repeat an earlier line, or they count the pages.
    proven: set[int]
    # The pages that start another document: they call themselves page 1, or have another footer than the page before.
    first_pages: set[int]


def read_margins(parts: Sequence[Part], page_count: int) -> Margins:
    marked, in_margin = list(parts), []
    for position, part in enumerate(parts):
        side, text = _side(part), part.region.text
        if side and not (has_amount(text) or has_tick(text)):
            in_margin.append((position, part, side))
        elif part.region.role in FURNITURE:
            marked[position] = replace(part, region=replace(part.region, role="paragraph"))
    least_pages = 2 if page_count <= 3 else 3
    offsets = _page_offsets([part for _, part, _ in in_margin], least_pages)
    numbered = {part.page for _, part, _ in in_margin if not _rest(part, offsets, offsets)}
    lines = [
        _Line(position, part.page, side, part.region.box[1], part.region.role in FURNITURE, rest)
        for position, part, side in in_margin
        # Where a page has its number on a line of its own, the 2 of "Invoice 2" is something else.
        for rest in [_rest(part, offsets, set() if part.page in numbered else offsets)]
    ]
    repeats, reasons = _Repeats(lines, least_pages), dict[int, Reason]()
    for line in lines:
        part = parts[line.position]
        if is_left_out := not line.text or repeats.can_be_left_out(line):
            reasons[line.position] = line.side if line.text else "page_number"
        # A first header stays what it was called, because it may be the document's title.
        runs_on = line.side == "footer" and repeats.stands_on(line, line.page + 1)
        if is_left_out or runs_on or repeats.counts_sheets(line):
            region = part.region if line.is_labelled else replace(part.region, role=line.side, level=None)
            marked[line.position] = replace(part, region=region, is_running=True)
    named = ((part.page, NAMED_NUMBER.search(part.region.text)) for _, part, _ in in_margin)
    first_pages = {page for page, number in named if number and int(number[1] or number[2]) == 1}
    gone = (line for line in lines if line.side == "footer" and line.text and line.position in reasons)
    after_the_last = {line.page + 1 for line in gone if not repeats.stands_on(line, line.page + 1)}
    with_a_footer = {part.page for index, part in enumerate(parts) if index not in reasons and _side(part) == "footer"}
    proven = {line.position for line in lines if (repeats.is_repeat(line) if line.text else not line.is_labelled)}
    return Margins(marked, reasons, proven & reasons.keys(), first_pages | (after_the_last & with_a_footer))


class _Repeats:
    """Where each text stands in the margins."""

    def __init__(self, lines: Sequence[_Line], least_pages: int) -> None:
        self._least_pages = least_pages
        self._by_page: dict[tuple[_Side, str], dict[int, _Line]] = defaultdict(dict)
        for line in lines:
            self._by_page[line.side, line.text].setdefault(line.page, line)
        labelled = [line for line in lines if line.is_labelled and line.text]
        self._labelled = {(line.side, line.text) for line in labelled}
        self._pages_with_labels = Counter(side for side, _ in {(line.side, line.page) for line in labelled})

    def stands_on(self, line: _Line, page: int) -> bool:
        """Unless the model has called it a header or a footer, it must stand on enough pages, and at one height."""
        pages = self._by_page[line.side, line.text]
        if (line.side, line.text) in self._labelled:
            return page in pages
        return page in pages and len(pages) >= self._least_pages and abs(pages[page].top - line.top) <= _DRIFT

    def counts_sheets(self, line: _Line) -> bool:
        """As "Ledger, sheet 42" after "Ledger, sheet 41". It stays in the text, because the number may be data."""
        if not (found := _SHEET_NUMBER.search(line.text)):
            return False
        before, after = line.text[: found.start(1)], line.text[found.end() :]
        others = ((step, f"{before}{int(found[1]) + step}{after}") for step in (-1, 1))
        return any(line.page + step in self._by_page.get((line.side, text), ()) for step, text in others)

    def is_repeat(self, line: _Line) -> bool:
        return next(iter(self._by_page[line.side, line.text])) < line.page

    def can_be_left_out(self, line: _Line) -> bool:
        if self.stands_on(line, line.page - 1):
            return True
        if (line.side, line.text) not in self._labelled or any(map(str.isdigit, line.text)):
            return False
        # "layout" asks to leave out what the model calls a header. It stands once if other pages have another.
        has_no_rival = len(self._by_page[line.side, line.text]) >= self._pages_with_labels[line.side]
        # A book has one header on its left pages and another on its right ones.
        return has_no_rival or self.stands_on(line, line.page - 2)


def _side(part: Part) -> _Side | None:
    _, top, _, bottom = part.region.box
    if part.region.role in FURNITURE:
        return "header" if top + bottom < 1000 else "footer"
    if part.region.role not in _ROLES or len(part.region.text) > _LONGEST:
        return None
    return "header" if bottom <= _MARGIN else "footer" if top >= 1000 - _MARGIN else None


def _page_offsets(parts: Sequence[Part], least: int) -> set[int]:
    """By how much printed page numbers differ from ours, where numbers that stand alone or first count the pages."""
    pages: dict[int, set[int]] = defaultdict(set)
    for part in parts:
        text, is_labelled = part.region.text.strip(), part.region.role in FURNITURE
        if bare := BARE_NUMBER.fullmatch(text):
            offset = int(bare["number"]) - part.page
            if abs(offset) <= FURTHEST_COUNT or (is_labelled and len(bare["number"]) < 4):
                pages[offset].add(part.page)
        elif is_labelled and (first := NUMBER_AT_AN_END.match(text)) and len(first[0]) < 4:
            pages[int(first[0]) - part.page].add(part.page)
    return {offset for offset, numbers in pages.items() if len(numbers) >= least}


def _rest(part: Part, offsets: set[int], offsets_at_an_end: set[int]) -> str:
    """The line without its page number, and without white space."""
    text, role = " ".join(part.region.text.split()), part.region.role
    if bare := BARE_NUMBER.fullmatch(text):
        # A longer number may be a year or an invoice's, whatever the model calls it.
        is_labelled = role in FURNITURE and len(bare["number"]) < 4
        counts_pages = int(bare["number"]) - part.page in offsets and role not in ("title", "heading")
        return "" if is_labelled or counts_pages else text
    if role in FURNITURE and is_roman_number(text, role):
        return ""
    if NAMED_NUMBER.search(text):
        text = without_named_number(text)
    elif role in FURNITURE:
        text = NUMBER_AT_AN_END.sub(lambda end: "" if int(end[0]) - part.page in offsets_at_an_end else end[0], text)
    return text.replace(" ", "")
