"""The corrections that earlier releases stored, with what they lack taken from the result that last showed them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ocr_worker.batch.corrections.in_text import corrected_page
from ocr_worker.batch.corrections.in_values import record_of_page, rows_of
from ocr_worker.batch.corrections.log import Anchor, Correction
from ocr_worker.batch.corrections.places import correction_at, whole_places
from ocr_worker.export.rebuild import rebuild, rebuild_extraction
from ocr_worker.model.boxes import are_near
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves, with_value
from ocr_worker.wire import Json

# It fits no place in any reading, so the user is told each time.
_NOWHERE = Anchor(count=0)


def upgraded(
    corrections: Sequence[Correction], result: Json, as_read: Callable[[], Json], written_at: float = 0
) -> list[Correction]:
    """`written_at` is the time of their file, which is all that is known of when they were made."""
    if all(each.anchor for each in corrections):
        return list(corrections)
    try:
        failed = "\n".join(each["message"] for each in result["warnings"] if each["code"] == "check_failed")
        completed = [
            replace(each, decided_at=written_at, accepts=failed if each.pointer is None else "")
            if each.doubt and not each.anchor
            else each
            for each in corrections
        ]
        return list((_in_text if "layout_json" in result else _in_values)(completed, as_read()))
    except (LookupError, TypeError, ValueError, AttributeError):
        # The result is damaged, and will be read again.
        return [replace(each, anchor=each.anchor or _NOWHERE) for each in corrections]


def _in_text(corrections: Sequence[Correction], result: Json) -> Iterator[Correction]:
    pages = {page.number: page for page in rebuild(result).pages}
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


def _in_values(corrections: Sequence[Correction], result: Json) -> Iterator[Correction]:
    extraction = rebuild_extraction(result)
    data = {record.pages: record.data for record in extraction.records}
    for each in corrections:
        anchor, record = each.anchor or _NOWHERE, record_of_page(extraction, each.page)
        if record and each.pointer in (values := dict(leaves(data[record.pages]))) and not each.anchor:
            own = rows_of(extraction, record).anchor_of(each.pointer)
            # In a list, another value at that index is another row's.
            if values[each.pointer] in (each.old, each.new) or own.column == each.pointer:
                anchor, data[record.pages] = own, with_value(data[record.pages], each.pointer, each.new)
        yield replace(each, anchor=anchor)
