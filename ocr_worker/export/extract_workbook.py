"""Extracted data as a workbook: a sheet of documents, and a sheet for each list."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.export.columns import Keys, column_names
from ocr_worker.export.extract_rows import OWN_COLUMNS, DocumentRow, Extracted, document_rows
from ocr_worker.export.workbooks import Workbook
from ocr_worker.model.pointers import child_pointer


@dataclass
class _Row:
    own: dict[str, Any]
    values: dict[Keys, Any] = field(default_factory=dict)
    # The columns whose values have no evidence.
    unsupported: list[Keys] = field(default_factory=list)
    # By column.
    notes: dict[Keys, str] = field(default_factory=dict)


def extracts_workbook(files: Sequence[Extracted]) -> bytes:
    top: list[_Row] = []
    lists: dict[Keys, list[_Row]] = {}
    for document in document_rows(files):
        top.append(_Row(document.own))
        if document.record and document.record.data is not None:
            _Spreader(document, lists).spread(document.record.data, "", (), top[-1], (), "")
    workbook = Workbook()
    _add_sheet(workbook, "Documents", top)
    for keys, rows in lists.items():
        _add_sheet(workbook, ".".join(keys), rows)
    return workbook.as_bytes()


def _add_sheet(workbook: Workbook, title: str, rows: Sequence[_Row]) -> None:
    names = column_names((keys for row in rows for keys in row.values), "value", OWN_COLUMNS)
    # A document's row has the column already.
    owns = [{"_unsupported": " ".join(names[each] for each in row.unsupported)} | row.own for row in rows]
    own = list(dict.fromkeys([*rows[0].own, "_unsupported"])) if rows else ["_document", "_item", "_unsupported"]
    columns = {keys: len(own) + at for at, keys in enumerate(names)}
    marks = {
        (number, columns[keys]): note
        for number, row in enumerate(rows)
        for keys, note in (dict.fromkeys(row.unsupported, "") | row.notes).items()
    }
    # A doubt may be about no single value, or about one that is absent.
    marks |= {
        (number, own.index("_verdict")): row.own["_why"]
        for number, row in enumerate(rows)
        if row.own.get("_verdict") in ("review", "failed")
    }
    cells = [[*map(ours.get, own), *map(row.values.get, names)] for row, ours in zip(rows, owns, strict=True)]
    workbook.add_sheet(title, [[*own, *names.values()]], cells, marks)


@dataclass(frozen=True)
class _Spreader:
    """Puts one document's values in its row, and the items of its lists in their sheets."""

    document: DocumentRow
    lists: dict[Keys, list[_Row]]

    def spread(self, value: Any, pointer: str, column: Keys, row: _Row, sheet: Keys, item: str) -> None:
        """`sheet` and `item` name the row, and are empty for the document's own."""
        if isinstance(value, dict):
            for key, inner in value.items():
                self.spread(inner, child_pointer(pointer, key), (*column, key), row, sheet, item)
        elif isinstance(value, list):
            rows = self.lists.setdefault(own_sheet := (*sheet, *(column or ["items"])), [])
            names = {key: each for key, each in self.document.own.items() if key in ("_document", "_pages")}
            for index, inner in enumerate(value):
                number = f"{item}.{index + 1}" if item else str(index + 1)
                rows.append(own := _Row(names | {"_item": number if item else index + 1}))
                self.spread(inner, child_pointer(pointer, index), (), own, own_sheet, number)
        else:
            row.values[column] = value
            row.unsupported += [column] if pointer in self.document.unsupported else []
            row.notes |= {column: "\n".join(notes)} if (notes := self.document.notes.get(pointer)) else {}
