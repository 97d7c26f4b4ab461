"""The rows of a region with one fault planted. Each comes with what was changed."""

import random
from collections.abc import Iterator
from typing import Any

from ocr_worker.markup.scripts import has_digit
from stand_ins.printed import prose


def _is_a_grid(region: Any) -> bool:
    return bool(region.kind == "table" and all(cell[1:] == (1, 1) for row in region.rows for cell in row))


def with_one_dropped(region: Any, _: random.Random) -> Iterator[tuple[Any, list[Any]]]:
    """Each line or row that has a letter or a digit, and each column."""
    for index, row in enumerate(region.rows):
        if any(map(str.isalnum, row if isinstance(row, str) else "".join(cell[0] for cell in row))):
            yield row, region.rows[:index] + region.rows[index + 1 :]
    for index in range(len(region.rows[0]) if _is_a_grid(region) else 0):
        yield f"column {index}", [row[:index] + row[index + 1 :] for row in region.rows]


def with_one_invented(region: Any, chance: random.Random) -> Iterator[tuple[Any, list[Any]]]:
    """A line of one to eight words, or a row of new amounts."""
    for index, row in enumerate(region.rows):
        new: Any = " ".join(prose(chance.random(), chance.randint(1, 8)))
        if region.kind == "table":
            new = [(f"{chance.uniform(1, 999):.2f}" if column else new, 1, 1) for column in range(len(row))]
        yield new, [*region.rows[:index], new, *region.rows[index:]]


def with_one_moved(region: Any, _: random.Random) -> Iterator[tuple[Any, list[Any]]]:
    """A value changes places with the cell beside it or below it, which may be empty."""
    rows = region.rows if _is_a_grid(region) else []
    for row, column, (down, across) in (
        (r, c, d) for r in range(1, len(rows)) for c in range(len(rows[0])) for d in ((0, 1), (1, 0))
    ):
        if row + down < len(rows) and column + across < len(rows[0]):
            moved, one, other = [list(each) for each in rows], rows[row][column], rows[row + down][column + across]
            moved[row][column], moved[row + down][column + across] = other, one
            yield from [((one[0], other[0], down), moved)] * (has_digit(one[0] + other[0]) and one != other)
