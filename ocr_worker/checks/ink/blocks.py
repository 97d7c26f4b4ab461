"""Cutting a level mask into a page's columns or a table's cells, in reading order."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.mask import Integers, Mask, chunk_counts, runs_of


class Block(NamedTuple):
    """In pixels of the mask."""

    left: int
    top: int
    right: int
    bottom: int


def page_blocks(mask: Mask, letter: int) -> list[Block]:
    return _columns(chunk_counts(mask) > 1, Block(0, 0, mask.shape[1], len(mask)), letter, depth=3)


def table_cells(mask: Mask, letter: int, upright_rules: Mask | None) -> list[Block]:
    """Row by row. A cell of several lines may come as one for each line."""
    cells = []
    for top, bottom in _slabs(chunk_counts(mask).sum(axis=1) > 2, letter):
        lefts, rights = runs_of(mask[top:bottom].max(axis=0) > 0)
        parted = lefts[1:] - rights[:-1] > 1.1 * letter
        if upright_rules is not None:
            rules_so_far = np.append(0, upright_rules[(top + bottom) // 2].cumsum())
            parted |= rules_so_far[lefts[1:]] > rules_so_far[rights[:-1]]
        cells += [Block(left, top, right, bottom) for left, right in _joined(lefts, rights, parted)]
    return cells


def cell_orders(cells: Sequence[Block], rule_lengths: Integers) -> list[list[int]]:
    """The orders in which the cells may have been read, because the ink does not say where a row ends.

    A row is one line; or what lies between two rules; or it goes on until the first column has print again.
    """
    tops = sorted({cell.top for cell in cells})
    left, right = min(cell.left for cell in cells), max(cell.right for cell in cells)
    rules_so_far = (rule_lengths > (right - left) / 2).cumsum()
    first_column_end = float(np.median([cell.right for cell in cells if cell.left < left + (right - left) / 20]))
    in_first_column = {cell.top for cell in cells if cell.left < first_column_end}
    orders = [list(range(len(cells)))]
    for rows in (rules_so_far[tops], np.cumsum([top in in_first_column for top in tops])):
        row_at = dict(zip(tops, rows.tolist(), strict=True))
        places, row, column_left, column_right = {}, None, 0, 0
        for index in sorted(orders[0], key=lambda index: (row_at[cells[index].top], cells[index].left)):
            cell = cells[index]
            if row_at[cell.top] != row or cell.left >= column_right:
                row, column_left, column_right = row_at[cell.top], cell.left, 0
            column_right = max(column_right, cell.right)
            places[index] = (row, column_left, cell.top, cell.left)
        if (order := sorted(places, key=places.__getitem__)) not in orders:
            orders.append(order)
    return orders


def _columns(inked: NDArray[np.bool_], block: Block, letter: int, depth: int) -> list[Block]:
    """Lines that share a gutter stay together, and are then cut at it."""
    area = inked[block.top : block.bottom, block.left // 8 : block.right // 8]
    groups: list[tuple[int, int, NDArray[np.bool_]]] = []
    for top, bottom in _slabs(area.max(axis=1), letter):
        columns = area[top:bottom].max(axis=0)
        if groups and _gutters(together := groups[-1][2] | columns, letter):
            groups[-1] = (groups[-1][0], bottom, together)
        else:
            groups.append((top, bottom, columns))
    blocks = []
    for top, bottom, columns in groups:
        whole = block._replace(top=block.top + top, bottom=block.top + bottom)
        gutters = _gutters(columns, letter) if depth and bottom - top > 4 * letter else []
        edges = [block.left, *(block.left + 8 * gutter for gutter in gutters), block.right]
        parts = [whole._replace(left=left, right=right) for left, right in pairwise(edges)]
        blocks += [each for part in parts for each in _columns(inked, part, letter, depth - 1)] if gutters else parts
    return blocks


def _gutters(columns: NDArray[np.bool_], letter: int) -> list[int]:
    """The gaps with a column of prose on each side, in chunks of 8 pixels. A table's columns are narrower."""
    lefts, rights = runs_of(columns)
    parts = _joined(lefts, rights, 8 * (lefts[1:] - rights[:-1]) > 0.7 * letter)
    return [left for left, right in parts if 8 * (right - left) > 12 * letter][1:]


def _slabs(inked_rows: NDArray[np.bool_], letter: int) -> list[tuple[int, int]]:
    tops, bottoms = runs_of(inked_rows)
    is_tall = bottoms - tops >= 0.4 * letter
    return list(zip(tops[is_tall].tolist(), bottoms[is_tall].tolist(), strict=True))


def _joined(starts: Integers, ends: Integers, parted: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The runs, with each joined to the next unless they are `parted`."""
    if not len(starts):
        return []
    return list(zip(starts[np.append(True, parted)].tolist(), ends[np.append(parted, True)].tolist(), strict=True))
