"""Finding values in an extraction, and applying corrections to them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import jsonpointer

from ocr_worker.errors import InvalidInput
from ocr_worker.model.findings import with_settled
from ocr_worker.model.pointers import leaves, shown
from ocr_worker.model.results import Extraction, Record
from ocr_worker.output.corrections import Correction, accepted_keys
from ocr_worker.results.corrections.added_rows import adds_a_row, with_rows_added
from ocr_worker.results.corrections.rows import Rows, spellings_of
from ocr_worker.tasks.extract.date_order import with_date_order
from ocr_worker.tasks.extract.dates import find_dates
from ocr_worker.tasks.extract.numbers import amount_of
from ocr_worker.tasks.extract.spec import ExtractSpec
from ocr_worker.tasks.extract.text_index import normalised


def record_of_page(extraction: Extraction, page: int) -> Record | None:
    is_whole = extraction.separators is None
    return next((each for each in extraction.records if is_whole or page in each.pages), None)


def find_values(record: Record, page: int, wanted: str) -> list[str]:
    """The pointers of the values that are spelled so, and that stand on that page or nowhere."""
    return [
        pointer
        for pointer, value in leaves(record.data)
        if (record.evidence.get(pointer) or {"page": page})["page"] == page and is_spelled(value, wanted)
    ]


def is_spelled(value: Any, typed: str) -> bool:
    amounts = (amount_of(normalised(typed), decimal_comma=each) for each in (False, True))
    return shown(value).split() == typed.split() or (_is_number(value) and Decimal(str(value)) in amounts)


def rows_of(as_read: Extraction, record: Record) -> Rows:
    """`record` is one of its own, with or without corrections."""
    (own,) = (each for each in as_read.records if each.pages == record.pages)
    return Rows(own, {page.number: page.rotation for page in as_read.pages})


def correction_of(
    as_read: Extraction, record: Record, page: int, pointer: str, typed: str | None, spec: ExtractSpec
) -> Correction:
    """`as_read` has the rows that were added, and `record` all the corrections so far.

    `typed` becomes a value of the field's type, and None keeps the value.
    """
    old, place = dict(leaves(record.data))[pointer], record.evidence.get(pointer)
    new = old if typed is None else _as_value(typed.strip(), old, _types(spec, pointer), pointer)
    box, anchor = tuple(place["bbox_2d"]) if place else None, rows_of(as_read, record).anchor_of(pointer)
    return Correction(place["page"] if place else page, old, new, box, pointer=pointer, anchor=anchor)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _types(spec: ExtractSpec, pointer: str) -> set[str]:
    """Those that the schema names for the value, and "date" for one."""
    facts = spec.facts.get(pointer) or spec.facts.get(re.sub(r"/\d+(?=/|$)", "/*", pointer))
    return {*facts.types, facts.format} if facts else set()


def _as_value(typed: str, old: Any, types: set[str], pointer: str) -> Any:
    if typed == "null" or (not typed and not isinstance(old, str)):
        return None
    if isinstance(old, bool) or (old is None and "boolean" in types):
        if typed.lower() not in ("true", "false"):
            raise InvalidInput(f"{pointer} is true or false.")
        return typed.lower() == "true"
    if "date" in types:
        dates = {each.date.isoformat() for each in find_dates(normalised(typed))}
        if len(dates) != 1:
            raise InvalidInput(f"{pointer} is a date, and {typed[:40]!r} is not clearly one. Write it as 2026-11-03.")
        return dates.pop()
    if not _is_number(old) and not (old is None and types & {"number", "integer"}):
        return typed
    amounts = {amount_of(normalised(typed), decimal_comma=each) for each in (False, True)}
    # A plain decimal is as it stands in the JSON.
    amounts = {Decimal(typed)} if re.fullmatch(r"-?\d+\.\d+", typed) else amounts
    if len(amounts) > 1 or (amount := amounts.pop()) is None or re.search(r"[\d.,][^\W\d]|[^\W\d][.,\d]", typed):
        raise InvalidInput(f"{pointer} is a number, and {typed[:40]!r} is not clearly one. Write it as 1250.50.")
    if amount != int(amount) and "integer" in types and "number" not in types:
        raise InvalidInput(f"{pointer} is a whole number.")
    return int(amount) if amount == int(amount) and not isinstance(old, float) else float(amount)


def corrected_extraction(extraction: Extraction, corrections: Sequence[Correction], wanted: ExtractSpec) -> Extraction:
    """With its rules worked out anew."""
    extraction, rows_without_a_place = with_rows_added(extraction, corrections)
    records = {each.pages: with_date_order(each, wanted.fields.date_order) for each in extraction.records}
    of_values = [each for each in corrections if each.pointer is not None and not adds_a_row(each)]
    spellings = spellings_of(of_values)
    rows: dict[tuple[int, ...], Rows] = {}
    # Each with the value that it was for, if that is known.
    unplaced: list[tuple[Correction, object]] = [(each, None) for each in rows_without_a_place]
    for each in of_values:
        target = None
        if as_read := record_of_page(extraction, each.page):
            record = records[pages := as_read.pages]
            if pages not in rows:
                rows[pages] = rows_of(extraction, record)
            if (pointer := rows[pages].pointer_of(each, spellings)) is not None:
                target = pages, pointer
                # The order of dates may have changed a value that a person had decided on before.
                values = [jsonpointer.resolve_pointer(one.data, pointer) for one in (record, as_read)]
                if values[0] in (each.old, each.new) or (values[1] == each.old and pointer in _dates_in_doubt(as_read)):
                    records[pages] = _corrected(record, pointer, each)
                    # A reading that has the outcome of a later correction needs no earlier one.
                    unplaced = [earlier for earlier in unplaced if earlier[1] != target]
                    continue
        unplaced += [(each, target)] * (each.old != each.new)
    own = (each for each in extraction.summary.warnings if each.code != "correction_unplaced")
    accepted, checked = accepted_keys(corrections), map(wanted.applied_to, records.values())
    warnings = with_settled((*own, *(each.unplaced() for each, _ in unplaced)), accepted)
    return replace(
        extraction,
        records=tuple(replace(each, warnings=with_settled(each.warnings, accepted)) for each in checked),
        summary=replace(extraction.summary, warnings=warnings),
    )


def _dates_in_doubt(record: Record) -> set[str | None]:
    return {each.pointer for each in record.warnings if each.code == "date_ambiguous"}


def _corrected(record: Record, pointer: str, correction: Correction) -> Record:
    # A person has seen it, so it no longer counts as having no evidence.
    place = record.evidence.get(pointer) or (
        correction.box and {"page": correction.page, "bbox_2d": list(correction.box)}
    )
    evidence = {
        key: place if key == pointer else each for key, each in record.evidence.items() if key != pointer or place
    }
    warnings = tuple(each for each in record.warnings if each.pointer != pointer)
    data = jsonpointer.set_pointer(record.data, pointer, correction.new, inplace=False)
    return replace(record, data=data, evidence=evidence, warnings=warnings, confirmed=record.confirmed | {pointer})
