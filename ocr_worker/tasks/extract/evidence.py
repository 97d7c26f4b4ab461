"""Where each extracted value stands in the parsed pages."""

import bisect
import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves
from ocr_worker.model.region import Region
from ocr_worker.tasks.extract.text_index import ROW_END, Hit, TextIndex, normalised
from ocr_worker.wire import Json

# Of a value that stands in more places, only the first are weighed against each other.
_MOST_HITS = 200


@dataclass(frozen=True)
class _Place:
    page: int
    region: Region
    text: str

    def box(self, hit: Hit) -> Box:
        """Around the words of the hit. A text and its words have the same letters and digits, whatever else differs."""
        in_text, word_ends = self._letter_counts
        if not word_ends or word_ends[-1] != in_text[-1]:
            return self.region.box
        first, last = bisect.bisect(word_ends, in_text[hit.start]), bisect.bisect_left(word_ends, in_text[hit.end])
        words = (self.region.words or ())[first : last + 1]
        boxes = [box for word in words if word.box for box in (word.box, *word.more_boxes)]
        return boxes[0] if len(boxes) == 1 else box_around(boxes) if boxes else self.region.box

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


class _Places:
    def __init__(self, places: Sequence[_Place]) -> None:
        self._places, self._index = places, TextIndex([place.text for place in places])

    def find(self, value: Any) -> tuple[Sequence[_Place], Sequence[Hit]]:
        """The places, and the hits in them."""
        return self._places, self._index.find(value)[:_MOST_HITS]


def find_evidence(data: Any, pages: Sequence[Page], hints: dict[str, int]) -> dict[str, Json | None]:
    """Each value's JSON pointer to its place. `hints` names the page that each value was extracted from."""
    on_pages = {
        page.number: [
            _Place(page.number, region, normalised(text)) for region in page.regions if (text := region.searchable_text)
        ]
        for page in pages
    }
    by_page = {number: _Places(places) for number, places in on_pages.items()}
    everywhere = _Places([place for places in on_pages.values() for place in places])
    evidence: dict[str, Json | None] = {}
    siblings = defaultdict(list)
    for pointer, value in leaves(data):
        evidence[pointer] = None
        if value is not None and not isinstance(value, bool):
            places, hits = by_page.get(hints.get(pointer, 0), everywhere).find(value)
            places, hits = (places, hits) if hits else everywhere.find(value)
            if hits:
                siblings[pointer.rpartition("/")[0]].append((pointer, places, hits))
    taken: set[tuple[int, Hit]] = set()
    for parent, found in siblings.items():
        # A row's least ambiguous value shows where the row is, and its other values are looked for near that.
        is_row, anchor = parent.rpartition("/")[2].isdecimal(), None
        for pointer, places, hits in sorted(found, key=lambda each: len(each[2])):
            free = [hit for hit in hits if (id(places), hit) not in taken] if is_row and len(hits) > 1 else hits
            hit = (free or hits)[0]
            if anchor and anchor[0] is places and len(free) > 1:
                hit = _nearest(free, anchor[1], places[anchor[1].text].text)
            if is_row:
                anchor = anchor or (places, hit)
                taken.add((id(places), hit))
            evidence[pointer] = {"page": places[hit.text].page, "bbox_2d": list(places[hit.text].box(hit))}
    return evidence


def _nearest(hits: Sequence[Hit], anchor: Hit, anchor_text: str) -> Hit:
    """One in the same row of a table, if there is any."""
    row_start, row_end = anchor_text.rfind(ROW_END, 0, anchor.start), anchor_text.find(ROW_END, anchor.start)
    in_row = [hit for hit in hits if hit.text == anchor.text and row_start < hit.start < row_end]
    return min(in_row or hits, key=lambda hit: (abs(hit.text - anchor.text), abs(hit.start - anchor.start)))
