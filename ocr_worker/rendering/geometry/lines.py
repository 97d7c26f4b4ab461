"""A region's lines of print, and the marks of ink along each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ocr_worker.model.boxes import Box
from ocr_worker.rendering.geometry import straightening
from ocr_worker.rendering.geometry.blocks import Block, cell_orders, page_blocks, table_cells
from ocr_worker.rendering.geometry.mask import (
    BAND,
    Integers,
    Mask,
    band_counts,
    letter_height,
    letter_mask,
    runs_of,
    wipe_rules,
)
from ocr_worker.rendering.pixels import Pixels, turn
from ocr_worker.rendering.values import Arrangement


@dataclass(frozen=True)
class Frame:
    """How to get from the levelled pixels of a region back to its page."""

    page_size: tuple[int, int]
    # The region's left, top, right and bottom, in the page's pixels.
    edges: tuple[int, int, int, int]
    turned: bool
    falls: Integers | None = None
    leans: Integers | None = None

    def boxes(self, edges: NDArray[np.float64]) -> list[Box]:
        """For rows of left, top, right and bottom."""
        edges = edges.astype(np.float64)
        if self.leans is not None:
            edges[:, ::2] -= self.leans.take(edges[:, 1:2].astype(np.int64), mode="clip")
        if self.falls is not None:
            falls = self.falls.take(edges[:, ::2].astype(np.int64) // BAND, mode="clip")
            edges[:, 1::2] += np.sort(falls, axis=1)
        left, top, right, _ = self.edges
        if self.turned:
            edges = edges[:, [3, 0, 1, 2]] * (-1, 1, -1, 1)
        on_page = (edges + (right if self.turned else left, top) * 2) * 1000 / (self.page_size * 2)
        rounded = np.hstack((np.floor(on_page[:, :2] + 0.25), np.ceil(on_page[:, 2:] - 0.25)))
        return list(map(tuple, rounded.clip(0, 1000).astype(np.int64).tolist()))


@dataclass(frozen=True)
class RegionInk:
    """A mark is a stretch of a line with ink in every column of pixels: a letter, or letters that touch."""

    arrangement: Arrangement
    frame: Frame
    # One row for each line: its top, its baseline and its bottom.
    lines: Integers
    # One row for each mark: its line, its left and its right.
    marks: Integers
    # For each mark: it lies low on the line, as a dot, a dash or an underscore does.
    is_low: NDArray[np.bool_]
    # The orders in which the lines may have been read.
    orders: tuple[Sequence[int], ...]
    # The lines end sharply at their baselines, as handwriting and pictures do not.
    is_typeset: bool
    # Ink within these boxes need not be in this region's text.
    excused: tuple[Box, ...] = ()


def find_lines(
    region: Pixels, arrangement: Arrangement, frame: Frame, excused: tuple[Box, ...] = ()
) -> RegionInk | None:
    """None where there is nothing like a line of print."""
    mask = letter_mask(turn(region, 270) if frame.turned else region)
    bands = band_counts(mask)
    if not (letter := letter_height(bands)):
        return None
    falls = leans = None
    if _lines_run_together(bands, letter) and bands.shape[1] > 2:
        slope = straightening.slope_of(bands)
        falls = straightening.follow_lines(bands, slope)
        mask = straightening.levelled(mask, falls)
        if arrangement in ("table", "page"):
            leans = straightening.leans_of(len(mask), (falls[-1] - falls[0]) / (len(falls) - 1))
            mask = straightening.upright(mask, leans)
    rule_lengths, upright_rules = wipe_rules(mask, letter, (3 if arrangement == "table" else 5) * letter)
    if arrangement == "table":
        blocks = table_cells(mask, letter, upright_rules)
    else:
        blocks = page_blocks(mask, letter) if arrangement == "page" else [Block(0, 0, mask.shape[1], len(mask))]
    found = [list(_lines_in(mask, block, letter)) for block in blocks]
    if not (lines := [line for of_block in found for line in of_block]):
        return None
    numbers = iter(range(len(lines)))
    by_block = [[next(numbers) for _ in of_block] for of_block in found]
    block_orders = cell_orders(blocks, rule_lengths) if arrangement == "table" else [list(range(len(blocks)))]
    marks, is_low = _marks(mask, lines)
    return RegionInk(
        arrangement,
        Frame(frame.page_size, frame.edges, frame.turned, falls, leans),
        np.array([(line.top, line.baseline, line.bottom) for line in lines]),
        marks,
        is_low,
        tuple([line for block in order for line in by_block[block]] for order in block_orders),
        sorted(line.sharpness for line in lines)[len(lines) // 2] >= (0.72 if len(lines) > 2 else 0.5),
        excused,
    )


@dataclass(frozen=True)
class _Line:
    columns: slice
    top: int
    baseline: int
    bottom: int
    # The share of its fullest row's ink that ends at its baseline.
    sharpness: float


def _lines_run_together(bands: NDArray[np.uint8], letter: int) -> bool:
    tops, bottoms = runs_of(bands.max(axis=1) > 0)
    return bool((bottoms - tops).max() > 1.6 * letter)


def _lines_in(mask: Mask, block: Block, letter: int) -> Iterator[_Line]:
    columns = slice(block.left, block.right)
    area = mask[block.top : block.bottom, columns]
    if (block.left | block.right) % 8:
        profile = area.sum(axis=1, dtype=np.int64)
    else:
        profile = np.bitwise_count(area.view(np.uint64)).sum(axis=1, dtype=np.int64)
    counts = profile.tolist()
    tops, bottoms = runs_of(profile > 0)
    for start, end in zip(tops.tolist(), bottoms.tolist(), strict=True):
        own = letter
        if end - start > 1.9 * letter and area.shape[1] == mask.shape[1]:
            # It may be one line of larger print.
            own = max(letter, letter_height(band_counts(area[start:end])))
        for top, bottom in _parted(profile, start, end, own):
            # A line that the region's edge cuts through belongs to a neighbour.
            is_at_edge = block.top + top <= 0 or block.top + bottom >= len(mask)
            if bottom - top >= (0.62 if is_at_edge else 0.42) * letter:
                yield _measured(counts[top:bottom], columns, block.top + top)


def _parted(profile: Integers, top: int, bottom: int, letter: int) -> list[tuple[int, int]]:
    """Cuts lines that touch apart, at the rows with least ink."""
    waiting, parts, margin = [(top, bottom)], [], max(2, round(0.7 * letter))
    while waiting:
        top, bottom = waiting.pop()
        if bottom - top > max(1.8 * letter, 2 * margin):
            rows = profile[top:bottom]
            lower_peak = np.minimum(np.maximum.accumulate(rows), np.maximum.accumulate(rows[::-1])[::-1])
            depths = ((rows + 1) / (lower_peak + 1))[margin:-margin]
            if depths.min() < 0.4:
                cut = top + margin + int(depths.argmin())
                waiting += [(cut, bottom), (top, cut)]
                continue
        parts.append((top, bottom))
    return parts


def _measured(counts: list[int], columns: slice, top: int) -> _Line:
    peak = max(counts)
    # Specks, and the tails of the neighbouring lines, are no part of it.
    rows = [row for row, count in enumerate(counts) if 50 * count > peak]
    baseline = 1 + next(row for row in reversed(rows) if 10 * counts[row] > 3 * peak)
    reach = 1 + len(rows) // 12
    drop = max(counts[max(0, baseline - 1 - reach) : baseline]) - min([*counts, 0][baseline : baseline + reach])
    return _Line(columns, top + rows[0], top + baseline, top + rows[-1] + 1, drop / peak)


def _marks(mask: Mask, lines: Sequence[_Line]) -> tuple[Integers, NDArray[np.bool_]]:
    """Ink below the baseline is left out: tails and underlines would close the gaps between words."""
    width = mask.shape[1] + 1
    high, low = np.zeros((2, len(lines), width), np.uint8)
    for index, line in enumerate(lines):
        middle = line.top + max(1, (line.baseline - line.top) * 53 // 100)
        np.bitwise_or.reduce(mask[line.top : middle, line.columns], out=high[index, line.columns])
        np.bitwise_or.reduce(mask[middle : line.baseline, line.columns], out=low[index, line.columns])
    starts, ends = runs_of((high | low).view(np.bool_).ravel())
    is_low = ~np.logical_or.reduceat(high.view(np.bool_).ravel(), starts)
    return np.column_stack((starts // width, starts % width, ends % width)), is_low
