"""Placing words on print that could not be read, such as another script, by how wide they should be."""

from collections import deque
from collections.abc import Iterator, Sequence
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
        (last,) = deque(_word_by_word(words[:_WORDS_FOR_SCALE, None] * _SCALES, ink, spans, costs), maxlen=1)
        scale = _SCALES[last.best.min(axis=1).argmin()]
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


class _Costs(NamedTuple):
    """The least costs of the words so far. Each has a row for each scale, and a column for each place in the ink."""

    best: Floats
    # If the last word has each count of runs; if it has none; and the lesser of the two.
    tried: Floats
    skipping: Floats
    own: Floats
    # Whether the word before a skipped one was skipped too.
    goes_on: NDArray[np.bool_]


def _word_by_word(words: Floats, ink: Ink, spans: Floats, costs: Floats) -> Iterator[_Costs]:
    """`words` has each word's width at each scale."""
    places, skipped = np.arange(len(ink.widths) + 1), _cost_of_skipping(ink)
    starts = (places - np.arange(1, _MOST_BLOTS + 1)[:, None]).clip(0)
    best = np.tile(skipped + _SKIP * (places > 0), (words.shape[1], 1))
    skipping = np.full(best.shape, np.inf)
    for width in words[:, :, None, None]:
        tried = best[:, starts] + costs + (spans - np.log(width)) ** 2 / (2 * (_VARIANCE + _SHORT_VARIANCE / width))
        goes_on, skipping = skipping <= best + _SKIP, np.minimum(skipping, best + _SKIP) + _WORD
        own = np.minimum(tried.min(axis=1), skipping)
        best = np.minimum(own, np.minimum.accumulate(own - skipped, axis=1) + skipped + _SKIP)
        yield _Costs(best, tried, skipping, own, goes_on)


def _cost_of_skipping(ink: Ink) -> Floats:
    """From its start to each place."""
    return np.asarray(_EM * np.concatenate(([0], np.cumsum(ink.widths))))


def _align(words: Floats, ink: Ink, spans: Floats, costs: Floats) -> Fit:
    places, skipped, moves = np.arange(len(ink.widths) + 1), _cost_of_skipping(ink), []
    for (best,), (tried,), (skipping,), (own,), (goes_on,) in _word_by_word(words[:, None], ink, spans, costs):
        # The cheapest place from which to skip ink up to here.
        origins = np.maximum.accumulate(np.where(own - skipped <= np.minimum.accumulate(own - skipped), places, 0))
        counts = np.where(tried.min(axis=0) <= skipping, tried.argmin(axis=0) + 1, 0)
        moves.append((np.where(best < own, origins, places).astype(np.int32), counts.astype(np.int8), goes_on))
    place = len(places) - 1
    cost, blots, is_skipping = float(best[place]), [], False
    for origins, counts, goes_on in reversed(moves):
        place = place if is_skipping else int(origins[place])
        count = 0 if is_skipping else int(counts[place])
        blots.append(range(place - count, place))
        is_skipping, place = not count and bool(goes_on[place]), place - count
    return Fit(blots[::-1], cost)
