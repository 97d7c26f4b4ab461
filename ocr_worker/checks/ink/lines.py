"""A region's lines of print, and the marks of ink along each."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink import straightening
from ocr_worker.checks.ink.blocks import Block, cell_orders, page_blocks, table_cells
from ocr_worker.checks.ink.mask import (
    BAND,
    Integers,
    Mask,
    band_counts,
    letter_height,
    letter_mask,
    runs_of,
    wipe_rules,
)
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.rendering.ink import is_blank, is_faint
from ocr_worker.rendering.pixels import Pixels, turn
from ocr_worker.rendering.values import Arrangement

# Shares of a line's height. A colon is narrower and has less ink, and an "l" has more.
_SPECK_WIDTH, _SPECK_HEIGHT = 0.3, 0.6
# In print, this share of a line's fullest row ends at its baseline. One or two short lines may show less.
_SHARP, _SHARP_IN_FEW_LINES = 0.72, 0.5
# Print fills a fifth of the boxes of its marks or more, and a pen less than this.
_PEN_FILL = 0.175
# In pixels. A lower line is a dashed rule.
_LOWEST_LINE = 5
# In widths of a character: the least height of a column of them, and the least gap between two columns.
_SHORTEST_COLUMN, _LEAST_COLUMN_GAP = 2.5, 0.25


class Shape(enum.IntEnum):
    """What a mark looks like."""

    # A dot, a dash or an underscore.
    LOW = 0
    # A colon, a quotation mark or dirt.
    SPECK = 1
    # An "l", a "1", a tick or a bar of a barcode.
    STROKE = 2
    # A line down through it meets two strokes or more.
    LETTER = 3


@dataclass(frozen=True)
class Frame:
    """How to get from the levelled pixels of a region back to its page."""

    page_size: tuple[int, int]
    # The region's left, top, right and bottom, in the page's pixels.
    edges: tuple[int, int, int, int]
    turned: bool
    falls: Integers | None = None
    leans: Integers | None = None

    @cached_property
    def box(self) -> Box:
        return box_around([(1000 * np.array(self.edges) / (self.page_size * 2)).tolist()])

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


def _no_rows() -> Integers:
    return np.zeros((0, 3), np.int64)


@dataclass(frozen=True)
class RegionInk:
    """A mark is a stretch of a line with ink in every column of pixels: a letter, or letters that touch."""

    arrangement: Arrangement
    frame: Frame
    # One row for each line: its top, its baseline and its bottom. There are none where nothing looks like print.
    lines: Integers = field(default_factory=_no_rows)
    # One row for each mark: its line, its left and its right.
    marks: Integers = field(default_factory=_no_rows)
    # Each mark's `Shape`.
    shapes: Integers = field(default_factory=_no_rows)
    # The orders in which the lines may have been read.
    orders: tuple[Sequence[int], ...] = ()
    # The lines end sharply at their baselines, as handwriting and pictures do not.
    is_typeset: bool = False
    # Its strokes are far thinner, for their size, than those of print.
    is_handwritten: bool = False
    # The paper has no more on it than grain, a little dirt, or what shows through from its back.
    is_blank: bool = False
    # The same ink, if its gaps suggest that it runs down the page.
    as_columns: "RegionInk | None" = None
    # Ink within these boxes need not be in this region's text.
    excused: tuple[Box, ...] = ()


def find_lines(region: Pixels, arrangement: Arrangement, frame: Frame, excused: tuple[Box, ...] = ()) -> RegionInk:
    if (is_pale := is_faint(region)) and is_blank(region):
        # Grain would be cut into lines, which a short text can fit by chance.
        return RegionInk(arrangement, frame, is_blank=True)
    mask = letter_mask(turn(region, 270) if frame.turned else region)
    may_be_columns = arrangement in ("lines", "page") and _stands_in_columns(mask)
    found = _lines_of(mask, arrangement, frame, excused) or RegionInk(arrangement, frame)
    if may_be_columns:
        found = replace(found, as_columns=find_lines(region, "columns", replace(frame, turned=True), excused))
    return replace(found, is_blank=is_pale or (not len(found.lines) and is_blank(region)))


def _stands_in_columns(mask: Mask) -> bool:
    """Characters that are set down the page have wider gaps beside them than below them."""
    lefts, rights = runs_of(np.bitwise_or.reduce(mask.view(np.uint64), axis=0).view(np.bool_))
    tops, bottoms = runs_of(mask.view(np.uint64).max(axis=1) > 0)
    if not len(lefts) or bottoms[-1] - tops[0] < _SHORTEST_COLUMN * (width := (rights - lefts).max()):
        return False
    # A gap within a character, as in 川, is narrower.
    beside = [gap for gap in (lefts[1:] - rights[:-1]).tolist() if gap > _LEAST_COLUMN_GAP * width]
    below = np.median(tops[1:] - bottoms[:-1]) if len(tops) > 1 else 0
    return bool(np.median(beside) > below if beside else rights[-1] - lefts[0] < 2 * width)


def _lines_of(mask: Mask, arrangement: Arrangement, frame: Frame, excused: tuple[Box, ...]) -> RegionInk | None:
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
    marks, shapes = _marks(mask, lines)
    sharpness = sorted(line.sharpness for line in lines)[len(lines) // 2]
    heights = np.array([line.bottom - line.top for line in lines])[marks[:, 0]]
    is_handwritten = bool(sum(line.area for line in lines) < _PEN_FILL * heights @ (marks[:, 2] - marks[:, 1]))
    return RegionInk(
        arrangement,
        Frame(frame.page_size, frame.edges, frame.turned, falls, leans),
        np.array([(line.top, line.baseline, line.bottom) for line in lines]),
        marks,
        shapes,
        tuple([line for block in order for line in by_block[block]] for order in block_orders),
        is_typeset=sharpness >= (_SHARP if len(lines) > 2 else _SHARP_IN_FEW_LINES) and not is_handwritten,
        is_handwritten=is_handwritten,
        excused=excused,
    )


@dataclass(frozen=True)
class _Line:
    columns: slice
    top: int
    baseline: int
    bottom: int
    # The share of its fullest row's ink that ends at its baseline.
    sharpness: float
    # Its pixels of ink.
    area: int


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
    if 3 * (baseline - rows[0]) < rows[-1] - rows[0]:
        # That was the bar of a lone "7" or "T".
        baseline = rows[-1] + 1
    reach = 1 + len(rows) // 12
    drop = max(counts[max(0, baseline - 1 - reach) : baseline]) - min([*counts, 0][baseline : baseline + reach])
    return _Line(columns, top + rows[0], top + baseline, top + rows[-1] + 1, drop / peak, sum(counts))


def _marks(mask: Mask, lines: Sequence[_Line]) -> tuple[Integers, Integers]:
    """The marks and their shapes. Ink below the baseline is left out: tails and underlines would join words."""
    width = mask.shape[1] + 1
    # For each line and column: its ink in the line's upper and lower half, and how many strokes cross it.
    high, low, strokes = np.zeros((3, len(lines), width), np.uint8)
    for index, line in enumerate(lines):
        area = mask[line.top : line.baseline, line.columns]
        middle = max(1, len(area) * 53 // 100)
        np.add.reduce(area[:middle], out=high[index, line.columns])
        np.add.reduce(area[middle:], out=low[index, line.columns])
        np.add.reduce((area[1:] > area[:-1]).view(np.uint8), out=strokes[index, line.columns])
        strokes[index, line.columns] += area[0]
    ink = (high + low).ravel()
    starts, ends = runs_of(ink > 0)
    heights = np.array([line.baseline - line.top for line in lines])[starts // width]
    shapes = np.full(len(starts), Shape.STROKE)
    shapes[np.maximum.reduceat(strokes.ravel(), starts) > 1] = Shape.LETTER
    is_narrow = ends - starts < _SPECK_WIDTH * heights
    shapes[is_narrow] = Shape.STROKE
    shapes[is_narrow & (np.maximum.reduceat(ink, starts) < _SPECK_HEIGHT * heights)] = Shape.SPECK
    shapes[np.maximum.reduceat(high.ravel(), starts) == 0] = Shape.LOW
    shapes[heights < _LOWEST_LINE] = Shape.LOW
    return np.column_stack((starts // width, starts % width, ends % width)), shapes
