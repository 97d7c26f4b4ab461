"""A table's row that a page break cut in two."""

from collections.abc import Sequence

from ocr_worker.markup.scripts import has_no_spaces
from ocr_worker.model.table import Cell, Row, spread
from ocr_worker.structure.data_text import is_numeric
from ocr_worker.structure.grids import cell_of
from ocr_worker.structure.hyphens import hyphen_joint

# A cell in a script with no spaces and no capitals has filled its column only if it has so many characters.
_SHORTEST_FULL_CELL = 8


def mended_row(before: Sequence[Row], after: Sequence[Row], width: int) -> Row | None:
    """The last row before a break and the first after it as one, if that one is certain to be only its rest.

    It must lack a value that every other row has, and hold nothing but words that go on from the cell above.
    """
    upper, lower = before[-1], after[0]
    if any(len(row.cells) != width or any(cell.rowspan > 1 for cell in row.cells) for row in (upper, lower)):
        return None
    others = spread([*before, *after[1:]], width)
    columns = list(zip(*others, strict=False))
    lacks_a_value = any(all(column) and not cell.text for column, cell in zip(columns, lower.cells, strict=False))
    if len(others) < 2 or not lacks_a_value or not any(cell.text for cell in lower.cells):
        return None
    cells = [_mended_cell(*each) for each in zip(upper.cells, lower.cells, columns, strict=False)]
    return None if None in cells else Row(tuple(filter(None, cells)), upper.origins + lower.origins)


def _mended_cell(above: Cell, below: Cell, column: Sequence[str]) -> Cell | None:
    if not below.text:
        return above
    if not above.text or is_numeric(above.text) or is_numeric(below.text):
        return None
    last, first = above.text[-1], below.text[0]
    if has_no_spaces(last) and has_no_spaces(first):
        fills_its_column = len(above.text) >= max(_SHORTEST_FULL_CELL, *map(len, column))
        return cell_of(above.html + below.html) if last.isalpha() and fills_its_column else None
    if above.html[-1] == "-" and above.text[-2:-1].isalpha() and first.islower():
        drops_hyphen, separator = hyphen_joint(above.text[:-1], below.text, "")
        return cell_of(above.html[: -1 if drops_hyphen else None] + separator + below.html)
    rows_start_small = sum(text[:1].islower() for text in column) > 1
    return cell_of(f"{above.html} {below.html}") if first.islower() and not rows_start_small else None
