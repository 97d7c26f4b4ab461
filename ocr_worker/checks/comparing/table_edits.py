"""Putting lost print into a table's cells, with new rows and columns where it needs them."""

import html
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ocr_worker.checks.comparing.cells import COLUMNS, ROWS, Band, Grid, band_of, gap_between
from ocr_worker.checks.comparing.sheet import Place

# An index, or the place before it where a new row or column goes.
_Slot = float
_Edit = tuple[int, str]


def lies_in(grid: Grid, places: Mapping[int, Place]) -> bool:
    """For a table among other text: within its rows, or as a row of several cells just above or below it."""
    top, bottom = min(each.top for each in grid.places.values()), max(each.bottom for each in grid.places.values())
    left, right = min(each.left for each in grid.places.values()), max(each.right for each in grid.places.values())
    if any(top < each.middle < bottom for each in places.values()):
        return any(
            each.left < right + 10 * each.height and each.right > left - 10 * each.height for each in places.values()
        )
    is_near = any(max(top - each.bottom, each.top - bottom) < 3 * each.height for each in places.values())
    return is_near and len({_slot(each, grid.bands(COLUMNS), COLUMNS) for each in places.values()}) > 1


def with_cells_filled(
    text: str, grid: Grid, places: Mapping[int, Place], lines: Sequence[Place], texts: Mapping[int, str]
) -> str | None:
    """For each lost piece there is its place, that of the whole line that it is a part of, and its text."""
    table = grid.table
    if not texts or any(len(each.rows) > 1 for each in table.cells):
        return None
    rows, columns = (
        _slots({index: lines[index] for index in texts}, grid.bands(axis), axis) for axis in (ROWS, COLUMNS)
    )
    new: dict[tuple[_Slot, _Slot], str] = defaultdict(str)
    for index in sorted(texts, key=lambda each: (places[each].top // places[each].height, places[each].left)):
        own = html.escape(texts[index], quote=False) if table.is_html else texts[index].replace("|", "\\|")
        new[rows[index], columns[index]] = f"{new[rows[index], columns[index]]} {own}".strip()
    new_columns = sorted({column for _, column in new if column % 1})
    is_above_pipes = not table.is_html and any(row < 0 for row, _ in new)
    if is_above_pipes or (new_columns and any(len(each.columns) > 1 for each in table.cells)):
        return None
    edits = [
        *_in_rows_that_are_there(text, grid, new, new_columns, places, rows, columns),
        *_new_rows(grid, new, new_columns),
    ]
    for position, added in sorted(edits, key=lambda each: each[0])[::-1]:
        text = text[:position] + added + text[position:]
    return text


def _slot(place: Place, bands: Mapping[int, Band], axis: int) -> _Slot:
    own = band_of(place, axis)
    gap, index = min(((gap_between(own, band), index) for index, band in bands.items()), default=(1, 0))
    if gap < -0.3:
        return index
    return max((index for index, band in bands.items() if band[0] < own[0]), default=min(bands, default=0) - 1) + 0.5


def _slots(places: Mapping[int, Place], bands: Mapping[int, Band], axis: int) -> dict[int, _Slot]:
    """Several new rows or columns between the same two get slots in their order."""
    slots, last, count = {}, None, 0
    for index in sorted(places, key=lambda each: band_of(places[each], axis)):
        slot, own = _slot(places[index], bands, axis), band_of(places[index], axis)
        if slot % 1:
            count += last is None or gap_between(own, last) > -0.3
            last = own
        slots[index] = slot + count / 1000 * bool(slot % 1)
    return slots


def _in_rows_that_are_there(
    text: str,
    grid: Grid,
    new: Mapping[tuple[_Slot, _Slot], str],
    new_columns: Sequence[_Slot],
    places: Mapping[int, Place],
    rows: Mapping[int, _Slot],
    columns: Mapping[int, _Slot],
) -> Iterator[_Edit]:
    table = grid.table
    for cell in table.cells:
        row, is_rule = cell.rows.start, not table.is_html and cell.rows.start == 1
        for column in (each for each in cell.columns if (row, each) in new):
            first = min(
                (places[each] for each in rows if (rows[each], columns[each]) == (row, column)),
                key=lambda each: each.top,
            )
            there = grid.places.get(cell)
            comes_first = there and (first.left < there.left if first.is_in_row_with(there) else first.top < there.top)
            content = text[slice(*cell.content)]
            if comes_first:
                yield cell.content[1] - len(content.lstrip()), f"{new[row, column]} "
            else:
                yield (
                    cell.content[0] + len(content.rstrip()),
                    " " * (bool(content.strip()) or not table.is_html) + new[row, column],
                )
        for slot in new_columns:
            added = _cell(table.is_html, "---" if is_rule else new.get((row, slot), ""))
            if slot // 1 == cell.columns.start:
                yield cell.span[1], added
            elif slot < 0 and not cell.columns.start:
                yield cell.span[0], added


def _new_rows(grid: Grid, new: Mapping[tuple[_Slot, _Slot], str], new_columns: Sequence[_Slot]) -> Iterator[_Edit]:
    table = grid.table
    columns = sorted([*range(max(each.columns.stop for each in table.cells)), *new_columns])
    for row in sorted({row for row, _ in new if row % 1}):
        cells = "".join(_cell(table.is_html, new.get((row, column), "")) for column in columns)
        if table.is_html:
            yield table.row_spans[int(row)][1] if row > 0 else table.row_spans[0][0], f"<tr>{cells}</tr>"
        else:
            # The second row of pipes only aligns the columns.
            yield table.row_spans[max(1, int(row))][1], f"\n{cells}|"


def _cell(is_html: bool, content: str) -> str:
    return f"<td>{content}</td>" if is_html else f"| {content} "
