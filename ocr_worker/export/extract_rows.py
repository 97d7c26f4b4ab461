"""Extract results as the rows of a spreadsheet: one for each document, with what is doubtful in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.export.rebuild import rebuild_extraction
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import unsupported_values
from ocr_worker.model.results import Record
from ocr_worker.wire import Json

# A file's name, its result if it has one, and its error.
Extracted = tuple[str, Json | None, str]
OWN_COLUMNS = ("_document", "_pages", "_item", "_complete", "_unsupported", "_error", "_doubted", "_failed_checks")


@dataclass(frozen=True)
class DocumentRow:
    # Our own columns.
    own: dict[str, Any]
    record: Record | None = None
    # By pointer: why each value needs a look.
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unsupported: frozenset[str] = frozenset()


def document_rows(files: Sequence[Extracted]) -> list[DocumentRow]:
    """All have the same columns. Those for splits, doubts and rules are there only if a document needs them."""
    rows = [row for each in files for row in _rows(*each)]
    optional = {
        name
        for row in rows
        for name, value in row.own.items()
        if value or (name == "_failed_checks" and row.record and row.record.checks)
    }
    names = ["_document", *["_pages"] * ("_pages" in optional), "_complete", "_unsupported", "_error"]
    names += [name for name in ("_doubted", "_failed_checks") if name in optional]
    return [
        DocumentRow({name: row.own.get(name, "") for name in names}, row.record, row.notes, row.unsupported)
        for row in rows
    ]


def _rows(name: str, result: Json | None, error: str) -> Iterator[DocumentRow]:
    if not result:
        yield DocumentRow({"_document": name, "_complete": False, "_error": error})
        return
    extraction = rebuild_extraction(result)
    for record in extraction.records:
        notes, unsupported = defaultdict(list), unsupported_values(record.data, dict(record.evidence))
        for warning in record.warnings:
            for pointer in warning.pointers or (
                [warning.pointer] if warning.code == "number_doubted" and warning.pointer else ()
            ):
                notes[pointer].append(warning.message)
        own = {
            "_document": name,
            "_pages": "" if extraction.separators is None else format_ranges(record.pages),
            "_complete": record.complete and extraction.summary.complete and not error,
            "_unsupported": " ".join(unsupported),
            "_error": error,
            "_doubted": " ".join(
                each.pointer for each in record.warnings if each.code == "number_doubted" and each.pointer
            ),
            "_failed_checks": "; ".join(each["rule"] for each in record.checks if each["passed"] is False),
        }
        yield DocumentRow(own, record, notes, frozenset(unsupported))
