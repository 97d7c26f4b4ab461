"""One of our sheets in a workbook that a person works in. We change only the cells that are still as we wrote them."""

import contextlib
import datetime
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter, range_boundaries

from ocr_worker.errors import InvalidInput, LimitExceeded
from ocr_worker.export.extract_rows import KEY_COLUMNS, OWN_COLUMNS, Table, TableRow
from ocr_worker.export.workbooks import AUTHOR, RED, SHEET_COLUMNS, SHEET_ROWS, cell_pieces, comment_of
from ocr_worker.model.pointers import ISO_DATE

_AMBER, _BLUE = "FFFDE68A", "FFBFDBFE"
_AMOUNT = "#,##0.00####"
# Excel refuses a sheet with more links.
_MOST_LINKS = 65_000
# A person may put a title above the header.
_HEADER_WITHIN = 20
_WIDTHS = {"_document": 28, "_why": 30, "_pages": 9, "_item": 8, "_verdict": 11}
# As LibreOffice saves them.
_TRUTH_VALUES = {"=TRUE()": True, "=FALSE()": False}


class KeptSheet:
    def __init__(self, sheet: Any, table: Table, written: Iterable[TableRow], *, is_untouched: bool) -> None:
        """`written` are its rows as we last wrote them. `is_untouched`: nobody has saved the workbook since."""
        self._sheet, self._table, self._is_untouched = sheet, table, is_untouched
        self._link_font, self._fills = (
            Font(color="0563C1", underline="single"),
            {each: PatternFill("solid", each) for each in (_AMBER, RED, _BLUE)},
        )
        self._top, self._columns = self._header()
        self._new_columns = [each for each in (*table.columns, "_edited") if each not in self._columns]
        self._width = sheet.max_column if self._columns else 0
        for name in self._new_columns:
            self._add_column(name)
        self._ours = {name: self._columns[name] for name in (*table.columns, "_edited")}
        self._numbers: dict[int, int] = {}
        # Its rows that name a document, as we wrote them. Of one that we have no note of, only the cells are known.
        self.rows = list(self._found({_key(each.cells): each for each in written}))
        self._last = max(self._numbers.values(), default=self._top)
        self._emptied: list[int] = []

    def _header(self) -> tuple[int, dict[str, int]]:
        if self._sheet.max_row == self._sheet.max_column == 1 and self._sheet["A1"].value is None:
            self._sheet.freeze_panes = "B2"
            return 1, {}
        rows = self._sheet.iter_rows(max_row=min(_HEADER_WITHIN, self._sheet.max_row), values_only=True)
        for number, names in enumerate(rows, 1):
            if "_document" in names:
                ours = {_plain(each): each for each in self._table.columns}
                found = reversed(list(enumerate(map(_plain, names), 1)))
                return number, {ours.get(name, name): index for index, name in found if name}
        raise InvalidInput(f"its sheet {self._sheet.title!r} has lost the column _document. Give that its name back.")

    def _add_column(self, name: str) -> None:
        self._columns[name] = self._width = self._width + 1
        if self._width > SHEET_COLUMNS:
            raise LimitExceeded(f"a sheet holds {SHEET_COLUMNS:,} columns. Use --csv.")
        _set(cell := self._sheet.cell(self._top, self._width), name)
        cell.font = Font(bold=True)
        self._sheet.column_dimensions[cell.column_letter].width = _WIDTHS.get(name, max(16, min(40, len(name) + 5)))

    def _found(self, written: dict[tuple[str, ...], TableRow]) -> Iterator[TableRow]:
        seen = set()
        for number in range(self._top + 1, self._sheet.max_row + 1):
            key = _key({name: self._value(number, name) for name in KEY_COLUMNS if name in self._ours})
            if key[0] and key not in seen:
                seen.add(key)
                if not (row := written.get(key)):
                    values = ((name, self._value(number, name)) for name in self._ours)
                    row = TableRow({name: each for name, each in values if each is not None}, {})
                self._numbers[id(row)] = number
                yield row

    def _cell(self, number: int, column: int) -> Any:
        """None if it is not there. Asking openpyxl would make it, which a long sheet has no memory for."""
        return self._sheet._cells.get((number, column))

    def _value(self, number: int, name: str) -> Any:
        cell = self._cell(number, self._columns[name])
        return None if cell is None else _plain(cell.value)

    def write(self, old: TableRow | None, new: TableRow) -> None:
        """`old` is one of `rows`, or None for a new row."""
        number, edited = self._numbers[id(old)] if old else self._free_row(), list[str]()
        for name, column in self._ours.items():
            value, cell, note = new.cells.get(name), self._cell(number, column), new.marks.get(name)
            if name == "_edited":
                value = " ".join(edited) or None
            held = None if cell is None else _plain(cell.value)
            if held is None and value is None and note is None and not (old and name in old.marks):
                continue
            cell, colour = self._sheet.cell(number, column), None if note is None else RED if note else _AMBER
            if old and held != _plain(value) and self._is_edited(old, name, held):
                edited.append(name)
                note, colour = (
                    f"This was changed in the workbook. The result has {value if value is not None else 'nothing'}.",
                    _BLUE,
                )
            elif held != _plain(value) or (isinstance(value, str) and ("_x" in value or ISO_DATE.match(value))):
                _set(cell, value)
                self._format(cell, name)
            self._mark(cell, colour, note, old.marks.get(name) if old else None)
        if new.source and number <= _MOST_LINKS:
            cell = self._sheet.cell(number, self._columns["_document"])
            if not cell.hyperlink or cell.hyperlink.target != new.source:
                cell.hyperlink, cell.font = new.source, self._link_font

    def amend(self, row: TableRow, cells: Mapping[str, Any], why: str) -> TableRow:
        """Changes only those of our own columns."""
        own = {name: each for name, each in cells.items() if name in self._ours}
        amended = replace(row, cells=row.cells | own, marks=row.marks | {"_verdict": why}, source="")
        self.write(row, amended)
        return amended

    def _is_edited(self, old: TableRow, name: str, held: Any) -> bool:
        if name in (*KEY_COLUMNS, "_edited") or name in self._new_columns:
            return False
        if old.digest:
            return bool(held != _plain(old.cells.get(name)))
        # With no note of what we wrote, any value that differs may be a person's.
        return not self._is_untouched and name not in OWN_COLUMNS and held is not None

    def _format(self, cell: Any, name: str) -> None:
        is_amount = name in self._table.amounts and cell.data_type == "n" and cell.value is not None
        if is_amount and cell.number_format == "General":
            cell.number_format = _AMOUNT

    def _mark(self, cell: Any, colour: str | None, note: str | None, earlier_note: str | None) -> None:
        """A person's own colour and comment stay, unless the cell needs a look."""
        if colour:
            cell.fill = self._fills[colour]
        elif cell.has_style and cell.fill.fgColor.rgb in self._fills:
            cell.fill = PatternFill()
        held = cell.comment
        if not held or held.author == AUTHOR or held.text.strip() == comment_of(earlier_note or "").text.strip():
            cell.comment = comment_of(note) if note else None

    def has_a_persons_work(self, row: TableRow) -> bool:
        number, ours = self._numbers[id(row)], set(self._ours.values())
        if not row.digest and not self._is_untouched:
            return True
        return (
            any(self._is_edited(row, name, self._value(number, name)) for name in self._ours)
            or any(
                each.column not in ours and each.data_type != "f" and each.value is not None
                for each in self._cells_of(number)
            )
            or any(each.comment and each.comment.author != AUTHOR for each in self._cells_of(number))
        )

    def _cells_of(self, number: int) -> list[Any]:
        return [cell for column in range(1, self._width + 1) if (cell := self._cell(number, column))]

    def empty(self, row: TableRow) -> None:
        self._emptied.append(number := self._numbers[id(row)])
        for cell in self._cells_of(number):
            cell.hyperlink = cell.comment = cell.value = None
            cell.style = "Normal"

    def _free_row(self) -> int:
        """Below our rows. It may have a formula that a person has filled down, but nothing else of theirs."""
        ours = set(self._ours.values())
        self._last += 1
        while any(
            each.value is not None and (each.data_type != "f" or each.column in ours)
            for each in self._cells_of(self._last)
        ):
            self._last += 1
        if self._last > SHEET_ROWS:
            raise LimitExceeded(f"a sheet holds {SHEET_ROWS:,} rows. Use --csv, or another output folder.")
        return self._last

    def finish(self, *, closes_gaps: bool) -> None:
        """Rows must not move in a workbook that has formulas, because those would not follow."""
        if closes_gaps and self._emptied:
            self._close(sorted(self._emptied))
        tables = [each for each in self._sheet.tables.values() if range_boundaries(each.ref)[1] == self._top]
        for table in (each for each in tables if not each.totalsRowCount):
            left, _, right, bottom = range_boundaries(table.ref)
            table.ref = _range(left, self._top, right, max(bottom or 0, self._last))
            if table.autoFilter:
                table.autoFilter.ref = table.ref
        # A range that a person has formatted as a table has a filter of its own, and Excel allows no second.
        if not tables:
            self._sheet.auto_filter.ref = _range(1, self._top, self._width, max(self._last, self._top + 1))

    def _close(self, emptied: Sequence[int]) -> None:
        for count, (start, stop) in enumerate(itertools.pairwise([*emptied, self._sheet.max_row + 1]), 1):
            if stop > start + 1:
                self._sheet.move_range(_range(1, start + 1, self._width, stop - 1), rows=-count)
        if self._sheet.max_row <= self._last:
            self._sheet.delete_rows(self._last - len(emptied) + 1, len(emptied))
        self._last -= len(emptied)
        for cell in (each for row in range(emptied[0], self._sheet.max_row + 1) for each in self._cells_of(row)):
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate


def in_cell_form(table: Table) -> Table:
    """With each value as a cell can hold it. A text that is too long for one goes on in further columns."""
    more: dict[str, None] = {}
    names = {each: cell_pieces(each)[0] for each in table.columns}
    for row in table.rows:
        cells = {}
        for name, value in row.cells.items():
            cells[names[name]], *rest = cell_pieces(value)
            for number, piece in enumerate(rest, 2):
                further = f"{names[name]} ({number})"
                cells[further], more[further] = piece, None
        row.cells, row.marks = cells, {names[name]: each for name, each in row.marks.items()}
    return Table(table.title, [*names.values(), *more], {names[each] for each in table.amounts}, table.rows)


def has_formulas(sheets: Collection[Any]) -> bool:
    cells = (cell for each in sheets for cell in each._cells.values())
    return any(cell.data_type == "f" and cell.value not in _TRUTH_VALUES for cell in cells)


def _set(cell: Any, value: Any) -> None:
    if isinstance(value, str) and ISO_DATE.fullmatch(value) and value >= "1900-03":
        with contextlib.suppress(ValueError):
            cell.value = datetime.date.fromisoformat(value)
            return
    cell.value = value
    if isinstance(value, str):
        cell.data_type = "s"


def _plain(value: Any) -> Any:
    """The same for what we wrote and for what a spreadsheet program has saved of it."""
    if isinstance(value, str):
        text = value.replace("x005F_", "").replace("_x000D_", "\r").replace("\r\n", "\n").replace("\r", "\n")
        return _TRUTH_VALUES.get(text, text or None)
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _key(cells: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(str(_plain(cells.get(name)) or "") for name in KEY_COLUMNS)


def _range(left: int | None, top: int, right: int | None, bottom: int) -> str:
    return f"{get_column_letter(left or 1)}{top}:{get_column_letter(right or 1)}{bottom}"
