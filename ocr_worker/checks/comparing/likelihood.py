"""How much likelier the recogniser finds its own reading of some print than another."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.spelling import plain
from ocr_worker.checks.witness.values import KEPT, PrintedWord, Steps

# A character that is not among a step's likeliest is taken to have this share of the last one's probability.
_UNLISTED = 0.1
# For a reading that the steps do not spell, such as a raised digit: the certainty at which it counts, and its lead.
_VERY_SURE, _CLEAR_LEAD, _SLIGHT_LEAD = 0.95, 10, 2
_LONGEST = 200
# Their capitals differ from them only in size.
_ONE_SHAPE = str.maketrans("COSUVWXZKP", "cosuvwxzkp")


def as_compared(text: str, *, with_case: bool) -> str:
    """It keeps the text's length."""
    return text.translate(_ONE_SHAPE) if with_case else "".join(each.lower()[0] for each in text)


def lead(own: str, other: str, words: Sequence[PrintedWord], *, with_case: bool) -> float:
    """As a natural logarithm. Both texts are `as_compared`, and `words` are what was read as `own`."""
    if not (steps := b"".join(each.steps for each in words)):
        return math.inf
    characters, probabilities = Steps.unpacked(steps)
    symbols = {each: index for index, each in enumerate(dict.fromkeys(own + other), 1)}
    codes, places = np.unique(characters, return_inverse=True)
    columns = np.array([symbols.get(_spelled(code, with_case), 0) for code in codes.tolist()])[places]
    if max(len(own), len(other)) > _LONGEST or not {symbols[each] for each in own} <= set(columns[:, 0].tolist()):
        return _CLEAR_LEAD if min(each.certainty for each in words) >= _VERY_SURE else _SLIGHT_LEAD
    # A space counts as no character, and so does a sign that was read and is not compared. A mere rival does not.
    counts = (columns > 0) | (characters <= ord(" ")) | (np.arange(KEPT) == 0)
    table = np.zeros((len(columns), len(symbols) + 1))
    np.add.at(table, (np.arange(len(columns))[:, None], columns), probabilities * counts)
    table = np.maximum(table, _UNLISTED * probabilities[:, -1:]).clip(1e-9)
    first, second = (_log_likelihood([symbols[each] for each in text], table) for text in (own, other))
    # The steps also hold signs that `own` leaves out, such as a full stop. They must not make it seem unlikely.
    return max(first, float(np.log(probabilities[:, 0]).sum())) - second


@functools.cache
def _spelled(code: int, with_case: bool) -> str:
    return as_compared(plain(chr(code)), with_case=with_case)


def _log_likelihood(symbols: Sequence[int], steps: NDArray[np.float64]) -> float:
    """CTC's forward sum, over every way in which the steps can spell the symbols."""
    states = np.zeros(2 * len(symbols) + 1, np.int64)
    states[1::2] = symbols
    # A blank may be skipped, unless it parts two equal symbols.
    can_skip = (states[2:] != 0) & (states[2:] != states[:-2])
    sums, total = np.eye(1, len(states))[0], 0.0
    for step in steps:
        reached = sums.copy()
        reached[1:] += sums[:-1]
        reached[2:] += sums[:-2] * can_skip
        sums = reached * step[states]
        total += np.log(scale := sums.sum())
        sums /= scale
    return float(total + np.log(sums[-2:].sum() + 1e-300))
