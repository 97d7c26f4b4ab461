"""Tables and extracted data as Excel workbooks, in which no text becomes a formula."""

import io
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.export.spreadsheets import OWN_COLUMNS
from ocr_worker.model.pointers import child_pointer, unsupported_values
from ocr_worker.wire import Json

_CELL_LENGTH, _SHEET_ROWS, _TITLE_LENGTH = 32767, 1_048_576, 31
# Excel keeps 15 digits of a number.
_LONGEST_NUMBER = 10**15
_ITEM_COLUMNS = ("_document", "_item", "_unsupported")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Workbook:
    def __init__(self) -> None:
        # Imported here: it is slow to import, and few runs need it.
        import openpyxl
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.styles import Font, PatternFill

        self._book, self._new_cell = openpyxl.Workbook(write_only=True), WriteOnlyCell
        self._bold, self._amber = Font(bold=True), PatternFill("solid", "FFFDE68A")

    def add_sheet(
        self,
        title: str,
        header: Sequence[Sequence[Any]],
        rows: Sequence[Sequence[Any]],
        doubtful: Collection[tuple[int, int]] = (),
    ) -> None:
        """`doubtful` has the row and column of each cell to colour. Rows that do not fit go on in another sheet."""
        for start in range(0, len(rows) or 1, room := _SHEET_ROWS - len(header)):
            sheet = self._book.create_sheet(self._free_title(title))
            sheet.freeze_panes = f"A{len(header) + 1}"
            for row in header:
                sheet.append(self._cells(sheet, row, bold=True))
            for number, row in enumerate(rows[start : start + room], start):
                for column, cell in enumerate(cells := self._cells(sheet, row)):
                    if (number, column) in doubtful:
                        cell.fill = self._amber
                sheet.append(cells)

    def as_bytes(self) -> bytes:
        self._book.save(file := io.BytesIO())
        return file.getvalue()

    def _cells(self, sheet: Any, row: Iterable[Any], *, bold: bool = False) -> list[Any]:
        values = [str(each) if isinstance(each, int) and abs(each) >= _LONGEST_NUMBER else each for each in row]
        # What does not fit a cell goes on after the row's last one.
        values += [
            text[at : at + _CELL_LENGTH]
            for text in values
            if isinstance(text, str)
            for at in range(_CELL_LENGTH, len(text), _CELL_LENGTH)
        ]
        cells = []
        for value in values:
            is_text = isinstance(value, str)
            cell = self._new_cell(sheet, _NOT_IN_XML.sub("\ufffd", value[:_CELL_LENGTH]) if is_text else value)
            if is_text:
                cell.data_type = "s"
            if bold:
                cell.font = self._bold
            cells.append(cell)
        return cells

    def _free_title(self, wanted: str) -> str:
        title = plain = re.sub(r"[][:*?/\\'\t\r\n]", "_", _NOT_IN_XML.sub("_", wanted))[:_TITLE_LENGTH] or "data"
        # Excel keeps "History" for itself.
        taken, number = {"history", *(each.casefold() for each in self._book.sheetnames)}, 1
        while title.casefold() in taken:
            number += 1
            title = f"{plain[: _TITLE_LENGTH - 5]} {number}"
        return title


@dataclass
class _Row:
    own: list[Any]
    values: dict[str, Any] = field(default_factory=dict)
    # The columns whose values have no evidence.
    unsupported: list[str] = field(default_factory=list)


def extracts_workbook(documents: Sequence[tuple[str, Json | None, str]]) -> bytes:
    """Each document is its name, its result if it has one, and its error."""
    top: list[_Row] = []
    lists: dict[str, list[_Row]] = {}
    for name, result, error in documents:
        unsupported = unsupported_values(result["data"], result["evidence"]) if result else []
        top.append(_Row([name, bool(result and result["complete"]), " ".join(unsupported), error]))
        if result:
            _Spreader(name, frozenset(unsupported), lists).spread(result["data"], "", "", top[-1], "", "")
    workbook = Workbook()
    sheets = [("Documents", OWN_COLUMNS, top), *((title, _ITEM_COLUMNS, rows) for title, rows in lists.items())]
    for title, own, rows in sheets:
        columns = {
            name: len(own) + at for at, name in enumerate(dict.fromkeys(key for row in rows for key in row.values))
        }
        doubtful = {(number, columns[name]) for number, row in enumerate(rows) for name in row.unsupported}
        workbook.add_sheet(
            title, [[*own, *columns]], [[*row.own, *map(row.values.get, columns)] for row in rows], doubtful
        )
    return workbook.as_bytes()


@dataclass(frozen=True)
class _Spreader:
    """Puts one document's values in its row, and the items of its lists in their sheets."""

    document: str
    unsupported: frozenset[str]
    lists: dict[str, list[_Row]]

    def spread(self, value: Any, pointer: str, column: str, row: _Row, sheet: str, item: str) -> None:
        """`sheet` and `item` name the row, and are empty for the document's own."""
        if isinstance(value, dict):
            for key, inner in value.items():
                self.spread(inner, child_pointer(pointer, key), _dotted(column, key), row, sheet, item)
        elif isinstance(value, list):
            title = _dotted(sheet, column or "items")
            rows = self.lists.setdefault(title, [])
            for index, inner in enumerate(value):
                number = _dotted(item, str(index + 1))
                rows.append(own := _Row([self.document, number if item else index + 1]))
                self.spread(inner, child_pointer(pointer, index), "", own, title, number)
                own.own.append(" ".join(own.unsupported))
        else:
            row.values[column or "value"] = value
            row.unsupported += [column or "value"] if pointer in self.unsupported else []


def _dotted(first: str, second: str) -> str:
    return f"{first}.{second}" if first else second
