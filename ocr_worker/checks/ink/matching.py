"""The best pairing of tokens with runs of ink, by dynamic programming.

A step pairs one or two tokens with up to three runs, and earns the logarithm of how much better their widths agree
than chance would have it. A jump passes over any number of either, at a fixed price.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ocr_worker.checks.ink.runs import Floats, Runs

# Prices, as the natural logarithm of how rare each thing is.
_JUMP = 5.0
_JUMP_OVER_FORMULA = 1.0
# Two words in one run. Between ideographs it is half as much.
_MISSED_SPACE = 2.5
# A word of another width than its run, and what each square em of the difference adds.
_MISREAD, _MISREAD_PER_EM = 5.0, 0.4
# One word in two runs: the least price, what is added for each multiple of a usual gap, and the most.
_SPLIT_WORD, _SPLIT_PER_GAP, _WIDELY_SPLIT_WORD = 0.5, 1.3, 4.0
# One word over two lines: between ideographs, after a full line of prose, and after a short line.
_BREAK_ANYWHERE, _BREAK_IN_PROSE, _BREAK_ELSEWHERE = 0.2, 1.5, 4.0
# One word over two phrases, as a label and the amount far to its right would be.
_ACROSS_PHRASES = 8.0
_NEVER = 1e6

# Tokens times runs. The search keeps 4 bytes for each, and about 60 more for each of the block that it works on.
_LARGEST_SEARCH, _BLOCK_CELLS = 6_000_000, 250_000

# In ems: a space too narrow to see, a hyphen, the widest gap that counts towards a word, and the least line of prose.
_MISSED_SPACE_EMS, _HYPHEN_EMS, _WIDEST_INNER_GAP, _PROSE_LINE_EMS = 0.22, 0.22, 0.7, 10
# By chance, a run's width would lie anywhere in a range of so many ems, plus this share of the token's width.
_CHANCE_EMS, _CHANCE_SHARE = 2, 0.6

# A scale gets a vote from each few tokens that agree with as many runs. A long text needs more, or chance would win.
_VOTERS, _VOTERS_IN_LONG_TEXT, _LONG_TEXT = 3, 5, 40_000
# As logarithms: how closely they must agree, and how far from 1 a font's scale can be.
_SAME_SCALE, _FURTHEST_SCALE = 0.04, 0.55
# Added to each width, so that a pixel more or less on a narrow word does not count.
_STEADYING_EMS = 0.3


@dataclass(frozen=True)
class Expected:
    """The tokens' widths. Each array has one entry for each token."""

    widths: Floats
    variances: Floats
    is_formula: NDArray[np.bool_]
    # Whether a token may go on in the next line with no hyphen.
    breaks_anywhere: bool

    def __len__(self) -> int:
        return len(self.widths)

    def only(self, indexes: Sequence[int]) -> "Expected":
        chosen = list(indexes)
        return Expected(self.widths[chosen], self.variances[chosen], self.is_formula[chosen], self.breaks_anywhere)


class Pair(NamedTuple):
    """Tokens and runs, by their first index and the one after their last."""

    token: int
    token_end: int
    run: int
    run_end: int


@dataclass(frozen=True)
class Matching:
    # In order. What lies between two of them was jumped over.
    pairs: list[Pair]
    score: float


def match(expected: Expected, runs: Runs, scale: float) -> Matching:
    """`scale` is how much wider the ink is than its tokens."""
    if found := _one_to_one(expected, runs, scale):
        return found
    return _search(expected, runs, scale) if can_be_searched(expected, runs) else Matching([], -_NEVER)


def can_be_searched(expected: Expected, runs: Runs) -> bool:
    return len(expected) * len(runs) <= _LARGEST_SEARCH


def likely_scale(expected: Expected, runs: Runs) -> tuple[float, int]:
    """The scale at which most stretches of tokens agree with some stretch of runs, and how many do."""
    length = min(_VOTERS if len(expected) * len(runs) < _LONG_TEXT else _VOTERS_IN_LONG_TEXT, len(expected), len(runs))
    inks, texts = (np.log(widths + _STEADYING_EMS, dtype=np.float32) for widths in (runs.widths, expected.widths))
    rows, columns = len(expected) - length + 1, len(runs) - length + 1
    stride = 1 + rows * columns // _BLOCK_CELLS
    steps = [inks[step : step + columns] - texts[step : step + rows : stride, None] for step in range(length)]
    lowest, highest = steps[0], steps[0]
    for step in steps[1:]:
        lowest, highest = np.minimum(lowest, step), np.maximum(highest, step)
    tokens, starts = (highest - lowest < _SAME_SCALE * length).nonzero()
    sums = [np.convolve(widths, np.ones(length), "valid") for widths in (expected.widths, runs.widths)]
    scales = np.log(sums[1][starts] / sums[0][tokens * stride])
    if not len(scales := np.sort(scales[np.abs(scales) < _FURTHEST_SCALE])):
        return 1, 0
    near = scales.searchsorted(scales + _SAME_SCALE) - scales.searchsorted(scales - _SAME_SCALE)
    # Of two with as many votes, the one nearer to 1 wins.
    best = int((near - np.abs(scales) / _FURTHEST_SCALE).argmax())
    return float(np.exp(scales[best])), int(near[best])


def _rewards(widths: Floats, variances: Floats) -> Floats:
    """For a perfect fit."""
    return np.asarray(np.log((_CHANCE_EMS + _CHANCE_SHARE * widths) / np.sqrt(2 * np.pi * variances)))


def _one_to_one(expected: Expected, runs: Runs, scale: float) -> Matching | None:
    if len(expected) != len(runs):
        return None
    misfits = (runs.widths / scale - expected.widths) ** 2 / (2 * expected.variances)
    if misfits.max() > _MISREAD:
        return None
    score = float((_rewards(expected.widths, expected.variances) - misfits).sum())
    return Matching([Pair(index, index + 1, index, index + 1) for index in range(len(runs))], score)


def match_at_widest_gaps(expected: Expected, runs: Runs) -> Matching:
    """For one line whose letters have broken up into more runs than it has tokens: the widest gaps are its spaces."""
    starts = np.append(0, np.sort(np.argsort(-runs.gaps[1:])[: len(expected) - 1]) + 1)
    widths = np.add.reduceat(runs.widths + runs.gaps, starts) - runs.gaps[starts]
    misfits = (widths * expected.widths.sum() / widths.sum() - expected.widths) ** 2 / (2 * expected.variances)
    score = float((_rewards(expected.widths, expected.variances) - np.minimum(misfits, _MISREAD)).sum())
    ends = itertools.pairwise([*starts.tolist(), len(runs)])
    return Matching([Pair(token, token + 1, *each) for token, each in enumerate(ends)], score)


def _joints(expected: Expected, runs: Runs, scale: float) -> tuple[Floats, Floats]:
    """For each run, if it is one word with the run before: what the gap adds to the word's width, and the price."""
    starts_line, starts_phrase = runs.starts_line, runs.starts_phrase
    widths = np.minimum(runs.gaps, _WIDEST_INNER_GAP) / scale
    costs = np.minimum(_SPLIT_WORD + _SPLIT_PER_GAP * runs.gap_ratios, _WIDELY_SPLIT_WORD)
    if expected.breaks_anywhere:
        return widths, np.where(starts_line, _BREAK_ANYWHERE, costs)
    costs[starts_phrase & (runs.letters > 1)] = _ACROSS_PHRASES
    line_ems = np.bincount(runs.lines, runs.widths)[np.roll(runs.lines, 1)]
    breaks = np.where(line_ems > _PROSE_LINE_EMS, _BREAK_IN_PROSE, _BREAK_ELSEWHERE)
    return np.where(starts_line, -_HYPHEN_EMS, widths), np.where(starts_line, breaks, costs)


def _step_costs(expected: Expected, runs: Runs, scale: float) -> Floats:
    """By the step's last token; then 2 or 1 tokens; then 3, 2 or 1 runs; then by its last run."""
    widths, variances = np.ones((2, len(expected), 2))
    widths[:, 1], variances[:, 1] = expected.widths, expected.variances
    widths[1:, 0] = expected.widths[:-1] + expected.widths[1:] + _MISSED_SPACE_EMS
    variances[1:, 0] = expected.variances[:-1] + expected.variances[1:]
    token_costs = (_MISSED_SPACE / (1 + expected.breaks_anywhere), 0) - _rewards(widths, variances)

    joints, joint_costs = _joints(expected, runs, scale)
    inks, ink_costs = np.zeros((2, 3, len(runs)))
    inks[2] = runs.widths / scale
    for row in (1, 0):
        inks[row, 1:] = inks[row + 1, :-1] + (joints + inks[2])[1:]
        ink_costs[row, 1:] = ink_costs[row + 1, :-1] + joint_costs[1:]

    costs = inks.astype(np.float32) - widths.astype(np.float32)[:, :, None, None]
    costs *= costs
    # Only a single token and a single run may be a misread word.
    as_misread = _MISREAD + _MISREAD_PER_EM * costs[:, 1, 2]
    costs *= (0.5 / variances).astype(np.float32)[:, :, None, None]
    np.minimum(costs[:, 1, 2], as_misread, out=costs[:, 1, 2])
    costs += token_costs.astype(np.float32)[:, :, None, None]
    costs += ink_costs.astype(np.float32)
    return costs  # type: ignore[return-value]


def _search(expected: Expected, runs: Runs, scale: float) -> Matching:
    # The least cost of the first i tokens and j runs stands in row i + 1 and column j + 2.
    padded = np.full((len(expected) + 2, len(runs) + 3), _NEVER, np.float32)
    least = padded[1:, 2:]
    least[0], least[0, 0] = _JUMP, 0
    down, across = padded.strides
    before_step = as_strided(padded, (len(expected), 2, 3, len(runs)), (down, down, across, across))
    block_length = max(1, _BLOCK_CELLS // len(runs))

    def step_costs_from(first: int) -> Floats:
        # A step may take two tokens, so the one before the block is needed too.
        tokens = range(max(0, first - 1), min(len(expected), first + block_length))
        return _step_costs(expected.only(tokens), runs, scale)[first - tokens.start :]

    after_jump = np.full(len(runs) + 1, _JUMP, np.float32)
    for first in range(0, len(expected), block_length):
        steps = step_costs_from(first)
        for token, step in enumerate(steps, first):
            row = least[token + 1]
            step += before_step[token]
            np.minimum.reduce(step.reshape(6, -1), out=row[1:])
            if expected.is_formula[token]:
                np.minimum(row, np.minimum.accumulate(least[token]) + _JUMP_OVER_FORMULA, out=row)
            np.minimum(after_jump, np.minimum.accumulate(row) + _JUMP, out=after_jump)
            np.minimum(row, after_jump, out=row)

    pairs, token, run = [], len(expected), len(runs)
    while token and run:
        if token <= first:
            first = (token - 1) // block_length * block_length
            steps = step_costs_from(first) + before_step[first : first + block_length]
        options, cost = steps[token - 1 - first, :, :, run - 1].ravel().tolist(), least.item(token, run)
        if cost in options:
            fewer_tokens, fewer_runs = divmod(options.index(cost), 3)
            pairs.append(Pair(token - 2 + fewer_tokens, token, run - 3 + fewer_runs, run))
            token, run = pairs[-1].token, pairs[-1].run
        elif (
            expected.is_formula[token - 1] and (above := least[token - 1, : run + 1]).min() + _JUMP_OVER_FORMULA == cost
        ):
            token, run = token - 1, int(above.argmin())
        else:
            earlier = least[: token + 1, : run + 1]
            token = int(earlier.min(axis=1).argmin())
            run = int(earlier[token].argmin())
    return Matching(pairs[::-1], -float(least[-1, -1]))
