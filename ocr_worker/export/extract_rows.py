"""Extractions as tables: one with a row for each document, and one for each list with a row for each item."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ocr_worker.export.columns import Keys, column_names
from ocr_worker.model.findings import Finding
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import child_pointer, unsupported_values
from ocr_worker.model.results import Extraction, Record

DOCUMENTS = "Documents"
KEY_COLUMNS = ("_document", "_pages", "_item")
# Our own columns, before the fields and after them.
_OF_A_DOCUMENT = (
    ("_document", "_pages", "_verdict", "_why"),
    ("_duplicate_of", "_complete", "_unsupported", "_error", "_doubted", "_failed_checks"),
)
_OF_AN_ITEM = (*KEY_COLUMNS, "_verdict"), ("_unsupported",)
OWN_COLUMNS = frozenset({*sum((*_OF_A_DOCUMENT, *_OF_AN_ITEM), ()), "_edited"})
_MOST_REASONS = 10


class SchemaField(NamedTuple):
    # None stands for each item of a list.
    path: tuple[str | None, ...]
    is_amount: bool


class Extracted(NamedTuple):
    """What came of one file."""

    name: str
    extraction: Extraction | None
    error: str = ""
    # The extraction is that of an earlier file of this name.
    is_outdated: bool = False
    # Of its content, and where it lies.
    digest: str = ""
    source: str = ""
    # The single values of its schema, in their order.
    fields: tuple[SchemaField, ...] = ()


@dataclass(slots=True)
class TableRow:
    # By column, and only those that are not empty.
    cells: dict[Any, Any]
    # By column: why its value needs a look. That is empty for one which was not found in the print.
    marks: dict[Any, str]
    digest: str = ""
    fingerprint: str = ""
    source: str = ""


@dataclass
class Table:
    title: str
    columns: list[str]
    amounts: set[str]
    rows: list[TableRow]


def tables_of(files: Iterable[Extracted], *, with_lists_as_json: bool) -> list[Table]:
    """The documents' table comes first. Each table has a column for every field of the schema, in its order."""
    drafts, schemas = defaultdict[Keys, _Draft](_Draft, {(): _Draft()}), set[tuple[SchemaField, ...]]()
    for file in files:
        for each in () if file.fields in schemas else file.fields:
            _add_field(each, drafts, with_lists_as_json)
        schemas.add(file.fields)
        failed: dict[str, Any] = {"_document": file.name, "_verdict": "failed", "_why": file.error}
        failed |= {"_complete": False, "_error": file.error}
        if not file.extraction:
            drafts[()].rows.append(TableRow(failed, {"_verdict": file.error}, file.digest, source=file.source))
        for record in file.extraction.records if file.extraction else ():
            _Spreader(file, record, drafts, with_lists_as_json).add(failed)
    unnamed = "data" if with_lists_as_json else "value"
    return [each.table(keys, "value" if keys else unnamed) for keys, each in drafts.items()]


@dataclass
class _Draft:
    """Its rows name a field by its keys, because the columns get their names only when all are known."""

    # Whether each is an amount.
    fields: dict[Keys, bool] = field(default_factory=dict)
    rows: list[TableRow] = field(default_factory=list)

    def table(self, keys: Keys, unnamed: str) -> Table:
        names = column_names(self.fields, unnamed, OWN_COLUMNS)
        for row in self.rows:
            if keys and (unsupported := [names[column] for column, note in row.marks.items() if not note]):
                row.cells["_unsupported"] = " ".join(unsupported)
            row.cells = {
                names.get(column, column): each for column, each in row.cells.items() if each not in (None, "")
            }
            row.marks = {names.get(column, column): each for column, each in row.marks.items()}
        before, after = _OF_AN_ITEM if keys else _OF_A_DOCUMENT
        amounts = {names[column] for column, is_amount in self.fields.items() if is_amount}
        return Table(".".join(keys) if keys else DOCUMENTS, [*before, *names.values(), *after], amounts, self.rows)


def _add_field(schema_field: SchemaField, drafts: Mapping[Keys, _Draft], with_lists_as_json: bool) -> None:
    table: Keys = ()
    column: Keys = ()
    for step in schema_field.path:
        if step is None and with_lists_as_json and not table:
            drafts[()].fields.setdefault(column, False)
        table, column = (_list_in(table, column), ()) if step is None else (table, (*column, step))
    drafts[table].fields.setdefault(column, schema_field.is_amount)


def _list_in(table: Keys, column: Keys) -> Keys:
    return *table, *(column or ["items"])


class _Spreader:
    """Puts one document's values in its row, and the items of its lists in their tables."""

    def __init__(
        self, file: Extracted, record: Record, drafts: Mapping[Keys, _Draft], with_lists_as_json: bool
    ) -> None:
        assert file.extraction
        self._file, self._extraction, self._record = file, file.extraction, record
        self._drafts, self._with_lists_as_json = drafts, with_lists_as_json
        self._findings = [each for each in file.extraction.findings_of(record) if each.severity != "note"]
        self._unsupported = unsupported_values(record.data, record.evidence)
        self._notes: dict[str, list[str]] = {each: [] for each in self._unsupported}
        # A value with no evidence has a colour of its own.
        for finding in (each for each in self._findings if each.code != "no_evidence"):
            for pointer in finding.all_pointers:
                self._notes.setdefault(pointer, []).append(finding.message)

    def add(self, as_failed: dict[str, Any]) -> None:
        file, extraction, record, findings = self._file, self._extraction, self._record, self._findings
        own: dict[Any, Any] = as_failed | {
            "_pages": "" if extraction.separators is None else format_ranges(record.pages),
            **({} if file.is_outdated else {"_verdict": extraction.verdict_of(record), "_why": _why(findings, record)}),
            "_duplicate_of": next((each.text for each in findings if each.code == "duplicate"), ""),
            "_complete": record.complete and extraction.summary.complete and not file.error,
            "_unsupported": " ".join(self._unsupported),
            "_doubted": " ".join(each.pointer for each in findings if each.code == "number_doubted" and each.pointer),
            "_failed_checks": "; ".join(each.rule for each in record.checks if each.passed is False),
        }
        # A doubt may be about no single value, or about one that is absent.
        marks = {"_verdict": own["_why"]} if own["_verdict"] in ("review", "failed") else {}
        self._drafts[()].rows.append(row := TableRow(own, marks, file.digest, record.fingerprint, file.source))
        self._spread(record.data, "", (), row, ())

    def _spread(self, value: Any, pointer: str, column: Keys, row: TableRow, table: Keys) -> None:
        fields = self._drafts[table].fields
        if isinstance(value, dict):
            for key, inner in value.items():
                self._spread(inner, child_pointer(pointer, key), (*column, key), row, table)
        elif isinstance(value, list):
            if self._with_lists_as_json and not table:
                row.cells[column], fields[column] = json.dumps(value, ensure_ascii=False), False
            items = self._drafts[inner_table := _list_in(table, column)]
            for index, inner in enumerate(value):
                own = {name: row.cells[name] for name in ("_document", "_pages", "_verdict")}
                own["_item"] = f"{row.cells['_item']}.{index + 1}" if table else index + 1
                items.rows.append(item := TableRow(own, {}, row.digest))
                self._spread(inner, child_pointer(pointer, index), (), item, inner_table)
        # A null may stand in place of a list or an object, which has columns of its own.
        elif value is not None or column in fields or (pointer and not self._has_parts(table, column)):
            row.cells[column] = value
            fields.setdefault(column, isinstance(value, float))
            row.marks |= {column: "\n".join(self._notes[pointer])} if pointer in self._notes else {}

    def _has_parts(self, table: Keys, column: Keys) -> bool:
        is_an_object = any(each[: len(column)] == column for each in self._drafts[table].fields)
        return is_an_object or not column or _list_in(table, column) in self._drafts


def _why(findings: Sequence[Finding], record: Record) -> str:
    if findings:
        more = [f"And {len(findings) - _MOST_REASONS} more."] * (len(findings) > _MOST_REASONS)
        return " ".join([*(f"{each.code}: {each.message}" for each in findings[:_MOST_REASONS]), *more])
    if not record.confirmed:
        return "No value was confirmed in the print."
    others = " and others" * (len(unchecked := record.unchecked) > _MOST_REASONS)
    return f"Not confirmed in the print: {' '.join(unchecked[:_MOST_REASONS])}{others}." if unchecked else ""
