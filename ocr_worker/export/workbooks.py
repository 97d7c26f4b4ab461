"""Excel workbooks, in which no text becomes a formula."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ocr_worker.export.escaping import for_xml

# Lengths are in UTF-16 units, of which an emoji has two.
_CELL_LENGTH, _SHEET_ROWS, _SHEET_COLUMNS, _TITLE_LENGTH = 32767, 1_048_576, 16_384, 31
_NOTE_LENGTH = 600
# Excel keeps 15 digits of a number.
_LONGEST_NUMBER = 10**15
# Excel shows _x0041_ as A, unless its first sign is escaped in the same way.
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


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
        """Rows and columns that do not fit go on in another sheet.

        `marks` has the row and column of each cell to colour, and its note. One with a note is red, and others amber.
        """
        if max(map(len, (*header, *rows)), default=0) > _SHEET_COLUMNS:
            for columns in (slice(_SHEET_COLUMNS), slice(_SHEET_COLUMNS, None)):
                own = {(row, column - (columns.start or 0)): note for (row, column), note in marks.items()}
                self.add_sheet(title, [each[columns] for each in header], [each[columns] for each in rows], own)
            return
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
                        text = _in_pieces(note[:_NOTE_LENGTH])[0]
                        cell.comment = self._new_note(text, "ocr-worker", height=120, width=320)
                sheet.append(cells)

    def as_bytes(self) -> bytes:
        self._book.save(file := io.BytesIO())
        return file.getvalue()

    def _cells(self, sheet: Any, row: Iterable[Any], *, bold: bool = False) -> list[Any]:
        values = [str(each) if isinstance(each, int) and abs(each) >= _LONGEST_NUMBER else each for each in row]
        pieces = [_in_pieces(each) if isinstance(each, str) else [each] for each in values]
        # What does not fit a cell goes on after the row's last one.
        values = [*(each[0] for each in pieces), *(rest for each in pieces for rest in each[1:])]
        cells = []
        for value in values:
            cell = self._new_cell(sheet, value)
            if isinstance(value, str):
                cell.data_type = "s"
            if bold:
                cell.font = self._bold
            cells.append(cell)
        return cells

    def _free_title(self, wanted: str) -> str:
        plain = re.sub(r"[][:*?/\\'\t\r\n]", "_", for_xml(wanted).replace("\ufffd", "_"))
        title = plain = _start_of(_ESCAPE.sub("-", plain), _TITLE_LENGTH) or "data"
        # Excel keeps "History" for itself.
        taken, number = {"history", *(each.casefold() for each in self._book.sheetnames)}, 1
        while title.casefold() in taken:
            number += 1
            title = f"{_start_of(plain, _TITLE_LENGTH - 5)} {number}"
        return title


def _in_pieces(text: str) -> list[str]:
    """Each is escaped, and fits a cell. openpyxl would cut one that its escapes make too long."""
    pieces, text = list[str](), for_xml(text)
    while text or not pieces:
        room = _CELL_LENGTH - len("x005F_") * len(_ESCAPE.findall(text, 0, _CELL_LENGTH))
        piece = _start_of(text, max(room, _CELL_LENGTH // 2))
        pieces.append(_ESCAPE.sub("_x005F_", piece))
        text = text[len(piece) :]
    return pieces


def _start_of(text: str, units: int) -> str:
    return (
        text if 2 * len(text) <= units else text[:units].encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore")
    )
