"""The doubts in one stored result, and the correction that a person's decision makes of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ocr_worker.errors import InvalidInput
from ocr_worker.markup.words import printed_words, words_by_line
from ocr_worker.model.boxes import Box, overlap
from ocr_worker.model.findings import KINDS, Finding
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves, shown
from ocr_worker.model.results import Extraction, Reading, Record
from ocr_worker.model.verdicts import Verdict
from ocr_worker.output.corrections import Anchor, Correction
from ocr_worker.output.reader import extraction_of
from ocr_worker.results.corrections.added_rows import adding, adds_a_row, with_rows_added
from ocr_worker.results.corrections.additions import is_settled_by
from ocr_worker.results.corrections.doubt_ids import id_in_record, id_in_text, offered_pointers, short_digest
from ocr_worker.results.corrections.in_text import corrected_page, corrected_reading
from ocr_worker.results.corrections.in_values import corrected_extraction, correction_of, record_of_page
from ocr_worker.results.corrections.places import Place, correction_at, place_of
from ocr_worker.results.files import reading_as_read
from ocr_worker.results.saving import extraction_now, stored_extraction
from ocr_worker.store.document import StoredDocument
from ocr_worker.wire import Json

_AMOUNT = re.compile(r"\d[.,]\d\d?(?!\d|[.,/]\d)|[$€£¥₹]")
_WORDS_AROUND = 10
_ORDER = {code: index for index, code in enumerate(KINDS)}


class Value(NamedTuple):
    """Something that a doubt is about."""

    # In an extraction.
    pointer: str | None
    text: str
    page: int
    box: Box | None
    # Whether a person can type what is printed there. Otherwise the doubt can only be accepted.
    can_be_typed: bool = False


@dataclass(frozen=True)
class Doubt:
    # Within its document.
    id: str
    finding: Finding
    # One, but for a rule.
    values: tuple[Value, ...]
    # The text on both sides of it.
    line: tuple[str, str] = ("", "")
    # The latest on it, unless it is open.
    decision: Correction | None = None
    # The name of its result's file, its task, and that result's verdict with the decisions so far.
    result_name: str = ""
    task: str = ""
    verdict: Verdict = "review"
    # A digest of what the model read. In another reading, the same value at the same index may be another row's.
    reading: str = ""

    @property
    def state(self) -> str:
        """It changes with whatever a person sees of it, and with a new reading. Its parts are joined by dashes."""
        return f"{self.reading}-{short_digest(self.finding.message, self.values, self.line, self.decision)}"

    @property
    def is_mended(self) -> bool:
        """It is no doubt, but the text was changed, and a person may want to see that."""
        return self.finding.kind.severity == "note"

    @property
    def asks(self) -> Literal["row", "rule", "field", "print", "value", "nothing"]:
        """What a person can give: a row, one of a rule's values, a field for some print, that print, or its value."""
        if self.finding.missing_at:
            return "row"
        if not self.values[0].can_be_typed:
            return "nothing"
        if self.finding.kind.lacks_text:
            return "field" if self.task == "extract" else "print"
        return "rule" if self.finding.rule else "value"

    @property
    def rank(self) -> tuple[bool, int]:
        """Lower comes first. A rule comes after the digits, because correcting one of those often settles it."""
        is_amount = _AMOUNT.search(f"{self.values[0].text} {self.finding.second_reading}")
        return not is_amount or bool(self.finding.rule) or self.is_mended, _ORDER.get(self.finding.code, 0)


def is_asked(finding: Finding) -> bool:
    return finding.kind.severity == "doubt" or (finding.word is not None and bool(finding.second_reading))


def doubts_of(document: StoredDocument) -> list[Doubt]:
    """Those that are open, and those that a review has settled."""
    assert document.stored
    if document.task == "parse":
        first = reading_as_read(document)
        corrected = corrected_reading(first, document.corrections)
        # Only writing the outputs finds these, and no correction changes them.
        of_outputs = [
            replace(each, settled=False)
            for each in document.stored.result.findings()
            if each.kind.scope == "outputs" and each.page
        ]
        now = list(_in_reading(corrected, findings := corrected.findings(of_outputs)))
        before = list(_in_reading(first, first.findings())) if document.corrections else []
        reading, verdict = [region.text for page in first.pages for region in page.regions], corrected.verdict(findings)
    else:
        as_read, spec = stored_extraction(document)
        now = list(_in_extraction(extraction := extraction_now(document, as_read, spec)))
        # A settled doubt shows its values as they are now.
        rows, before = list(filter(adds_a_row, document.corrections)), []
        for added in [[], *[rows] * bool(rows)] if document.corrections else ():
            originals = corrected_extraction(extraction_of(as_read), added, spec).records
            pairs = zip(originals, extraction.records, strict=True)
            before += [each for old, new in pairs for each in _in_record(new, map(_as_settled, old.warnings))]
        reading, verdict = as_read.data, extraction.verdict
    latest = {each.doubt: each for each in document.corrections if each.doubt}
    doubts = {each.id: replace(each, decision=latest[each.id]) for each in before if each.id in latest}
    accepting = {each.accepts: each for each in document.corrections if each.accepts}
    doubts |= {each.id: replace(each, decision=accepting.get(each.finding.key)) for each in now}
    name, digest = document.result_name, short_digest(reading)
    return [
        replace(each, result_name=name, task=document.task, verdict=verdict, reading=digest) for each in doubts.values()
    ]


def _as_settled(finding: Finding) -> Finding:
    """A rule's message has the values that it had."""
    return replace(finding, message="The rule holds with these values.") if finding.rule else finding


def _in_reading(reading: Reading, findings: Iterable[Finding]) -> Iterator[Doubt]:
    pages = {page.number: page for page in reading.pages}
    for each in _without_inner_numbers(list(filter(is_asked, findings))):
        page = pages.get(each.page or min(pages, default=1), Page(1))
        region = None if each.region is None else page.regions[each.region]
        text = (each.text if each.kind.severity == "doubt" else each.second_reading) or ""
        line = _beside(page, each.box), ""
        if region and each.word is not None:
            lines, last = words_by_line(region.text), each.word + len(printed_words(text)) - 1
            line = _around(lines, each.word)[0], _around(lines, last)[1]
        can_be_typed = each.word is not None or (each.kind.lacks_text and bool(each.box))
        value = Value(None, text, page.number, each.box or (region.box if region else None), can_be_typed)
        yield Doubt(id_in_text(each), each, (value,), line)


def _without_inner_numbers(findings: Sequence[Finding]) -> list[Finding]:
    """A decision on a block of lost print settles the numbers in it."""
    blocks = defaultdict[int | None, list[Box]](list)
    for each in findings:
        blocks[each.page] += [each.box] if each.kind.lacks_text and each.code != "number_missing" and each.box else []
    return [
        each
        for each in findings
        if each.code != "number_missing" or not any(is_settled_by(each, box) for box in blocks[each.page])
    ]


def _around(lines: list[list[str]], index: int) -> tuple[str, str]:
    for line in lines:
        if index < len(line):
            return " ".join(line[:index][-_WORDS_AROUND:]), " ".join(line[index + 1 :][:_WORDS_AROUND])
        index -= len(line)
    return "", ""


def _beside(page: Page, box: Box | None) -> str:
    """The text of a region of one line that stands at the same height."""
    row = (0, box[1], 1000, box[3]) if box else (0, 0, 0, 0)
    texts = (" ".join(printed_words(each.text)) for each in page.regions if overlap(each.box, row))
    return next((each for each in texts if 0 < len(each) < 100), "")


def _in_extraction(extraction: Extraction) -> Iterator[Doubt]:
    for record in extraction.records:
        yield from _in_record(record, record.warnings)
    yield from _in_record(extraction.records[0], extraction.summary.warnings)


def _in_record(record: Record, findings: Iterable[Finding]) -> Iterator[Doubt]:
    data = dict(leaves(record.data))
    for each in (finding for finding in findings if finding.kind.severity == "doubt"):
        page, pointers = each.page or next(iter(record.pages), 1), offered_pointers(record, each)
        values = tuple(_value(record, pointer, _text(data[pointer]), page) for pointer in pointers)
        if each.kind.lacks_text and each.box:
            values = tuple(Value(at, _text(data[at]), page, each.box, True) for at in _fields_for(each, record, data))
        elif each.box and values:
            values = (values[0]._replace(page=page, box=each.box),)
        values = values or (Value(None, each.text or "", page, each.box),)
        line = _in_its_row(data, each.pointer) if each.pointer in data and each.pointer else ("", "")
        yield Doubt(id_in_record(record, each), each, values, line)


def _text(value: Any) -> str:
    return "" if value is None else shown(value)


def _fields_for(finding: Finding, record: Record, data: Json) -> list[str]:
    """That lost print may be for: those of the items in its row, and those outside the lists. Empty ones come first."""
    assert finding.box
    row = (0, finding.box[1], 1000, finding.box[3])
    places = ((at, each) for at, each in record.evidence.items() if each and each["page"] == finding.page)
    beside = {at.rpartition("/")[0] for at, each in places if overlap(row, each["bbox_2d"])}
    in_lists = {at for at in data if any(map(str.isdecimal, at.split("/")))}
    fields = (at for at in data if at not in in_lists or at.rpartition("/")[0] in beside)
    return sorted(
        (at for at in fields if not isinstance(data[at], bool)),
        key=lambda at: (data[at] is not None, at not in in_lists),
    )


def _value(record: Record, pointer: str, text: str, page: int) -> Value:
    place = record.evidence.get(pointer)
    return Value(pointer, text, place["page"] if place else page, tuple(place["bbox_2d"]) if place else None, True)


def _in_its_row(data: Json, pointer: str) -> tuple[str, str]:
    """The other values of the same object. `data` is by pointer."""
    parent = pointer.rpartition("/")[0]
    row = [
        each
        for each, value in data.items()
        if each.rpartition("/")[0] == parent
        and (each == pointer or (not isinstance(value, bool | None) and value != ""))
    ]
    texts, index = [f"{_text(data[each]):.60}" for each in row], row.index(pointer)
    before, after = texts[:index][-_WORDS_AROUND:], texts[index + 1 :][:_WORDS_AROUND]
    return "".join(f"{each} · " for each in before), "".join(f" · {each}" for each in after)


def decided(doubt: Doubt, document: StoredDocument, typed: str | None, chosen: int) -> Correction:
    """`typed` is None if the reading is accepted. `chosen` is the index of the value that it replaces."""
    if typed is not None and doubt.asks == "row":
        return replace(adding(doubt.finding), doubt=doubt.id)
    if typed is not None and doubt.asks == "nothing":
        raise InvalidInput("this doubt is about no single word or value. Accept it here, and use `ocr-worker fix`.")
    if typed is None and doubt.asks not in ("value", "print"):
        correction = Correction(doubt.values[chosen].page, "", "", accepts=doubt.finding.key, anchor=Anchor())
    else:
        decide = _decided_in_text if document.task == "parse" else _decided_in_values
        correction = decide(doubt, doubt.values[chosen], document, typed)
    return replace(correction, doubt=doubt.id)


def _decided_in_values(doubt: Doubt, value: Value, document: StoredDocument, typed: str | None) -> Correction:
    as_read, spec = stored_extraction(document)
    record = record_of_page(extraction_now(document, as_read, spec), value.page)
    assert record and value.pointer
    with_its_rows = with_rows_added(extraction_of(as_read), document.corrections)[0]
    correction = correction_of(with_its_rows, record, value.page, value.pointer, typed, spec)
    if doubt.asks == "field":
        return replace(correction, page=value.page, box=value.box, accepts=doubt.finding.key)
    return correction


def _decided_in_text(doubt: Doubt, value: Value, document: StoredDocument, typed: str | None) -> Correction:
    pages = corrected_reading(reading_as_read(document), document.corrections).pages
    page, finding = next(each for each in pages if each.number == value.page), doubt.finding
    if finding.region is None or finding.word is None:
        return Correction(value.page, "", typed or "", value.box, anchor=Anchor(rotation=page.rotation))
    place: Place | None = Place(finding.region, range(finding.word, finding.word + len(printed_words(value.text))))
    if not (place := place_of(page, doubt.decision, document.corrections) if doubt.decision else place):
        raise InvalidInput("the words around it have been corrected since. Change it with `ocr-worker fix`.")
    correction = correction_at(page, place, value.text if typed is None else typed)
    if not corrected_page(page, correction):
        raise InvalidInput("that cannot be written there as plain text.")
    return correction
