"""Aligning line with line, for a text that keeps the lines of its print, as that of a receipt or an address does.

A till changes its font from one line to the next, and its letters break up. The lengths of whole lines still agree.
"""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.matching import Expected, Matching, Pair, match, match_at_widest_gaps
from ocr_worker.checks.ink.runs import Marks, Runs
from ocr_worker.checks.ink.search import Alignment, in_each_font
from ocr_worker.checks.ink.tokens import Text

_MOST_LINES, _MOST_WORDS_IN_A_LINE = 80, 24
# With a larger share of the text in formulas, the length of its lines is not known.
_MOST_IN_FORMULAS = 0.15
# In ems.
_SPACE = 0.45
# A line's scale, as a logarithm: its standard deviation about the region's, and that of the region's about 1.
_LINE_SPREAD, _REGION_SPREAD = 0.09, 0.25
# A line in another font is at most so many times wider or narrower.
_FURTHEST_FONT = 2.6
# A line that seems wider than this may only lack words, so its spaces are not taken to be wider still.
_WIDEST_SPACING = 1.4
# Only more lines than this show which scale is the region's usual one.
_FEWEST_FOR_A_USUAL_SCALE = 2
# Prices, as the natural logarithm of how rare each thing is.
_OTHER_FONT = 2.5
_DROPPED_LINE, _LINE_OF_DIRT, _INVENTED_LINE = 3.5, 1.0, 5.0
# Two lines of the print are one in the text, or the reverse.
_JOINED_LINES = 4.5
# Leaving a phrase out must make a line fit better by so much, or it is unsure whether the text lacks it. A line's
# first phrase is seldom left out, and takes twice as much.
_DROPPED_PHRASE = 3.0
# For each word that a line has more or fewer than runs, and the most for one line.
_MISCOUNT, _MOST_MISCOUNT = 0.4, 1.5
# Below this mean score for a line, the lines of the text are not those of the print.
_LEAST_MEAN_SCORE = -4.5


@dataclass(frozen=True)
class _Line:
    # Its tokens or its runs.
    indexes: range
    ems: float
    price_of_skipping: float

    def __add__(self, other: "_Line") -> "_Line":
        return _Line(range(self.indexes.start, other.indexes.stop), self.ems + _SPACE + other.ems, math.inf)


@dataclass(frozen=True)
class _Try:
    """One line's words on some of its runs."""

    score: float
    scale: float
    runs: list[int]
    # Its indexes count from the line's first token, and within `runs`.
    matching: Matching
    is_clear: bool = True


def align_by_line(text: Text, ink: RegionInk) -> Alignment | None:
    """None where the text's lines are not those of the ink. Each line's runs are scaled to fit its tokens."""
    token_ranges = _ranges(np.diff(text.lines, prepend=-1) > 0)
    is_eligible = ink.arrangement == "lines" and len(ink.lines) <= min(_MOST_LINES, 2 * len(token_ranges) + 1)
    if not is_eligible or max(map(len, token_ranges)) > _MOST_WORDS_IN_A_LINE:
        return None
    fonts, marks = in_each_font(text), Marks(ink, ink.orders[0], text)
    if fonts[0].widths[fonts[0].is_formula].sum() > _MOST_IN_FORMULAS * fonts[0].widths.sum():
        return None
    runs = marks.runs(marks.gap_by_size())
    widths = np.mean([font.widths for font in fonts], axis=0)
    texts = [_Line(each, widths[each].sum() + _SPACE * (len(each) - 1), _INVENTED_LINE) for each in token_ranges]
    inks = [_ink_line(runs, each) for each in _ranges(runs.starts_line)]
    if not inks or len(texts) > 2 * len(inks):
        return None
    price, scale, lines = min(
        (_pair_lines(texts, inks, scale) for scale in _scales(texts, inks)), key=lambda each: each[0]
    )
    pairs, scales, unsure = [], np.full(len(runs), scale), set[int]()
    # The prices of the lines that were skipped or joined. Those of the others are counted again with their words.
    score = sum(_price_of_pair(*each, scale) for each in lines) - price
    for of_text, of_ink in lines:
        found = _pair_words(fonts, runs, of_text, of_ink, scale if len(lines) > _FEWEST_FOR_A_USUAL_SCALE else None)
        scales[of_ink.indexes] = found.scale
        pairs += _in_the_region(found.matching.pairs, of_text.indexes, found.runs)
        unsure.update(() if found.is_clear else of_ink.indexes)
        score += found.score
    if not lines or score < _LEAST_MEAN_SCORE * max(len(texts), len(inks)):
        return None
    return Alignment(fonts[0], runs.scaled(scales), 1, pairs, score, frozenset(unsure))


def _ranges(starts: NDArray[np.bool_]) -> list[range]:
    return [range(*ends) for ends in itertools.pairwise([*starts.nonzero()[0].tolist(), len(starts)])]


def _ink_line(runs: Runs, indexes: range) -> _Line:
    ems = runs.widths[indexes].sum() + np.minimum(runs.gaps[indexes[1:]], _SPACE).sum()
    return _Line(indexes, float(ems), _DROPPED_LINE if runs.are_surely_print(indexes) else _LINE_OF_DIRT)


def _scales(texts: Sequence[_Line], inks: Sequence[_Line]) -> set[float]:
    """From pairing the lines from the top, and from the bottom."""
    return {
        statistics.median_low(ink.ems / text.ems for text, ink in zip(texts[::step], inks[::step], strict=False))
        for step in (1, -1)
    }


def _price_of_scale(scale: float, usual: float | None) -> float:
    distance = abs(math.log(scale / (usual or 1)))
    in_same_font = (distance / (_LINE_SPREAD if usual else _REGION_SPREAD)) ** 2 / 2
    return min(in_same_font, _OTHER_FONT + distance) if distance < math.log(_FURTHEST_FONT) else in_same_font


def _price_of_pair(text: _Line, ink: _Line, scale: float) -> float:
    miscount = min(_MOST_MISCOUNT, _MISCOUNT * abs(len(text.indexes) - len(ink.indexes)))
    return miscount + _price_of_scale(ink.ems / text.ems, scale)


def _pair_lines(
    texts: Sequence[_Line], inks: Sequence[_Line], scale: float
) -> tuple[float, float, list[tuple[_Line, _Line]]]:
    """The least price, the scale, and the lines that belong together."""

    def steps_to(text: int, ink: int) -> Iterator[tuple[tuple[int, int], float, list[tuple[_Line, _Line]]]]:
        if ink:
            yield (text, ink - 1), inks[ink - 1].price_of_skipping, []
        if text:
            yield (text - 1, ink), texts[text - 1].price_of_skipping, []
        for text_count, ink_count in ((1, 1), (1, 2), (2, 1)):
            if text >= text_count and ink >= ink_count:
                of_text = texts[text - 2] + texts[text - 1] if text_count > 1 else texts[text - 1]
                of_ink = inks[ink - 2] + inks[ink - 1] if ink_count > 1 else inks[ink - 1]
                price = _price_of_pair(of_text, of_ink, scale) + _JOINED_LINES * (text_count != ink_count)
                yield (text - text_count, ink - ink_count), price, [(of_text, of_ink)]

    best: dict[tuple[int, int], tuple[float, list[tuple[_Line, _Line]]]] = {(0, 0): (_price_of_scale(scale, None), [])}
    more_inks = len(inks) - len(texts)
    for text in range(len(texts) + 1):
        # Only near the diagonal, so that the work grows with the number of lines, and not with its square.
        for ink in range(max(0, text + min(0, more_inks) - 1), min(len(inks), text + max(0, more_inks) + 1) + 1):
            ways = [
                (best[before][0] + price, best[before][1] + pair)
                for before, price, pair in steps_to(text, ink)
                if before in best
            ]
            if ways:
                best[text, ink] = min(ways, key=lambda way: way[0])
    price, pairs = best[len(texts), len(inks)]
    return price, scale, pairs


def _pair_words(fonts: Sequence[Expected], runs: Runs, text: _Line, ink: _Line, usual_scale: float | None) -> _Try:
    """The line is tried whole, without each phrase, and without all from each phrase on."""
    first, end = ink.indexes.start, ink.indexes.stop
    starts = runs.only(ink.indexes).scaled(min(_WIDEST_SPACING, ink.ems / text.ems)).starts_phrase
    phrases = [range(first + each.start, first + each.stop) for each in _ranges(starts)]
    omissions = {range(0)} | {range(each.start, stop) for each in phrases for stop in (each.stop, end)}
    # Those that leave no print out, and those that do.
    tries: tuple[list[_Try], list[_Try]] = ([], [])
    for omitted in sorted(omissions - {ink.indexes}, key=lambda each: (len(each), each.start)):
        kept = [run for run in ink.indexes if run not in omitted]
        own = runs.only(kept)
        scale = _ink_line(own, range(len(own))).ems / text.ems
        own, omits_print = own.scaled(scale), runs.are_surely_print(omitted)
        # No word reaches over two phrases.
        printed = sum(runs.are_surely_print(each) for each in phrases if each.start not in omitted)
        price = _price_of_scale(scale, usual_scale) + _INVENTED_LINE * max(0, printed - len(text.indexes))
        for font in fonts:
            expected = font.only(text.indexes)
            matching = match(expected, own, float(own.widths.sum() / expected.widths.sum()))
            if len(own) > len(expected) >= printed:
                matching = max(matching, match_at_widest_gaps(expected, own), key=lambda each: each.score)
            tries[omits_print].append(latest := _Try(matching.score - price, scale, kept, matching))
            if not omitted and len(matching.pairs) == len(expected) == len(own) and latest.score > 0:
                return latest
    whole, without = (max(each, key=lambda one: one.score, default=tries[0][0]) for each in tries)
    if without.score <= whole.score:
        return whole
    return replace(
        without, is_clear=without.score - whole.score > _DROPPED_PHRASE * (1 if first in without.runs else 2)
    )


def _in_the_region(pairs: Sequence[Pair], tokens: range, runs: Sequence[int]) -> list[Pair]:
    """With the region's indexes. Tokens and runs that were jumped over together become a pair."""
    ends = [Pair(0, 0, 0, 0), *pairs, Pair(len(tokens), len(tokens), len(runs), len(runs))]
    jumped = (Pair(one.token_end, two.token, one.run_end, two.run) for one, two in itertools.pairwise(ends))
    return [
        Pair(tokens[each.token], tokens[each.token_end - 1] + 1, runs[each.run], runs[each.run_end - 1] + 1)
        for each in sorted([*pairs, *jumped])
        if each.token < each.token_end and each.run < each.run_end
    ]
