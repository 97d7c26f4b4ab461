"""The doubts in one stored result, and the correction that a person's decision makes of each."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ocr_worker.batch.corrections.in_text import LACKING, corrected_page, corrected_reading
from ocr_worker.batch.corrections.in_values import correction_of, record_of_page
from ocr_worker.batch.corrections.log import Anchor, Correction
from ocr_worker.batch.corrections.places import Place, correction_at, place_of
from ocr_worker.batch.saving import extraction_now, reading_as_read
from ocr_worker.batch.store import Entry
from ocr_worker.batch.stored import task_of
from ocr_worker.checks.ink.tokens import printed_words, words_by_line
from ocr_worker.errors import InvalidInput
from ocr_worker.export.rebuild import rebuild_extraction
from ocr_worker.model.boxes import Box, overlap
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves, shown
from ocr_worker.model.results import Record
from ocr_worker.model.warnings import JobWarning
from ocr_worker.tasks.extract.schemas import read_schema
from ocr_worker.wire import Json

# After the amounts, doubts come in this order.
CODES = (
    *("number_doubted", "number_missing", "no_evidence", "check_failed", "ink_without_words", "unread_ink"),
    "number_corrected",
)
_AMOUNT = re.compile(r"\d[.,]\d\d?(?!\d|[.,/]\d)|[$€£¥₹]")
# The values of a rule that are offered: its last ones, which hold the total of a long sum.
_MOST_VALUES = 30
_WORDS_AROUND = 10


class Value(NamedTuple):
    """Something that a doubt is about, and that typing replaces."""

    # In an extraction.
    pointer: str | None
    text: str
    page: int
    box: Box | None


@dataclass(frozen=True)
class Doubt:
    # Within its document. The same in every review of the same reading.
    id: str
    path: Path
    warning: JobWarning
    # One, but for a rule.
    values: tuple[Value, ...]
    # The text on both sides of it.
    line: tuple[str, str] = ("", "")
    # The latest on it, unless it is open.
    decision: Correction | None = None
    # A digest of what the model read. In another reading, the same value at the same index may be another row's.
    reading: str = ""

    @property
    def state(self) -> str:
        """It changes with whatever a person sees of it, and with a new reading. Its parts are joined by dashes."""
        seen = _id(self.warning.message, self.values, self.line, self.decision and self.decision.as_json())
        return f"{self.reading}-{seen}"

    @property
    def rank(self) -> tuple[bool, int]:
        """Lower comes first. A rule comes after the digits, because correcting one of those often settles it."""
        is_amount = self.warning.code not in ("check_failed", "number_corrected") and _AMOUNT.search(
            f"{self.values[0].text} {self.warning.second_reading}"
        )
        return not is_amount, CODES.index(self.warning.code)


def may_have_doubts(result: Json) -> bool:
    return "corrections" in result or any(each["code"] in CODES for each in result.get("warnings", ()))


def doubts_of(path: Path, entry: Entry, result: Json) -> list[Doubt]:
    """Those that are open, and those that a review has settled."""
    if task_of(result) == "parse":
        first = reading_as_read(entry)
        before = [each for page in first.pages for each in _in_page(path, page)]
        reading = _id([region.text for page in first.pages for region in page.regions])
        pages = corrected_reading(first, entry.corrections).pages
        now = [each for page in pages for each in _in_page(path, page)] if entry.corrections else before
    else:
        corrected = extraction_now(entry, as_read := entry.as_read(), result["options"])
        reading = _id(as_read["data"])
        # A settled doubt shows its values as they are now.
        pairs = zip(rebuild_extraction(as_read).records, corrected.records, strict=True)
        before = [each for old, new in pairs for each in _in_record(path, replace(new, warnings=old.warnings))]
        now = [each for record in corrected.records for each in _in_record(path, record)]
    latest = {each.doubt: each for each in entry.corrections if each.doubt}
    doubts = {each.id: replace(each, decision=latest[each.id]) for each in before if each.id in latest}
    for each in now:
        doubts[each.id] = replace(each, decision=latest[each.id]) if _is_accepted(each, latest.get(each.id)) else each
    return [replace(each, reading=reading) for each in doubts.values()]


def _is_accepted(doubt: Doubt, decision: Correction | None) -> bool:
    """A rule that still fails is settled only if a person accepted it with these very values."""
    return decision is not None and doubt.warning.code == "check_failed" and doubt.warning.message in decision.accepts


def _id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def _in_page(path: Path, page: Page) -> Iterator[Doubt]:
    lines = {index: words_by_line(each.text) for index, each in enumerate(page.regions) if each.numbers}
    for each in (warning for warning in page.all_warnings() if warning.code in CODES and warning.box):
        line = (
            _around(lines[each.region], each.word)
            if each.region in lines and each.region is not None and each.word is not None
            else (_beside(page, each.box), "")
        )
        value = Value(None, _text_now(each), page.number, each.box)
        if each.code == "number_corrected" and each.region is not None and each.word is not None:
            count = len(value.text.split())
            line = (line[0], _around(lines.get(each.region, []), each.word + count - 1)[1])
        yield Doubt(_id(each.code, each.page, each.box, each.text), path, each, (value,), line)


def _text_now(warning: JobWarning) -> str:
    return (warning.second_reading if warning.code == "number_corrected" else warning.text) or ""


def _around(lines: list[list[str]], index: int) -> tuple[str, str]:
    for line in lines:
        if index < len(line):
            return " ".join(line[:index][-_WORDS_AROUND:]), " ".join(line[index + 1 :][:_WORDS_AROUND])
        index -= len(line)
    return "", ""


def _in_its_row(data: Json, pointer: str) -> tuple[str, str]:
    """The other values of the same object. `data` is by pointer."""
    parent = pointer.rpartition("/")[0]
    row = [
        each
        for each, value in data.items()
        if each.rpartition("/")[0] == parent and (value is not None or each == pointer)
    ]
    texts, index = [f"{shown(data[each]):.60}" for each in row], row.index(pointer)
    return "".join(f"{each} · " for each in texts[:index][-_WORDS_AROUND:]), "".join(
        f" · {each}" for each in texts[index + 1 :][:_WORDS_AROUND]
    )


def _beside(page: Page, box: Box | None) -> str:
    """The text of a region of one line that stands at the same height."""
    row = (0, box[1], 1000, box[3]) if box else (0, 0, 0, 0)
    texts = (" ".join(printed_words(each.text)) for each in page.regions if overlap(each.box, row))
    return next((each for each in texts if 0 < len(each) < 100), "")


def _in_record(path: Path, record: Record) -> Iterator[Doubt]:
    data, first = dict(leaves(record.data)), record.pages[0] if record.pages else 1
    for each in record.warnings:
        pointers = [pointer for pointer in each.pointers or [each.pointer] if pointer in data][-_MOST_VALUES:]
        values = tuple(
            _value(record, pointer, shown(data[pointer]), each.page or first) for pointer in pointers if pointer
        )
        if each.code == "number_missing":
            values = (Value(None, "", each.page or first, each.box),)
        if each.code in CODES and values:
            # A rule's message has its values, which corrections change.
            about = each.message.partition(" fails: ")[0] if each.pointers else (each.text, each.box)
            values = (values[0]._replace(box=each.box),) if each.box else values
            yield Doubt(
                _id(each.code, first, about, pointers),
                path,
                each,
                values,
                _in_its_row(data, each.pointer) if each.pointer else ("", ""),
            )


def _value(record: Record, pointer: str, text: str, page: int) -> Value:
    place = record.evidence.get(pointer)
    return Value(pointer, text, place["page"], tuple(place["bbox_2d"])) if place else Value(pointer, text, page, None)


def decided(doubt: Doubt, entry: Entry, result: Json, typed: str | None, chosen: int) -> Correction:
    """`typed` is None if the reading is accepted. `chosen` is the index of the value that it replaces."""
    decide = _decided_in_text if task_of(result) == "parse" else _decided_in_values
    return replace(decide(doubt, doubt.values[chosen], entry, result, typed), doubt=doubt.id)


def _decided_in_values(doubt: Doubt, value: Value, entry: Entry, result: Json, typed: str | None) -> Correction:
    record = record_of_page(extraction_now(entry, as_read := entry.as_read(), result["options"]), value.page)
    if typed is not None and not (record and value.pointer):
        raise InvalidInput("this number is in no value. Accept it here, and give it to a value with `ocr-worker fix`.")
    if doubt.warning.code == "check_failed" and typed is None:
        return Correction(value.page, "", "", accepts=doubt.warning.message, anchor=Anchor())
    if not record or not value.pointer:
        return Correction(value.page, "", "", value.box, anchor=Anchor())
    schema = read_schema(result["options"]["schema"])
    return correction_of(rebuild_extraction(as_read), record, value.page, value.pointer, typed, schema)


def _decided_in_text(doubt: Doubt, value: Value, entry: Entry, _: Json, typed: str | None) -> Correction:
    pages = corrected_reading(reading_as_read(entry), entry.corrections).pages
    page, warning = next(each for each in pages if each.number == value.page), doubt.warning
    if warning.code in LACKING:
        return Correction(value.page, "", typed or "", value.box, anchor=Anchor(rotation=page.rotation))
    if doubt.decision:
        place = place_of(page, doubt.decision, entry.corrections)
    elif warning.region is not None and warning.word is not None:
        place = Place(warning.region, range(warning.word, warning.word + len(value.text.split())))
    else:
        place = None
    if not place:
        raise InvalidInput("the words around it have been corrected since. Change it with `ocr-worker fix`.")
    correction = correction_at(page, place, value.text if typed is None else typed)
    if not corrected_page(page, correction):
        raise InvalidInput("that cannot be written there as plain text.")
    return correction
