"""The corrections of format 1, with what they lack taken from the result that last showed them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jsonpointer import set_pointer

from ocr_worker.model.boxes import are_near
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves
from ocr_worker.model.results import Extraction
from ocr_worker.output.corrections import Anchor, Correction
from ocr_worker.output.reader import extraction_of, reading_of
from ocr_worker.output.schema import ExtractResult, ParseResult, Result
from ocr_worker.results.corrections.doubt_ids import id_in_record
from ocr_worker.results.corrections.in_text import corrected_page
from ocr_worker.results.corrections.in_values import record_of_page, rows_of
from ocr_worker.results.corrections.places import correction_at, whole_places

# It fits no place in any reading, so the user is told each time.
_NOWHERE = Anchor(count=0)


def with_anchors(
    corrections: Sequence[Correction], shown: Result, as_read: Result, written_at: float
) -> list[Correction]:
    """`written_at` is the time of their file, which is all that is known of when they were made."""
    timed = [replace(each, decided_at=written_at) if each.doubt and not each.anchor else each for each in corrections]
    if isinstance(as_read, ParseResult):
        return list(_in_text(timed, as_read))
    assert isinstance(shown, ExtractResult)
    extraction = extraction_of(as_read)
    # A decision on no value accepted a rule as it then stood, or a number that no value has.
    keys = dict(_keys_by_doubt(extraction)) | dict(_keys_by_doubt(extraction_of(shown)))
    return [
        replace(each, accepts=keys.get(each.doubt, "")) if each.pointer is None and not each.accepts else each
        for each in _in_values(timed, extraction)
    ]


def _keys_by_doubt(extraction: Extraction) -> Iterator[tuple[str, str]]:
    """A failed rule's warning did not name its rule then."""
    for record in extraction.records:
        for finding in record.warnings:
            for rule in [each.rule for each in record.checks] if finding.pointers else [None]:
                yield id_in_record(record, replace(finding, rule=rule)), finding.key


def _in_text(corrections: Sequence[Correction], result: ParseResult) -> Iterator[Correction]:
    pages = {page.number: page for page in reading_of(result).pages}
    for each in corrections:
        if page := pages.get(each.page):
            each = replace(each, anchor=each.anchor or _anchor_on(page, each))
            pages[each.page] = corrected_page(page, each) or page
        yield replace(each, anchor=each.anchor or _NOWHERE)


def _anchor_on(page: Page, stored: Correction) -> Anchor:
    """That of the place whose words on both sides are the stored ones, or else those on one side."""
    if not stored.old:
        return Anchor(rotation=page.rotation)
    ranked = []
    for place in whole_places(page, stored.old, stored.new):
        here = correction_at(page, place, stored.new, stored.old)
        sides = [own for own, other in ((here.before, stored.before), (here.after, stored.after)) if own == other]
        if (len(sides) == 2 or any(sides)) and (not (here.box and stored.box) or are_near(here.box, stored.box)):
            ranked.append(((len(sides), here.box == stored.box, here.occurrence == stored.occurrence), here.anchor))
    best = [anchor for rank, anchor in ranked if rank == max(each[0] for each in ranked)]
    return (best[0] if len(best) == 1 else None) or _NOWHERE


def _in_values(corrections: Sequence[Correction], extraction: Extraction) -> Iterator[Correction]:
    data = {record.pages: record.data for record in extraction.records}
    for each in corrections:
        anchor, record = each.anchor or _NOWHERE, record_of_page(extraction, each.page)
        if record and each.pointer in (values := dict(leaves(data[record.pages]))) and not each.anchor:
            own = rows_of(extraction, record).anchor_of(each.pointer)
            # In a list, another value at that index is another row's.
            if values[each.pointer] in (each.old, each.new) or own.column == each.pointer:
                anchor, data[record.pages] = own, set_pointer(data[record.pages], each.pointer, each.new, inplace=False)
        yield replace(each, anchor=anchor)
