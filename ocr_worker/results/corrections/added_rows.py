"""Printed rows that a list lacked and a person has added."""

import re
from collections.abc import Sequence
from dataclasses import replace

import jsonpointer

from ocr_worker.model.boxes import are_on_one_line
from ocr_worker.model.findings import Finding
from ocr_worker.model.pointers import leaves
from ocr_worker.model.results import Extraction, Record
from ocr_worker.output.corrections import Anchor, Correction


def adding(finding: Finding) -> Correction:
    """For a `row_missing`."""
    assert finding.candidates and finding.missing_at
    (row,), pointer = finding.candidates, finding.missing_at.rpartition("/")[0]
    return Correction(row.page, None, row.value, finding.box, pointer=pointer, anchor=Anchor())


def adds_a_row(correction: Correction) -> bool:
    return isinstance(correction.new, dict)


def with_rows_added(extraction: Extraction, corrections: Sequence[Correction]) -> tuple[Extraction, list[Correction]]:
    """With the corrections that have no place. One whose row a new reading has is no longer needed."""
    records, unplaced = list(extraction.records), []
    for each in filter(adds_a_row, corrections):
        found = ((at, one) for at, record in enumerate(records) for one in record.warnings if _is_for(one, each))
        if pair := next(found, None):
            records[pair[0]] = _with_row(records[pair[0]], pair[1], each)
        elif not any(_is_read(record, each) for record in records):
            unplaced.append(each)
    return replace(extraction, records=tuple(records)), unplaced


def _is_for(finding: Finding, correction: Correction) -> bool:
    same_row = finding.candidates and finding.candidates[0].value == correction.new and finding.page == correction.page
    boxes = finding.box, correction.box
    return bool(finding.missing_at and same_row and boxes[0] and boxes[1] and are_on_one_line(boxes[0], boxes[1]))


def _is_read(record: Record, correction: Correction) -> bool:
    places = (each for at, each in record.evidence.items() if each and at.startswith(f"{correction.pointer}/"))
    box = correction.box
    return any(
        box and each["page"] == correction.page and are_on_one_line(box, tuple(each["bbox_2d"])) for each in places
    )


def _with_row(record: Record, finding: Finding, correction: Correction) -> Record:
    assert finding.missing_at and finding.box
    parent, _, index = finding.missing_at.rpartition("/")

    def moved(pointer: str) -> str:
        """It also moves the pointers in a message."""
        pattern = rf"(?<![\w/]){re.escape(parent)}/(\d+)" if parent else r"^/(\d+)"
        return re.sub(pattern, lambda each: f"{parent}/{int(each[1]) + (int(each[1]) >= int(index))}", pointer)

    def with_moved(other: Finding) -> Finding:
        is_above = (
            (other.page or 0, other.box and other.box[1]) < (finding.page or 0, finding.box and finding.box[1])
            if other.missing_at
            else False
        )
        return replace(
            other,
            message=moved(other.message) if other.pointer else other.message,
            pointer=other.pointer and moved(other.pointer),
            missing_at=other.missing_at if is_above or not other.missing_at else moved(other.missing_at),
        )

    items = list(jsonpointer.resolve_pointer(record.data, parent))
    items.insert(int(index), correction.new)
    place, own = (
        {"page": correction.page, "bbox_2d": list(finding.box)},
        dict(leaves(correction.new, finding.missing_at)),
    )
    return replace(
        record,
        data=jsonpointer.set_pointer(record.data, parent, items, inplace=False) if parent else items,
        evidence={moved(at): each for at, each in record.evidence.items()}
        | {at: None if each is None else place for at, each in own.items()},
        warnings=tuple(with_moved(each) for each in record.warnings if each is not finding),
        confirmed=frozenset({*map(moved, record.confirmed), *own}),
    )
