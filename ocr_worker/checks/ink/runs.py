"""A region's marks of ink, grouped into runs that should each be one word."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.lines import RegionInk, Shape
from ocr_worker.checks.ink.mask import Integers, runs_of
from ocr_worker.checks.ink.tokens import Text

Floats = NDArray[np.float64]

# The height from a line's top to its baseline, in ems. All widths below are in ems too.
_LINE_EMS, _IDEOGRAPH_EMS = 0.7, 0.98
# Lines whose heights differ by less than this, as a logarithm, have print of one size.
_SAME_SIZE = 0.17
# So many dots or dashes in a row lead the eye, and are no word.
_SHORTEST_LEADER = 4
# The widest gap within a word lies in this range, from tight italics to a typewriter.
_WORD_GAPS = np.arange(0.11, 0.62, 0.02)
# Of those that give the right number of words, one this far from the narrowest is taken. Split words mend easily.
_AMONG_EQUAL_GAPS = 1 / 3
# Without the text to go by, it is kept to this range. Wider gaps count as this one, or columns would set the split.
_LIKELY_WORD_GAPS, _WIDEST_SPACE = (0.13, 0.55), 0.8
# Between ideographs, only punctuation leaves a gap. These are the widest and the narrowest guess at it.
_IDEOGRAPH_GAP, _NARROW_GAP = 0.42, 0.3
# No space between words is wider, not even in a justified line. A wider gap parts two phrases, such as two columns.
PHRASE_GAP = 1.3
# So many letters, as in "0.00" or "SR", are no tick and no dirt.
_SURE_LETTERS = 2
# The usual width of a letter, and the least; and the widest dot, which is narrower than a dash.
_LETTER_EMS, _HAIRLINE, _WIDEST_DOT = 0.6, 0.06, 0.33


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
    # How many of its marks are shaped like letters. Letters that touch count by their width.
    letters: Floats

    def __len__(self) -> int:
        return len(self.widths)

    @cached_property
    def starts_line(self) -> NDArray[np.bool_]:
        return np.asarray(self.gaps == 0)

    @cached_property
    def starts_phrase(self) -> NDArray[np.bool_]:
        return self.starts_line | (self.gaps > PHRASE_GAP)

    def are_surely_print(self, indexes: range) -> bool:
        return bool(self.letters[indexes.start : indexes.stop].sum() >= _SURE_LETTERS)

    def scaled(self, scales: Floats | float) -> "Runs":
        """In ems that are so many times larger."""
        return replace(self, widths=self.widths / scales, gaps=self.gaps / scales)

    def only(self, indexes: Sequence[int]) -> "Runs":
        chosen = np.array(indexes, np.intp)
        return Runs(*(getattr(self, field.name)[chosen] for field in fields(self)))


class Marks:
    """A region's marks in one reading order, without its dot leaders."""

    def __init__(self, ink: RegionInk, order: Sequence[int], text: Text) -> None:
        kept = np.ones(len(ink.marks), np.bool_)
        starts, ends = runs_of(ink.shapes == Shape.LOW)
        for index in (ends - starts >= _SHORTEST_LEADER).nonzero()[0]:
            kept[starts[index] : ends[index]] = False
        marks, self._shapes = ink.marks[kept], ink.shapes[kept]
        if text.is_right_to_left or ink.arrangement == "table":
            direction = -1 if text.is_right_to_left else 1
            sequence = np.lexsort((direction * marks[:, 1], np.argsort(order)[marks[:, 0]]))
            marks, self._shapes = marks[sequence], self._shapes[sequence]
        self._lines, self._lefts, self._rights = marks.T
        self._text, self._em = text, _em_sizes(ink, text)[self._lines]
        self._starts_line = np.ones(len(marks), np.bool_)
        self._starts_line[1:] = self._lines[1:] != self._lines[:-1]
        self._gaps = np.zeros(len(marks))
        self._gaps[1:] = np.maximum(self._lefts[1:] - self._rights[:-1], self._lefts[:-1] - self._rights[1:])
        self._gaps[self._starts_line] = 0
        self._gaps /= self._em
        self._close_up_decimal_marks()
        by_width = np.maximum(1, (self._rights - self._lefts) / self._em // _LETTER_EMS)
        self._letters = np.where(self._shapes == Shape.LETTER, by_width, 0)

    def _close_up_decimal_marks(self) -> None:
        """A till leaves as much room on both sides of a decimal mark as others leave between words."""
        before, after = self._gaps[:-1], self._gaps[1:]
        is_dot = ((self._shapes == Shape.LOW) & (self._rights - self._lefts < _WIDEST_DOT * self._em))[:-1]
        is_centred = (before < 2 * after) & (after < 2 * before) & (after < PHRASE_GAP)
        dots = (is_dot & is_centred).nonzero()[0]
        self._gaps[dots] = self._gaps[dots + 1] = _HAIRLINE

    def __len__(self) -> int:
        return len(self._lines)

    def gap_by_count(self) -> float:
        """The widest gap within a word, if the text has the right number of words."""
        if self._text.is_ideographic:
            return _IDEOGRAPH_GAP
        wider = len(self) - np.sort(self._gaps).searchsorted(_WORD_GAPS)
        misfit = np.abs(wider + np.count_nonzero(self._starts_line) - len(self._text.tokens))
        best = (misfit == misfit.min()).nonzero()[0]
        return float(_WORD_GAPS[best[int(_AMONG_EQUAL_GAPS * len(best))]])

    def gap_by_size(self) -> float:
        """The same, from how the gaps fall into narrow and wide ones."""
        roots = np.sqrt(np.sort(self._gaps[~self._starts_line]).clip(max=_WIDEST_SPACE))
        if self._text.is_ideographic or len(roots) < 2:
            return _NARROW_GAP
        # Otsu's method: the split with the most variance between its two sides.
        below = np.arange(1, len(roots))
        split = int(((roots - roots.mean()).cumsum()[:-1] ** 2 / (below * (len(roots) - below))).argmax())
        return float(np.clip(np.nextafter(roots[split] * roots[split + 1], 1), *_LIKELY_WORD_GAPS))

    def runs(self, widest_gap: float) -> Runs:
        starts = (self._starts_line | (self._gaps > widest_gap)).nonzero()[0]
        lefts, rights = np.minimum.reduceat(self._lefts, starts), np.maximum.reduceat(self._rights, starts)
        letters, em = np.add.reduceat(self._letters, starts), self._em[starts]
        # A lone dot, dash or colon is no word, in the text as in the ink.
        shapes = np.maximum.reduceat(self._shapes, starts)
        is_word = (shapes > Shape.SPECK) | ((shapes == Shape.SPECK) & (rights - lefts > _LETTER_EMS * em))
        kept = is_word & (rights - lefts > _HAIRLINE * em)
        lines, lefts, rights, letters, em = (each[kept] for each in (self._lines[starts], lefts, rights, letters, em))
        # Where a dot or a colon stands between two runs, the wider of its two gaps counts.
        gaps = np.zeros(len(lines))
        if len(lines) > 1:
            indexes = kept.nonzero()[0]
            gaps[1:] = np.maximum.reduceat(self._gaps[starts[: indexes[-1] + 1]], indexes[:-1] + 1)
            gaps[1:] *= lines[1:] == lines[:-1]
        return Runs(lines, lefts, rights, (rights - lefts) / em, gaps, gaps / widest_gap, letters)


def _em_sizes(ink: RegionInk, text: Text) -> Floats:
    """The size of an em in pixels, for each line. Only a whole page is expected to have print of several sizes."""
    heights = ink.lines[:, 2 if text.is_ideographic else 1] - ink.lines[:, 0]
    of_marks = np.sort(heights[ink.marks[ink.shapes == ink.shapes.max(), 0]])
    usual = of_marks[len(of_marks) // 2]
    is_usual = (ink.arrangement != "page") | (np.abs(np.log(heights / usual)) < _SAME_SIZE)
    return np.asarray(np.where(is_usual, usual, heights) / (_IDEOGRAPH_EMS if text.is_ideographic else _LINE_EMS))
