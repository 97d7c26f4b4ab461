"""A document's parsed text, in which values are looked for: its rows, their cells, and the box of any stretch."""

import bisect
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region, Word
from ocr_worker.tasks.extract.text_index import Hit, TextIndex, normalised
from ocr_worker.wire import Json

_ROW = re.compile(r"<tr\b.*?</tr>|(?:(?!<tr\b)[^\n])+", re.DOTALL)
_COLUMNS_SPANNED = re.compile(r"<t[dh]\b[^<>]*colspan\W*(\d{1,2})")
AMOUNT = re.compile(r"(?<![\w.,])[-(]?[$€£¥₹]?-?\d[\d.,']*[.,]\d\d(?![\d.,]*\d| ?%)[-)]?")
_WHOLE_NUMBER, WHOLE = re.compile(r"(?<!\S)\d{1,6}(?!\S)"), "whole number"
# A cell with a number may also have a currency or a unit.
_MOST_LETTERS = 3
# For a table, its width and an index. For a line, a kind of number and which of those it is.
Column = tuple[int | str, int]


class Row(NamedTuple):
    """A row of a table, or a line of any other text."""

    hit: Hit
    # None for a line.
    cells: dict[Column, Hit] | None


@dataclass(frozen=True)
class _Text:
    page: int
    region: Region
    text: str

    def words(self, hit: Hit) -> Sequence[Word]:
        """A text and its words have the same letters and digits, whatever else differs."""
        in_text, word_ends = self._letter_counts
        if not word_ends or word_ends[-1] != in_text[-1]:
            return ()
        first, last = bisect.bisect(word_ends, in_text[hit.start]), bisect.bisect_left(word_ends, in_text[hit.end])
        return (self.region.words or ())[first : last + 1]

    @cached_property
    def _letter_counts(self) -> tuple[list[int], list[int]]:
        """How many letters and digits stand before each character of the text, and up to each word's end."""
        if not self.region.words:
            return [], []
        words = (unicodedata.normalize("NFKC", word.text).casefold() for word in self.region.words)
        text = self.text.replace("<sup>", "<|||>").replace("</sup>", "</|||>")
        text = text.replace("<sub>", "<|||>").replace("</sub>", "</|||>")
        return (
            list(itertools.accumulate(map(str.isalnum, text), initial=0)),
            list(itertools.accumulate(sum(map(str.isalnum, word)) for word in words)),
        )


class Printed:
    def __init__(self, pages: Sequence[Page]) -> None:
        self.pages, self.rows, self._texts = {page.number: page for page in pages}, list[Row](), list[_Text]()
        for number, region in ((page.number, each) for page in pages for each in page.regions if each.searchable_text):
            text, rows = _in_rows(_without_struck_text(region), len(self._texts))
            self._texts.append(_Text(number, region, text))
            self.rows += rows
        self.index = TextIndex([each.text for each in self._texts])
        self._found: dict[tuple[type, Any], list[Hit]] = {}

    def find(self, value: Any) -> list[Hit]:
        """In reading order."""
        if value is None or isinstance(value, bool):
            return []
        if (key := (type(value), value)) not in self._found:
            self._found[key] = sorted(set(self.index.find(value)))
        return self._found[key]

    def search(self, pattern: re.Pattern[str]) -> list[Hit]:
        texts = enumerate(self._texts)
        return [Hit(number, *match.span()) for number, each in texts for match in pattern.finditer(each.text)]

    def on_page(self, hits: Sequence[Hit], page: int) -> Sequence[Hit]:
        return hits[bisect.bisect_left(hits, page, key=self.page_of) : bisect.bisect(hits, page, key=self.page_of)]

    def page_of(self, hit: Hit) -> int:
        return self._texts[hit.text].page

    def row_of(self, hit: Hit) -> int:
        """The index of the row that it starts in."""
        return bisect.bisect(self.rows, hit[:2], key=lambda row: row.hit[:2]) - 1

    def text_of(self, hit: Hit) -> str:
        """Normalised."""
        return self._texts[hit.text].text[hit.start : hit.end]

    def quoted(self, hit: Hit) -> str:
        """As it is printed, where its words are known."""
        own = self.text_of(hit).strip(" |")
        spelled = " ".join(each.text for each in self.words(hit))
        return spelled if _letters(normalised(spelled)) == _letters(own) else " ".join(own.replace("|", " ").split())

    def words(self, hit: Hit) -> Sequence[Word]:
        return self._texts[hit.text].words(hit)

    def own_box(self, hit: Hit) -> Box | None:
        boxes = [box for word in self.words(hit) if word.box for box in (word.box, *word.more_boxes)]
        return box_around(boxes) if boxes else None

    def box(self, hit: Hit) -> Box:
        return self.own_box(hit) or self._texts[hit.text].region.box

    def place(self, hit: Hit) -> Json:
        return {"page": self.page_of(hit), "bbox_2d": list(self.box(hit))}

    def numeric_cells(self, row: Row) -> dict[Column, Hit]:
        """Those with a number or a date. In a line, dates are counted from the left and numbers from the right."""
        dates = within(self.index.date_hits, row.hit)
        if row.cells is not None:
            texts = ((column, cell, self.text_of(cell)) for column, cell in row.cells.items())
            return {
                column: cell
                for column, cell, text in texts
                if within(dates, cell) or (re.search(r"\d", text) and sum(map(str.isalpha, text)) <= _MOST_LETTERS)
            }
        cells: dict[Column, Hit] = {("date", index): each for index, each in enumerate(dates)}
        for kind, pattern in (("amount", AMOUNT), (WHOLE, _WHOLE_NUMBER)):
            matches = pattern.finditer(self._texts[row.hit.text].text, row.hit.start, row.hit.end)
            hits = [Hit(row.hit.text, *each.span()) for each in matches]
            hits = [each for each in hits if not any(one.start < each.end and each.start < one.end for one in dates)]
            cells |= {(kind, index): each for index, each in enumerate(reversed(hits))}
        return cells


def within(hits: Sequence[Hit], stretch: Hit) -> Sequence[Hit]:
    """Those of the sorted hits that start in it."""
    return hits[bisect.bisect_left(hits, stretch[:2]) : bisect.bisect_left(hits, (stretch.text, stretch.end))]


def _without_struck_text(region: Region) -> str:
    """Each struck letter and digit becomes a letter that no value has, so that the others keep their places."""
    text = region.searchable_text
    for each in (mark for mark in region.marks if mark.kind == "struck" and region.printed_text):
        blanked = re.sub(r"&#?\w+;|[^\W_]", lambda one: one[0] if len(one[0]) > 1 else "ǂ", text[each.start : each.end])
        text = text[: each.start] + blanked + text[each.end :]
    return text


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def _in_rows(content: str, number: int) -> tuple[str, list[Row]]:
    """The normalised text, with a bar between any two cells."""
    parts, rows, length = list[str](), [], 0
    for row in (each for each in _ROW.findall(content) if each.strip()):
        start, cells, column = length, dict[int, Hit](), 0
        for text, spanned in _cells(row):
            parts.append(f"{text} ")
            cells |= {column: Hit(number, length, length + len(text))} if spanned else {}
            length, column = length + len(parts[-1]), column + spanned
        rows.append(Row(Hit(number, start, length), {(column, at): each for at, each in cells.items()} or None))
    return "".join(parts), rows


def _cells(row: str) -> Iterator[tuple[str, int]]:
    """Each piece, with the number of columns that it takes. That is 0 for a piece that is no cell."""
    if row.startswith("<tr"):
        for piece in re.split(r"(?=<t[dh]\b)", row):
            spanned = _COLUMNS_SPANNED.match(piece)
            yield normalised(piece), int(spanned[1]) if spanned else piece.startswith(("<td", "<th"))
    elif row.lstrip().startswith("|"):
        yield from (
            (f"| {normalised(each)} |", 1) for each in re.split(r"(?<!\\)\|", row.strip()[1:].removesuffix("|"))
        )
    else:
        yield normalised(row), 0
