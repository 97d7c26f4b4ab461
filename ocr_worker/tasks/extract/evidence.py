"""Where an extracted value stands in the parsed text, however a number or a date is spelled there."""

import datetime
import html
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from ocr_worker.export.wire import Json
from ocr_worker.model.page import Page
from ocr_worker.tasks.extract.dates import find_dates
from ocr_worker.tasks.extract.numbers import find_numbers

_AMOUNT = re.compile(r"[-+(]?(?:[$€£¥] ?|[a-z]{3} )?-?[.,]?\d[\d.,' ]*(?:[$€£¥%]| [a-z]{3})?\)?")
_SAME_SIGNS = str.maketrans(dict.fromkeys("−–—‐‑‒", "-") | dict.fromkeys("’‘ʼ´٬", "'") | {"٫": "."})
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
# An account number may be printed in groups and extracted in one piece, or the other way round.
_SHORTEST_CODE = 8


@dataclass(frozen=True)
class _Text:
    text: str

    @staticmethod
    def of(content: str) -> "_Text":
        plain = html.unescape(re.sub(r"</?(?:t[a-z]+|br)\b[^>]*>", " | ", content)).translate(_SAME_SIGNS)
        # Normalising would make 10² into 102, and a space that only groups digits into one that parts numbers.
        plain = re.sub(
            r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))", "'", re.sub(r"(?<=\d)(?=[²³¹⁰-₉¼-¾⅐-⅞])", "|", plain)
        )
        return _Text(" ".join(unicodedata.normalize("NFKC", plain).casefold().split()))

    @cached_property
    def words(self) -> str:
        # Scripts without spaces match by the character.
        found = re.findall(rf"\d+(?:[.,']\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+", self.text)
        return f" {' '.join(found)} "

    @cached_property
    def dates(self) -> list[tuple[tuple[int, int], datetime.date]]:
        return list(find_dates(self.text))

    @cached_property
    def without_dates(self) -> str:
        text = self.text
        for start, end in {span for span, _ in self.dates}:
            text = text[:start] + "|" * (end - start) + text[end:]
        return text

    @cached_property
    def numbers(self) -> set[Decimal]:
        # The 12 of a date is no quantity.
        return find_numbers(self.without_dates)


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
    is_date = wanted.dates and wanted.without_dates.count("|") >= len(wanted.text) / 2
    if is_date and {date for _, date in wanted.dates} & {date for _, date in text.dates}:
        return True
    if _is_grouped_code(wanted, text):
        return True
    # A leading zero makes it a code, whose every digit counts.
    if _AMOUNT.fullmatch(wanted.text) and not re.search(r"(?<![\d.,])0\d| \d{1,2}\b| \d{4}", wanted.text):
        unsplit = _Text(re.sub(r"(?<=\d) (?=\d)", "", wanted.text))
        if unsplit.numbers:
            return bool(unsplit.numbers & text.numbers)
    return bool(wanted.words.strip()) and wanted.words in text.words


def _is_grouped_code(wanted: _Text, text: _Text) -> bool:
    code = wanted.text.replace(" ", "")
    if (
        len(code) < _SHORTEST_CODE
        or not re.fullmatch(r"[a-z]*\d[a-z\d]*", code)
        or code not in text.text.replace(" ", "")
    ):
        return False
    return bool(re.search(rf"(?<![a-z\d])(?<!\d[ .,'])(?<!-){' ?'.join(code)}(?![a-z\d]|[ .,']\d)", text.text))
