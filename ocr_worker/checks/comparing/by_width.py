"""Placing words on print that could not be read, such as another script, by how wide they should be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# A word has at most so many runs of ink.
_MOST_BLOTS = 14
# Costs: to begin to skip words or ink, to skip a word, to skip an em of ink, and for a word to go on in the next line.
_SKIP, _WORD, _EM, _BREAK = 4, 1.6, 0.5, 3
# The cost of a gap that is as wide as a space within a word, or as narrow as none after it.
_WRONG_GAP = 3
# The variance of a width's logarithm: for any word, and more for a short one.
_VARIANCE, _SHORT_VARIANCE = 0.012, 0.03
# Ems for each height of a line, as they are tried.
_SCALES = (0.75, 0.85, 0.95, 1.05, 1.15, 1.3, 1.45)
_WORDS_FOR_SCALE = 40
# The mean cost of a word up to which the words are taken to be those of this print.
_GOOD_FIT = 1.2
_MOST_PLACES = 8_000_000
Floats = NDArray[np.float64]


class Ink(NamedTuple):
    """Runs of ink in reading order. Lengths are in heights of their line."""

    widths: Floats
    # Before each one. It is infinite at the start of a line.
    gaps: Floats


class Fit(NamedTuple):
    # For each word, its runs of ink. They are empty for a word that has none.
    blots: list[range]
    cost: float


def fit(words: Floats, ink: Ink) -> Fit | None:
    """`words` are widths in ems. None unless they fit well."""
    if not len(words) or not len(ink.widths) or len(words) * len(ink.widths) > _MOST_PLACES:
        return None
    inner = np.sort(ink.gaps[np.isfinite(ink.gaps)])[::-1]
    spaces = min(len(inner), max(0, len(words) - int(np.isinf(ink.gaps).sum())))
    space = float(np.clip(inner[spaces - 1 : spaces + 1].mean() if spaces else 0.3, 0.1, 0.45))
    spans, costs = _spans(ink, space)
    in_words = float(ink.widths.sum() + ink.gaps[ink.gaps < space].sum())
    best = _align(words * np.clip(in_words / words.sum(), _SCALES[0], _SCALES[-1]), ink, spans, costs)
    if best.cost > _GOOD_FIT / 2 * len(words):
        first = words[:_WORDS_FOR_SCALE]
        scale = min(_SCALES, key=lambda each: _align(first * each, ink, spans, costs, to_the_end=False).cost)
        best = min(best, _align(words * scale, ink, spans, costs), key=lambda each: each.cost)
    placed = [index for index, each in enumerate(best.blots) if each]
    if 2 * len(placed) < len(words) and 2 * sum(map(len, best.blots)) < len(ink.widths):
        return None
    return best if placed and _misfit(words, best.blots, placed, spans, costs) <= _GOOD_FIT else None


def _misfit(words: Floats, blots: Sequence[range], placed: list[int], spans: Floats, costs: Floats) -> float:
    where = [len(blots[each]) - 1 for each in placed], [blots[each].stop for each in placed]
    errors = spans[where] - np.log(words[placed])
    errors -= np.median(errors) if len(placed) > 2 else 0
    return float(np.mean(errors**2 / (2 * (_VARIANCE + _SHORT_VARIANCE / words[placed])) + costs[where]))


def _spans(ink: Ink, space: float) -> tuple[Floats, Floats]:
    """For each count of runs and each place where they end: the logarithm of their width, and what their gaps cost."""
    starts_a_line = np.isinf(ink.gaps)
    gaps = np.where(starts_a_line, 0, ink.gaps)
    within = np.where(starts_a_line, _BREAK, _WRONG_GAP * (gaps / space - 0.9).clip(0, 3))
    after = np.append(_WRONG_GAP * (1 - ink.gaps[1:] / space).clip(0), 0)
    reach, paid = np.cumsum(ink.widths + gaps), np.cumsum(within)
    spans, costs = np.zeros((2, _MOST_BLOTS, len(gaps) + 1))
    costs[:] = np.inf
    for count in range(1, min(_MOST_BLOTS, len(gaps)) + 1):
        first, last = slice(len(gaps) - count + 1), slice(count - 1, None)
        spans[count - 1, count:] = np.log((reach[last] - reach[first] + ink.widths[first]).clip(0.01))
        costs[count - 1, count:] = paid[last] - paid[first] + after[last]
    return spans, costs


def _align(words: Floats, ink: Ink, spans: Floats, costs: Floats, *, to_the_end: bool = True) -> Fit:
    places = np.arange(len(ink.widths) + 1)
    starts = (places - np.arange(1, _MOST_BLOTS + 1)[:, None]).clip(0)
    skipped = _EM * np.concatenate(([0], np.cumsum(ink.widths)))
    best, skipping, moves = skipped + _SKIP * (places > 0), np.full(len(places), np.inf), []
    for width in words.tolist():
        tried = best[starts] + costs + (spans - np.log(width)) ** 2 / (2 * (_VARIANCE + _SHORT_VARIANCE / width))
        counts = tried.argmin(axis=0)
        goes_on, matching = skipping <= best + _SKIP, tried[counts, places]
        skipping = np.minimum(skipping, best + _SKIP) + _WORD
        own = np.minimum(matching, skipping)
        # The cheapest place from which to skip ink up to here.
        lowest = np.minimum.accumulate(own - skipped)
        origins = np.maximum.accumulate(np.where(own - skipped <= lowest, places, 0))
        origins = np.where(lowest + skipped + _SKIP < own, origins, places)
        best = np.minimum(own, lowest + skipped + _SKIP)
        moves.append((origins.astype(np.int32), np.where(matching <= skipping, counts + 1, 0).astype(np.int8), goes_on))
    place = len(places) - 1 if to_the_end else int(best.argmin())
    cost, blots, is_skipping = float(best[place]), [], False
    for origins, counts, goes_on in reversed(moves):
        place = place if is_skipping else int(origins[place])
        count = 0 if is_skipping else int(counts[place])
        blots.append(range(place - count, place))
        is_skipping, place = not count and bool(goes_on[place]), place - count
    return Fit(blots[::-1], cost)
