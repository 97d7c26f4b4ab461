"""The best pairing of tokens with runs of ink, by dynamic programming.

A step pairs one or two tokens with up to three runs, and earns the logarithm of how much better their widths agree
than chance would have it. A jump passes over any number of either, at a fixed price.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ocr_worker.alignment.runs import Floats, Runs

_JUMP = 5.0
_JUMP_OVER_FORMULA = 1.0
_MISSED_SPACE = 2.5
_MISREAD = 5.0
_MISSED_SPACE_EMS, _HYPHEN_EMS = 0.22, 0.22
_NEVER = 1e6


@dataclass(frozen=True)
class Expected:
    """The tokens' widths. Each array has one entry for each token."""

    widths: Floats
    variances: Floats
    is_formula: Sequence[bool]
    # Whether a token may go on in the next line with no hyphen.
    breaks_anywhere: bool

    def __len__(self) -> int:
        return len(self.widths)

    def only(self, indexes: Sequence[int]) -> "Expected":
        formulas = [self.is_formula[index] for index in indexes]
        return Expected(self.widths[list(indexes)], self.variances[list(indexes)], formulas, self.breaks_anywhere)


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
    return _one_to_one(expected, runs, scale) or _search(expected, runs, scale)


def likely_scale(expected: Expected, runs: Runs) -> tuple[float, int]:
    """The scale at which most stretches of tokens agree with some stretch of runs, and how many do."""
    length = min(3 if len(expected) * len(runs) < 40_000 else 5, len(expected), len(runs))
    ratios = np.log(runs.widths + 0.3, dtype=np.float32) - np.log(expected.widths + 0.3, dtype=np.float32)[:, None]
    rows, columns = len(expected) - length + 1, len(runs) - length + 1
    steps = [ratios[step : step + rows, step : step + columns] for step in range(length)]
    lowest, highest = steps[0], steps[0]
    for step in steps[1:]:
        lowest, highest = np.minimum(lowest, step), np.maximum(highest, step)
    tokens, starts = (highest - lowest < 0.04 * length).nonzero()
    sums = [np.convolve(widths, np.ones(length), "valid") for widths in (expected.widths, runs.widths)]
    scales = np.log(sums[1][starts] / sums[0][tokens])
    if not len(scales := np.sort(scales[np.abs(scales) < 0.55])):
        return 1, 0
    near = scales.searchsorted(scales + 0.04) - scales.searchsorted(scales - 0.04)
    best = int((near - 2 * np.abs(scales)).argmax())
    return float(np.exp(scales[best])), int(near[best])


def _rewards(widths: Floats, variances: Floats) -> Floats:
    """For a perfect fit. By chance, a run's width would lie anywhere within a range that grows with the token's."""
    return np.asarray(np.log((2 + 0.6 * widths) / np.sqrt(2 * np.pi * variances)))


def _one_to_one(expected: Expected, runs: Runs, scale: float) -> Matching | None:
    if len(expected) != len(runs):
        return None
    misfits = (runs.widths / scale - expected.widths) ** 2 / (2 * expected.variances)
    if misfits.max() > _MISREAD:
        return None
    score = float((_rewards(expected.widths, expected.variances) - misfits).sum())
    return Matching([Pair(index, index + 1, index, index + 1) for index in range(len(runs))], score)


def _step_costs(expected: Expected, runs: Runs, scale: float) -> Floats:
    """By the step's last token; then 2 or 1 tokens; then 3, 2 or 1 runs; then by its last run."""
    widths, variances = np.ones((2, len(expected), 2))
    widths[:, 1], variances[:, 1] = expected.widths, expected.variances
    widths[1:, 0] = expected.widths[:-1] + expected.widths[1:] + _MISSED_SPACE_EMS
    variances[1:, 0] = expected.variances[:-1] + expected.variances[1:]
    token_costs = (_MISSED_SPACE / (1 + expected.breaks_anywhere), 0) - _rewards(widths, variances)

    starts_line = runs.gaps == 0
    hyphen, line_break = (0, 0.2) if expected.breaks_anywhere else (_HYPHEN_EMS, 1.5)
    joints = np.where(starts_line, -hyphen, np.minimum(runs.gaps, 0.7) / scale)
    joint_costs = np.where(starts_line, line_break, np.minimum(0.5 + 1.3 * runs.gap_ratios, 4))
    inks, ink_costs = np.zeros((2, 3, len(runs)))
    inks[2] = runs.widths / scale
    for row in (1, 0):
        inks[row, 1:] = inks[row + 1, :-1] + (joints + inks[2])[1:]
        ink_costs[row, 1:] = ink_costs[row + 1, :-1] + joint_costs[1:]

    costs = inks.astype(np.float32) - widths.astype(np.float32)[:, :, None, None]
    costs *= costs
    # Only a single token and a single run may be a misread word.
    as_misread = _MISREAD + 0.4 * costs[:, 1, 2]
    costs *= (0.5 / variances).astype(np.float32)[:, :, None, None]
    np.minimum(costs[:, 1, 2], as_misread, out=costs[:, 1, 2])
    costs += token_costs.astype(np.float32)[:, :, None, None]
    costs += ink_costs.astype(np.float32)
    return costs  # type: ignore[return-value]


def _search(expected: Expected, runs: Runs, scale: float) -> Matching:
    steps = _step_costs(expected, runs, scale)
    # The least cost of the first i tokens and j runs stands in row i + 1 and column j + 2.
    padded = np.full((len(expected) + 2, len(runs) + 3), _NEVER, np.float32)
    least = padded[1:, 2:]
    least[0], least[0, 0] = _JUMP, 0
    down, across = padded.strides
    before_step = as_strided(padded, steps.shape, (down, down, across, across))
    after_jump = np.full(len(runs) + 1, _JUMP, np.float32)
    for token, (step, before, row) in enumerate(zip(steps, before_step, least[1:], strict=True)):
        step += before
        np.minimum.reduce(step.reshape(6, -1), out=row[1:])
        if expected.is_formula[token]:
            np.minimum(row, np.minimum.accumulate(least[token]) + _JUMP_OVER_FORMULA, out=row)
        np.minimum(after_jump, np.minimum.accumulate(row) + _JUMP, out=after_jump)
        np.minimum(row, after_jump, out=row)

    pairs, token, run = [], len(expected), len(runs)
    while token and run:
        options, cost = steps[token - 1, :, :, run - 1].ravel().tolist(), least.item(token, run)
        if cost in options:
            fewer_tokens, fewer_runs = divmod(options.index(cost), 3)
            pairs.append(Pair(token - 2 + fewer_tokens, token, run - 3 + fewer_runs, run))
            token, run = pairs[-1].token, pairs[-1].run
        elif (
            expected.is_formula[token - 1] and (above := least[token - 1, : run + 1]).min() + _JUMP_OVER_FORMULA == cost
        ):
            token, run = token - 1, int(above.argmin())
        else:
            token, run = divmod(int(least[: token + 1, : run + 1].argmin()), run + 1)
    return Matching(pairs[::-1], -float(least[-1, -1]))
