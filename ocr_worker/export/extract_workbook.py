"""Extracted data as a workbook: a sheet of documents, and a sheet for each list."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.export.extract_rows import DocumentRow, Extracted, document_rows
from ocr_worker.export.workbooks import Workbook
from ocr_worker.model.pointers import child_pointer


@dataclass
class _Row:
    own: dict[str, Any]
    values: dict[str, Any] = field(default_factory=dict)
    # The columns whose values have no evidence.
    unsupported: list[str] = field(default_factory=list)
    # By column.
    notes: dict[str, str] = field(default_factory=dict)


def extracts_workbook(files: Sequence[Extracted]) -> bytes:
    top: list[_Row] = []
    lists: dict[str, list[_Row]] = {}
    for document in document_rows(files):
        top.append(_Row(document.own))
        if document.record and document.record.data is not None:
            _Spreader(document, lists).spread(document.record.data, "", "", top[-1], "", "")
    workbook = Workbook()
    for title, rows in [("Documents", top), *lists.items()]:
        own = list(rows[0].own) if rows else ["_document", "_item", "_unsupported"]
        columns = {
            name: len(own) + at for at, name in enumerate(dict.fromkeys(key for row in rows for key in row.values))
        }
        marks = {
            (number, columns[name]): note
            for number, row in enumerate(rows)
            for name, note in (dict.fromkeys(row.unsupported, "") | row.notes).items()
        }
        cells = [[*row.own.values(), *map(row.values.get, columns)] for row in rows]
        workbook.add_sheet(title, [[*own, *columns]], cells, marks)
    return workbook.as_bytes()


@dataclass(frozen=True)
class _Spreader:
    """Puts one document's values in its row, and the items of its lists in their sheets."""

    document: DocumentRow
    lists: dict[str, list[_Row]]

    def spread(self, value: Any, pointer: str, column: str, row: _Row, sheet: str, item: str) -> None:
        """`sheet` and `item` name the row, and are empty for the document's own."""
        if isinstance(value, dict):
            for key, inner in value.items():
                self.spread(inner, child_pointer(pointer, key), _dotted(column, key), row, sheet, item)
        elif isinstance(value, list):
            title = _dotted(sheet, column or "items")
            rows = self.lists.setdefault(title, [])
            names = {key: each for key, each in self.document.own.items() if key in ("_document", "_pages")}
            for index, inner in enumerate(value):
                number = _dotted(item, str(index + 1))
                rows.append(own := _Row(names | {"_item": number if item else index + 1}))
                self.spread(inner, child_pointer(pointer, index), "", own, title, number)
                own.own["_unsupported"] = " ".join(own.unsupported)
        else:
            row.values[name := column or "value"] = value
            row.unsupported += [name] if pointer in self.document.unsupported else []
            row.notes |= {name: "\n".join(notes)} if (notes := self.document.notes.get(pointer)) else {}


def _dotted(first: str, second: str) -> str:
    return f"{first}.{second}" if first else second
