"""Excel workbooks, in which no text becomes a formula."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_CELL_LENGTH, _SHEET_ROWS, _TITLE_LENGTH = 32767, 1_048_576, 31
_NOTE_LENGTH = 600
# Excel keeps 15 digits of a number.
_LONGEST_NUMBER = 10**15
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Workbook:
    def __init__(self) -> None:
        # Imported here: it is slow to import, and few runs need it.
        import openpyxl
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.comments import Comment
        from openpyxl.styles import Font, PatternFill

        self._book, self._new_cell = openpyxl.Workbook(write_only=True), WriteOnlyCell
        self._bold, self._new_note = Font(bold=True), Comment
        self._amber, self._red = PatternFill("solid", "FFFDE68A"), PatternFill("solid", "FFFCA5A5")

    def add_sheet(
        self,
        title: str,
        header: Sequence[Sequence[Any]],
        rows: Sequence[Sequence[Any]],
        marks: Mapping[tuple[int, int], str],
    ) -> None:
        """Rows that do not fit go on in another sheet.

        `marks` has the row and column of each cell to colour, and its note. One with a note is red, and others amber.
        """
        for start in range(0, len(rows) or 1, room := _SHEET_ROWS - len(header)):
            sheet = self._book.create_sheet(self._free_title(title))
            sheet.freeze_panes = f"A{len(header) + 1}"
            for row in header:
                sheet.append(self._cells(sheet, row, bold=True))
            for number, row in enumerate(rows[start : start + room], start):
                for column, cell in enumerate(cells := self._cells(sheet, row)):
                    if (note := marks.get((number, column))) is not None:
                        cell.fill = self._red if note else self._amber
                    if note:
                        text = _NOT_IN_XML.sub("\ufffd", note[:_NOTE_LENGTH])
                        cell.comment = self._new_note(text, "ocr-worker", height=120, width=320)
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
