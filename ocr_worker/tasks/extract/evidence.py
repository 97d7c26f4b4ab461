"""Where an extracted value stands in the parsed text, however a number or a date is spelled there."""

import contextlib
import datetime
import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from dateutil import parser as dates

from ocr_worker.export.wire import Json
from ocr_worker.model.page import Page

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DATE = re.compile(
    rf"(?<![\d.])(?:\d{{4}}[-/.年]\d{{1,2}}[-/.月]\d{{1,2}}日?|\d{{1,2}}[-/.]\d{{1,2}}[-/.](?:\d{{4}}|\d\d)"
    rf"|{_MONTH} {_DAY},? \d{{4}}|{_DAY}[ -](?:of )?{_MONTH},?[ -]\d{{4}})(?!\d)"
)
_NUMBER = re.compile(r"\d+(?:[.,']\d+)*")
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_AMOUNT = re.compile(r"[-+(]?(?:[$€£¥] ?|[a-z]{3} )?-?\d[\d.,' ]*(?:[$€£¥%]| [a-z]{3})?\)?")
# The months of the languages whose invoices come most often, where English would not read them.
_FOREIGN_MONTHS = {
    "jan": "januar|janvier|enero|gennaio",
    "feb": "februar|février|febrero|febbraio",
    "mar": "märz|mars|marzo",
    "apr": "avril|abril|aprile",
    "may": "mai|mayo|maggio",
    "jun": "juni|juin|junio|giugno",
    "jul": "juli|juillet|julio|luglio",
    "aug": "août|agosto",
    "sep": "septembre|septiembre|settembre",
    "oct": "oktober|octobre|octubre|ottobre",
    "nov": "novembre|noviembre",
    "dec": "dezember|décembre|diciembre|dicembre",
}


@dataclass(frozen=True)
class _Text:
    text: str

    @staticmethod
    def of(content: str) -> "_Text":
        plain = html.unescape(re.sub(r"</?(?:t[a-z]+|br)\b[^>]*>", " | ", content))
        return _Text(" ".join(unicodedata.normalize("NFKC", plain).casefold().replace("−", "-").split()))

    @cached_property
    def words(self) -> str:
        # Scripts without spaces match by the character.
        found = re.findall(
            r"\d+(?:[.,]\d+)*|[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+", self.text
        )
        return f" {' '.join(found)} "

    @cached_property
    def days(self) -> set[datetime.date]:
        days, text = set(), self.text
        for month, names in _FOREIGN_MONTHS.items():
            text = re.sub(rf"\b(?:de )?(?:{names})\b(?: de\b)?", month, text)
        for spelled in _DATE.findall(text):
            year_first = spelled[:4].isdecimal()
            for day_first in (False,) if year_first else (False, True):
                with contextlib.suppress(ValueError, OverflowError):
                    days.add(dates.parse(re.sub("[年月]", "-", spelled).rstrip("日"), dayfirst=day_first).date())
        return days

    @cached_property
    def numbers(self) -> set[Decimal]:
        # The 12 of a date is no quantity.
        numbers, text = set(), _DATE.sub(" | ", self.text)
        for match in (*_NUMBER.finditer(text), *_SPACED_THOUSANDS.finditer(text)):
            before, after = (text[max(0, match.start() - 4) : match.start()], text[match.end() : match.end() + 2])
            minus = re.search(r"(?<!\w)-[$€£¥]? ?$", before) and not before.endswith("- ")
            # Accounts write a minus as brackets or after the number, but so do prose and lists.
            maybe_minus = re.fullmatch(r"-\W?", after) or (after.startswith(")") and re.search(r"\([$€£¥]?$", before))
            for value in _readings(match[0]):
                numbers |= {-value} if minus else {value, -value} if maybe_minus else {value}
        return numbers


def find_evidence(data: Any, pages: Sequence[Page], hints: dict[str, int]) -> dict[str, Json | None]:
    """Each value's JSON pointer to its place. `hints` names the page that each value was extracted from."""
    places = [
        (page.number, list(region.box), _Text.of(region.text))
        for page in pages
        for region in page.regions
        if region.text
    ]
    by_page: dict[int | None, list[tuple[int, Any, _Text]]] = {}
    for place in places:
        by_page.setdefault(place[0], []).append(place)
    evidence: dict[str, Json | None] = {}
    for pointer, value in leaves(data):
        evidence[pointer] = None
        if value is not None and not isinstance(value, bool):
            wanted = _Text.of(f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value))
            number = None if isinstance(value, str) else Decimal(str(value))
            candidates = [*by_page.get(hints.get(pointer), ()), *places]
            hits = (
                {"page": page, "bbox_2d": box} for page, box, text in candidates if _stands_in(wanted, number, text)
            )
            evidence[pointer] = next(hits, None)
    return evidence


def unsupported_values(data: Any, evidence: Json) -> list[str]:
    """The pointers of the values that were looked for and not found. Null, "" and booleans are never printed."""
    printed = (pointer for pointer, value in leaves(data) if value not in (None, "") and not isinstance(value, bool))
    return [pointer for pointer in printed if pointer in evidence and evidence[pointer] is None]


def leaves(data: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, child_pointer(pointer, key))
    else:
        yield pointer, data


def child_pointer(pointer: str, key: str | int) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def _stands_in(wanted: _Text, number: Decimal | None, text: _Text) -> bool:
    if number is not None:
        return number in text.numbers
    if len(wanted.text) < 32 and wanted.days & text.days and len(_DATE.sub("", wanted.text)) < len(wanted.text) / 2:
        return True
    # A leading zero makes it a code, whose every digit counts.
    if _AMOUNT.fullmatch(wanted.text) and not re.search(r"(?<![\d.,])0\d| \d{1,2}\b| \d{4}", wanted.text):
        unsplit = _Text(re.sub(r"(?<=\d) (?=\d)", "", wanted.text))
        if unsplit.numbers:
            return bool(unsplit.numbers & text.numbers)
    return bool(wanted.words.strip()) and wanted.words in text.words


def _readings(spelled: str) -> Iterator[Decimal]:
    """1.250 is one and a quarter or twelve hundred and fifty, depending on the country."""
    for point, group in (".,", ",."):
        whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}}|\d+)"
        if len(spelled) < 40 and re.fullmatch(rf"{whole}(?:[{point}]\d+)?", spelled):
            yield Decimal(re.sub(rf"[{group}' ]", "", spelled).replace(point, "."))
