"""Extractions as the rows of a spreadsheet: one for each document, with its verdict and what is doubtful in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import unsupported_values
from ocr_worker.model.results import Extraction, Record

OWN_COLUMNS = (
    *("_document", "_pages", "_item", "_verdict", "_why"),
    *("_complete", "_unsupported", "_error", "_doubted", "_failed_checks"),
)
_ALWAYS_THERE = ("_document", "_verdict", "_why", "_complete", "_unsupported", "_error")
_MOST_REASONS = 10


class Extracted(NamedTuple):
    """What came of one file."""

    name: str
    extraction: Extraction | None
    error: str = ""
    # The extraction is that of an earlier file of this name.
    is_outdated: bool = False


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
    rows = [row for each in files for row in _rows(each)]
    needed = {*_ALWAYS_THERE, *(name for row in rows for name, value in row.own.items() if value)}
    needed |= {"_failed_checks" for row in rows if row.record and row.record.checks}
    return [replace(row, own={name: row.own.get(name, "") for name in OWN_COLUMNS if name in needed}) for row in rows]


def _rows(file: Extracted) -> Iterator[DocumentRow]:
    own: dict[str, Any] = {"_document": file.name, "_verdict": "failed", "_why": file.error}
    own |= {"_complete": False, "_error": file.error}
    if not (extraction := file.extraction):
        yield DocumentRow(own)
        return
    for record in extraction.records:
        findings = [each for each in extraction.findings_of(record) if each.severity != "note"]
        notes, unsupported = defaultdict(list), unsupported_values(record.data, record.evidence)
        # A value with no evidence has a colour of its own.
        for finding in (each for each in findings if each.code != "no_evidence"):
            for pointer in finding.all_pointers:
                notes[pointer].append(finding.message)
        why = [f"{each.code}: {each.message}" for each in findings] or [_why_unchecked(record)]
        why[_MOST_REASONS:] = [f"And {len(why) - _MOST_REASONS} more."] * (len(why) > _MOST_REASONS)
        columns = {
            "_pages": "" if extraction.separators is None else format_ranges(record.pages),
            **({} if file.is_outdated else {"_verdict": extraction.verdict_of(record), "_why": " ".join(why)}),
            "_complete": record.complete and extraction.summary.complete and not file.error,
            "_unsupported": " ".join(unsupported),
            "_doubted": " ".join(each.pointer for each in findings if each.code == "number_doubted" and each.pointer),
            "_failed_checks": "; ".join(each.rule for each in record.checks if each.passed is False),
        }
        yield DocumentRow(own | columns, record, notes, frozenset(unsupported))


def _why_unchecked(record: Record) -> str:
    if not record.confirmed:
        return "No value was confirmed in the print."
    more = " and others" * (len(unchecked := record.unchecked) > _MOST_REASONS)
    return f"Not confirmed in the print: {' '.join(unchecked[:_MOST_REASONS])}{more}." if unchecked else ""
