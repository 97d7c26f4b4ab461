"""A table as a grid, which may come from several regions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ocr_worker.model.boxes import Box


# Named tuples, because a long table has hundreds of thousands of these, and they are made twice as fast.
class Origin(NamedTuple):
    page: int
    # The region's index on its page.
    region: int
    box: Box


class Cell(NamedTuple):
    # Its content as HTML, and as a person would type it.
    html: str
    text: str
    colspan: int = 1
    rowspan: int = 1
    # Its text with its marks inside, if it has any. Its HTML has them too.
    marked: str = ""


EMPTY_CELL = Cell("", "")


class Row(NamedTuple):
    # Those that start in this row.
    cells: tuple[Cell, ...]
    # Two for a row that a page break split. Each box is an estimate, from the row's place in its region.
    origins: tuple[Origin, ...]


@dataclass(frozen=True)
class Table:
    header: tuple[Row, ...]
    body: tuple[Row, ...]
    width: int
    # From a <caption> inside the table.
    title: str = ""

    @property
    def has_merged_cells(self) -> bool:
        return any(cell.colspan > 1 or cell.rowspan > 1 for row in (*self.header, *self.body) for cell in row.cells)


def without_rowspans(rows: Sequence[Row]) -> Iterator[list[Cell]]:
    """Each row's cells from left to right, with a cell that reaches down repeated in each of its rows."""
    # By column: a cell from above, and how many more rows it covers.
    above: dict[int, tuple[Cell, int]] = {}
    for row in rows:
        if not above and all(cell.rowspan == 1 for cell in row.cells):
            yield list(row.cells)
            continue
        cells, column, own, below = [], 0, list(reversed(row.cells)), {}
        while own or above:
            if reached := [start for start in above if start <= column]:
                cell, rows_left = above.pop(min(reached))
            else:
                cell = own.pop() if own else EMPTY_CELL
                cell, rows_left = cell._replace(rowspan=1), cell.rowspan
            if rows_left > 1:
                below[column] = (cell, rows_left - 1)
            cells.append(cell)
            column += cell.colspan
        above = below
        yield cells


def spread(rows: Sequence[Row], width: int = 0) -> list[list[str]]:
    """Each row as plain text for every column. A merged cell's text stands in each place that it covers."""
    if any(cell.colspan > 1 or cell.rowspan > 1 for row in rows for cell in row.cells):
        texts = [[cell.text for cell in cells for _ in range(cell.colspan)] for cells in without_rowspans(rows)]
    else:
        texts = [[cell.text for cell in row.cells] for row in rows]
    return [row + [""] * (width - len(row)) for row in texts]
