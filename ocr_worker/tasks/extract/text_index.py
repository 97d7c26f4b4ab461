"""Parsed text, prepared so that a value is found at once however it is spelled."""

import datetime
import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from ocr_worker.tasks.extract.dates import find_dates, find_dates_without_a_year
from ocr_worker.tasks.extract.numbers import find_numbers

# The codes that each sign can stand for.
_CURRENCIES = {
    "$": ("usd", "cad", "aud", "nzd", "sgd", "hkd", "mxn"),
    "€": ("eur",),
    "£": ("gbp",),
    "¥": ("jpy", "cny"),
    "円": ("jpy",),
    "₹": ("inr",),
    "₩": ("krw",),
    "₽": ("rub",),
}
_AMOUNT = re.compile(r"[-+(]?(?:[$€£¥] ?|[a-z]{3} )?-?[.,]?\d[\d.,' ]*(?:[$€£¥%]| [a-z]{3})?\)?")
# A leading zero, or digits in groups other than thousands, make it a code, whose every digit counts.
_NOT_AN_AMOUNT = re.compile(r"(?<![\d.,])0\d| \d{1,2}\b| \d{4}")
_SAME_SIGNS = str.maketrans(dict.fromkeys("−–—‐‑‒", "-") | dict.fromkeys("’‘ʼ´٬", "'") | {"٫": "."})
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff"
# Scripts without spaces match by the character.
_TOKEN = re.compile(rf"\d+(?:[.,']\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_CELL_TAG = re.compile(r"</?(?:t[a-z]+|br)\b[^>]*>")
# An account number may be printed in groups and extracted in one piece, or the other way round.
_SHORTEST_CODE = 8
_CODE = re.compile(r"[a-z]*\d[a-z\d]*")
_CODE_START = re.compile(rf"(?<![a-z\d])(?<!\d[ .,'])(?<!-)(?=((?:[a-z\d] ?){{{_SHORTEST_CODE}}}))")
_CODE_GOES_ON = re.compile(r"[a-z\d]|[ .,']\d")


class Hit(NamedTuple):
    # Which of the texts, and where in it.
    text: int
    start: int
    end: int


def normalised(content: str) -> str:
    plain = html.unescape(_CELL_TAG.sub(" | ", content) if "<" in content else content)
    if not plain.isascii():
        # Normalising would make 10² into 102, and a space that only groups digits into one that parts numbers.
        plain = re.sub(r"(?<=\d)(?=[²³¹⁰-₉¼-¾⅐-⅞])", "|", plain.translate(_SAME_SIGNS))
        plain = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))", "'", plain))
    return " ".join(plain.casefold().split())


class TextIndex:
    """Each of its tables is built when it is first needed. Hits come in the order of the texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        """`texts` have been `normalised`."""
        self._texts = texts

    def find(self, value: str | int | float) -> Sequence[Hit]:
        if not isinstance(value, str):
            return self._numbers.get(Decimal(str(value)), ())
        wanted = normalised(value)
        dates = list(find_dates(wanted))
        if sum(end - start for start, end in {each.span for each in dates}) >= len(wanted) / 2 and (
            hits := self._any_of(self._dates, {each.date for each in dates})
        ):
            return hits
        if hits := list(self._as_code(wanted.replace(" ", ""))):
            return hits
        if _AMOUNT.fullmatch(wanted) and not _NOT_AN_AMOUNT.search(wanted):
            unsplit = _without(re.sub(r"(?<=\d) (?=\d)", "", wanted), [each.span for each in dates])
            if numbers := {number for _, number in find_numbers(unsplit)}:
                return self._any_of(self._numbers, numbers)
        return self._as_tokens(_TOKEN.findall(wanted)) or self._as_currency(wanted)

    def _as_currency(self, wanted: str) -> list[Hit]:
        """A sign bears out its code, unless the texts name another code that has the same sign."""
        signs = [
            re.escape(sign)
            for sign, codes in _CURRENCIES.items()
            if wanted == sign or (wanted in codes and not any(self._as_tokens([each]) for each in codes))
        ]
        # With a digit beside it, so that the hit has a word.
        pattern = "|".join(rf"\d ?{sign}(?! ?\d)|{sign}(?: ?\d)?" for sign in signs)
        texts = enumerate(self._texts if signs else ())
        return [Hit(number, *each.span()) for number, text in texts for each in re.finditer(pattern, text)]

    @staticmethod
    def _any_of(table: dict[Hashable, list[Hit]], keys: set[Any]) -> list[Hit]:
        return (
            table.get(keys.pop(), []) if len(keys) == 1 else sorted({hit for key in keys for hit in table.get(key, ())})
        )

    def _as_code(self, code: str) -> Iterator[Hit]:
        if len(code) < _SHORTEST_CODE or not _CODE.fullmatch(code):
            return
        for number, start in self._code_starts.get(code[:_SHORTEST_CODE], ()):
            text, end = self._texts[number], start
            for character in code:
                end += text.startswith(" ", end)
                if not text.startswith(character, end):
                    break
                end += 1
            else:
                if not _CODE_GOES_ON.match(text, end):
                    yield Hit(number, start, end)

    def _as_tokens(self, wanted: list[str]) -> list[Hit]:
        if not wanted:
            return []
        tokens, spans, places = self._tokens
        rarest = min(range(len(wanted)), key=lambda index: len(places.get(wanted[index], ())))
        starts = (place - rarest for place in places.get(wanted[rarest], ()))
        return [
            spans[start]._replace(end=spans[start + len(wanted) - 1].end)
            for start in starts
            if start >= 0 and tokens[start : start + len(wanted)] == wanted
        ]

    @cached_property
    def _tokens(self) -> tuple[list[str], list[Hit], dict[str, list[int]]]:
        """All tokens, where each stands, and each one's indexes. An empty token parts two texts."""
        tokens: list[str] = []
        spans, places = [], defaultdict(list)
        for number, text in enumerate(self._texts):
            for match in _TOKEN.finditer(text):
                places[match[0]].append(len(tokens))
                tokens.append(match[0])
                spans.append(Hit(number, *match.span()))
            tokens.append("")
            spans.append(Hit(number, 0, 0))
        return tokens, spans, places

    @cached_property
    def _whole_dates(self) -> list[tuple[Hit, datetime.date, str]]:
        found = ((number, each) for number, text in enumerate(self._texts) for each in find_dates(text))
        return sorted((Hit(number, *each.span), each.date, each.order) for number, each in found)

    @cached_property
    def dates(self) -> list[tuple[Hit, datetime.date, str]]:
        """Each reading of each date, with the order of day and month that it assumes, if any."""
        near, found = {date for _, date, _ in self._whole_dates}, list(self._whole_dates)
        for number, text in enumerate(self._without_dates):
            found += [(Hit(number, *each.span), *each[1:]) for each in find_dates_without_a_year(text, near)]
        return sorted(found)

    @cached_property
    def date_hits(self) -> list[Hit]:
        return sorted({hit for hit, _, _ in self.dates})

    @cached_property
    def _dates(self) -> dict[Hashable, list[Hit]]:
        dates: dict[Hashable, list[Hit]] = defaultdict(list)
        for hit, date, _ in self.dates:
            dates[date].append(hit)
        return dates

    @cached_property
    def _without_dates(self) -> list[str]:
        """The 12 of a date is no quantity."""
        spans = defaultdict(list)
        for hit, _, _ in self._whole_dates:
            spans[hit.text].append((hit.start, hit.end))
        return [_without(text, spans[number]) for number, text in enumerate(self._texts)]

    @cached_property
    def _numbers(self) -> dict[Hashable, list[Hit]]:
        numbers: dict[Hashable, list[Hit]] = defaultdict(list)
        for number, text in enumerate(self._without_dates):
            for span, value in find_numbers(text):
                numbers[value].append(Hit(number, *span))
        return numbers

    @cached_property
    def _code_starts(self) -> dict[str, list[tuple[int, int]]]:
        starts = defaultdict(list)
        for number, text in enumerate(self._texts):
            for match in _CODE_START.finditer(text):
                starts[match[1].replace(" ", "")].append((number, match.start()))
        return starts


def _without(text: str, spans: Sequence[tuple[int, int]]) -> str:
    if not spans:
        return text
    characters = list(text)
    for start, end in spans:
        characters[start:end] = "|" * len(characters[start:end])
    return "".join(characters)
