"""A region's marks of ink, grouped into runs that should each be one word."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ocr_worker.alignment.tokens import Text
from ocr_worker.rendering.geometry.lines import RegionInk
from ocr_worker.rendering.geometry.mask import Integers, runs_of

Floats = NDArray[np.float64]

# The height from a line's top to its baseline.
_LINE_EMS, _IDEOGRAPH_EMS = 0.7, 0.98
_SHORTEST_LEADER = 4


@dataclass(frozen=True)
class Runs:
    """In reading order. Each array has one entry for each run."""

    lines: Integers
    # In pixels.
    lefts: Integers
    rights: Integers
    # In ems, as far as the height of the lines tells how large one is.
    widths: Floats
    # The gap before it, in the same ems and as a multiple of the widest gap within a run. Both are 0 at a line's start.
    gaps: Floats
    gap_ratios: Floats

    def __len__(self) -> int:
        return len(self.widths)

    def only(self, indexes: Sequence[int]) -> "Runs":
        return Runs(*(values[list(indexes)] for values in vars(self).values()))


class Marks:
    """A region's marks in one reading order, without its dot leaders."""

    def __init__(self, ink: RegionInk, order: Sequence[int], text: Text) -> None:
        kept = np.ones(len(ink.marks), np.bool_)
        starts, ends = runs_of(ink.is_low)
        for index in (ends - starts >= _SHORTEST_LEADER).nonzero()[0]:
            kept[starts[index] : ends[index]] = False
        marks, self._is_low = ink.marks[kept], ink.is_low[kept]
        if text.is_right_to_left or ink.arrangement == "table":
            direction = -1 if text.is_right_to_left else 1
            sequence = np.lexsort((direction * marks[:, 1], np.argsort(order)[marks[:, 0]]))
            marks, self._is_low = marks[sequence], self._is_low[sequence]
        self._lines, self._lefts, self._rights = marks.T
        self._text, self._em = text, _em_sizes(ink, text)[self._lines]
        self._starts_line = np.ones(len(marks), np.bool_)
        self._starts_line[1:] = self._lines[1:] != self._lines[:-1]
        self._gaps = np.zeros(len(marks))
        self._gaps[1:] = np.maximum(self._lefts[1:] - self._rights[:-1], self._lefts[:-1] - self._rights[1:])
        self._gaps[self._starts_line] = 0
        self._gaps /= self._em

    def __len__(self) -> int:
        return len(self._lines)

    def gap_by_count(self) -> float:
        """The widest gap within a word, if the text has the right number of words."""
        if self._text.is_ideographic:
            return 0.42
        widths = np.arange(0.11, 0.62, 0.02)
        wider = len(self) - np.sort(self._gaps).searchsorted(widths)
        misfit = np.abs(wider + np.count_nonzero(self._starts_line) - len(self._text.tokens))
        best = (misfit == misfit.min()).nonzero()[0]
        return float(widths[best[len(best) // 3]])

    def gap_by_size(self) -> float:
        """The same, from how the gaps fall into narrow and wide ones."""
        roots = np.sqrt(np.sort(self._gaps[~self._starts_line]).clip(max=0.8))
        if self._text.is_ideographic or len(roots) < 2:
            return 0.3
        # Otsu's method: the split with the most variance between its two sides.
        below = np.arange(1, len(roots))
        split = int(((roots - roots.mean()).cumsum()[:-1] ** 2 / (below * (len(roots) - below))).argmax())
        return float(np.clip(roots[split] * roots[split + 1] + 0.001, 0.13, 0.55))

    def runs(self, widest_gap: float) -> Runs:
        starts = (self._starts_line | (self._gaps > widest_gap)).nonzero()[0]
        lefts, rights = np.minimum.reduceat(self._lefts, starts), np.maximum.reduceat(self._rights, starts)
        # A lone dot or dash is no word, in the text as in the ink.
        kept = ~np.logical_and.reduceat(self._is_low, starts) & (rights - lefts > 0.06 * self._em[starts])
        starts, lefts, rights = starts[kept], lefts[kept], rights[kept]
        gaps = self._gaps[starts]
        return Runs(self._lines[starts], lefts, rights, (rights - lefts) / self._em[starts], gaps, gaps / widest_gap)


def _em_sizes(ink: RegionInk, text: Text) -> Floats:
    """The size of an em in pixels, for each line. Only a whole page is expected to have print of several sizes."""
    heights = ink.lines[:, 2 if text.is_ideographic else 1] - ink.lines[:, 0]
    of_marks = np.sort(heights[ink.marks[:, 0]])
    usual = of_marks[len(of_marks) // 2]
    is_usual = (ink.arrangement != "page") | (np.abs(np.log(heights / usual)) < 0.17)
    return np.asarray(np.where(is_usual, usual, heights) / (_IDEOGRAPH_EMS if text.is_ideographic else _LINE_EMS))
