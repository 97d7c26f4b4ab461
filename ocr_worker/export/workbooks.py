"""Excel workbooks, in which no text becomes a formula."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ocr_worker.export.escaping import for_xml

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384
RED, AUTHOR, _NOTE_LENGTH = "FFFCA5A5", "ocr-worker", 600
# Lengths are in UTF-16 units, of which an emoji has two.
_CELL_LENGTH, _TITLE_LENGTH = 32767, 31
# Excel shows _x0041_ as A, unless its first sign is escaped in the same way.
_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


class Workbook:
    def __init__(self) -> None:
        # Imported here: it is slow to import, and few runs need it.
        import openpyxl
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.styles import Font, PatternFill

        self._book, self._new_cell = openpyxl.Workbook(write_only=True), WriteOnlyCell
        self._bold, self._red = Font(bold=True), PatternFill("solid", RED)

    def add_sheet(
        self,
        title: str,
        header: Sequence[Sequence[Any]],
        rows: Sequence[Sequence[Any]],
        notes: Mapping[tuple[int, int], str],
    ) -> None:
        """Rows and columns that do not fit go on in another sheet. A cell that has a note is red."""
        if max(map(len, (*header, *rows)), default=0) > SHEET_COLUMNS:
            for columns in (slice(SHEET_COLUMNS), slice(SHEET_COLUMNS, None)):
                own = {(row, column - (columns.start or 0)): note for (row, column), note in notes.items()}
                self.add_sheet(title, [each[columns] for each in header], [each[columns] for each in rows], own)
            return
        for start in range(0, len(rows) or 1, room := SHEET_ROWS - len(header)):
            sheet = self._book.create_sheet(free_title(title, self._book.sheetnames))
            sheet.freeze_panes = f"A{len(header) + 1}"
            for row in header:
                sheet.append(self._cells(sheet, row, bold=True))
            for number, row in enumerate(rows[start : start + room], start):
                for column, cell in enumerate(cells := self._cells(sheet, row)):
                    if note := notes.get((number, column)):
                        cell.fill, cell.comment = self._red, comment_of(note)
                sheet.append(cells)

    def as_bytes(self) -> bytes:
        self._book.save(file := io.BytesIO())
        return file.getvalue()

    def _cells(self, sheet: Any, row: Iterable[Any], *, bold: bool = False) -> list[Any]:
        pieces = list(map(cell_pieces, row))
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


def comment_of(note: str) -> Any:
    from openpyxl.comments import Comment

    return Comment(cell_pieces(note[:_NOTE_LENGTH])[0], AUTHOR, height=120, width=320)


def free_title(wanted: str, others: Iterable[str]) -> str:
    plain = re.sub(r"[][:*?/\\'\t\r\n]", "_", for_xml(wanted).replace("\ufffd", "_"))
    title = plain = _start_of(_ESCAPE.sub("-", plain), _TITLE_LENGTH) or "data"
    # Excel keeps "History" for itself.
    taken, number = {"history", *(each.casefold() for each in others)}, 1
    while title.casefold() in taken:
        number += 1
        title = f"{_start_of(plain, _TITLE_LENGTH - 5)} {number}"
    return title


def cell_pieces(value: Any) -> list[Any]:
    """Each is escaped, and fits a cell. openpyxl would cut one that its escapes make too long."""
    if not isinstance(value, str):
        # Excel keeps 15 digits of a number.
        return [str(value) if isinstance(value, int) and abs(value) >= 10**15 else value]
    if len(value) < 1000 and value.isprintable() and "_x" not in value:
        return [value]
    pieces, text = list[str](), for_xml(value)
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
