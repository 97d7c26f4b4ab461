"""Which of the lines that the model calls headers and footers say nothing new: page numbers, and exact repeats.

Only earlier pages count, so a stream gives the same Markdown as a whole result.
"""

import re

from ocr_worker.model.document import Reason
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.structure.data_text import has_amount, has_tick
from ocr_worker.structure.page_numbers import (
    BARE_NUMBER,
    FURTHEST_COUNT,
    NUMBER_AT_AN_END,
    is_roman_number,
    without_named_number,
)


class RepeatedLines:
    """Is given a document's pages in their order."""

    def __init__(self) -> None:
        # By a line's wording without its digits: the lines of the latest page that had it. After "Account 2", a page
        # that is headed "Account 1" again says something new.
        self._latest: dict[str, set[str]] = {}
        # The lines with a number at one end: without it, and with its offset.
        self._numbered: set[tuple[str, int]] = set()
        # By how much the printed page numbers so far differ from ours.
        self._offsets: set[int] = set()

    def on(self, page: Page) -> dict[int, Reason]:
        """By the index of each region that can be left out."""
        lines = {index: each for index, each in enumerate(page.regions) if each.role in FURNITURE}
        reasons: dict[int, Reason] = dict.fromkeys(self._page_numbers(page.number, lines), "page_number")
        has_its_number = bool(reasons)
        for index, region in lines.items():
            # A logo has no text.
            if index not in reasons and (not region.text or self._is_repeat(page.number, region, has_its_number)):
                reasons[index] = "header" if region.box[1] + region.box[3] < 1000 else "footer"
        texts = [_without_page_number(each) for each in lines.values()]
        self._latest |= {_wording(text): {each for each in texts if _wording(each) == _wording(text)} for text in texts}
        return reasons

    def _page_numbers(self, page: int, lines: dict[int, Region]) -> list[int]:
        """A page has one number. Any other number that stands alone is data."""
        spelled_out, bare = [], []
        for index, region in lines.items():
            text = " ".join(region.text.split())
            if text and (not without_named_number(text) or is_roman_number(text, region.role)):
                spelled_out.append(index)
            elif number := BARE_NUMBER.fullmatch(text):
                offset, is_short = int(number["number"]) - page, len(number["number"]) < 4
                if offset in self._offsets or abs(offset) <= FURTHEST_COUNT or is_short:
                    bare.append((offset not in self._offsets, abs(offset), offset, index))
        if spelled_out or not bare:
            return spelled_out
        is_new, distance, offset, index = min(bare)
        self._offsets.add(offset)
        return [index] if not is_new or distance <= FURTHEST_COUNT or lines[index].role == "page_number" else []

    def _is_repeat(self, page: int, region: Region, has_its_number: bool) -> bool:
        text = " ".join(region.text.split())
        # Two invoices may end in the same total, and two forms in the same tick.
        if has_amount(text) or has_tick(text) or BARE_NUMBER.fullmatch(text):
            return False
        is_repeat = (own := _without_page_number(region)) in self._latest.get(_wording(own), ())
        if not has_its_number and (number := NUMBER_AT_AN_END.search(text)):
            offset = int(number[0]) - page
            # A book's left pages begin with their number. A number at the end may be an invoice's, unless it counts on.
            self._offsets |= {offset} if number.start() == 0 and len(number[0]) < 4 else set()
            rest = (text[: number.start()] + text[number.end() :], offset)
            is_repeat |= rest in self._numbered and offset in self._offsets
            self._numbered.add(rest)
        return is_repeat


def _without_page_number(region: Region) -> str:
    return without_named_number(" ".join(region.text.split()))


def _wording(text: str) -> str:
    return re.sub(r"\d+", "0", text)
