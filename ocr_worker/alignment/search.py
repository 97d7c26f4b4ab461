"""Trying fonts, gap widths, scales and reading orders, until the text fits the ink or nothing is left to try."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ocr_worker.alignment.matching import Expected, Matching, Pair, likely_scale, match
from ocr_worker.alignment.runs import Marks, Runs
from ocr_worker.alignment.tokens import Text
from ocr_worker.alignment.widths import typewriter_width
from ocr_worker.rendering.geometry.lines import RegionInk

# Tokens times runs. The search takes 24 bytes for each.
_LARGEST_SEARCH = 6_000_000
# The standard deviation of the scale's logarithm, over fonts.
_SCALE_SPREAD, _IDEOGRAPH_SCALE_SPREAD = 0.16, 0.12
_USUAL_GAP = 0.21
_MOST_MOVES = 8
_SCORE_OF_A_MOVE = 8


@dataclass(frozen=True)
class Alignment:
    expected: Expected
    runs: Runs
    scale: float
    # By their tokens. Their runs are in order too, except where text was read in another order than we took the ink in.
    pairs: Sequence[Pair]
    score: float

    def unpaired(self) -> tuple[list[int], list[int]]:
        tokens, runs = np.ones(len(self.expected), np.bool_), np.ones(len(self.runs), np.bool_)
        for pair in self.pairs:
            tokens[pair.token : pair.token_end] = runs[pair.run : pair.run_end] = False
        return tokens.nonzero()[0].tolist(), runs.nonzero()[0].tolist()

    @property
    def is_good(self) -> bool:
        """Good enough to look no further: nearly every token has a run of its own width."""
        paired_runs = sum(pair.run_end - pair.run for pair in self.pairs)
        plain = len(self.expected) - sum(self.expected.is_formula)
        has_formulas = plain < len(self.expected)
        return self.score > 0.9 * plain and (has_formulas or len(self.runs) - paired_runs <= 1 + len(self.runs) // 25)


def align(text: Text, ink: RegionInk) -> Alignment | None:
    marks = Marks(ink, ink.orders[0], text)
    if not text.tokens or not len(marks):
        return None
    widths, variances = np.array([token[2:4] for token in text.tokens]).T
    expected = Expected(widths.clip(0.1), variances, [token.is_formula for token in text.tokens], text.is_ideographic)
    runs = marks.runs(marks.gap_by_count())
    if not 0 < len(expected) * len(runs) <= _LARGEST_SEARCH:
        return None
    best = _at_scale(expected, runs, _scale_of_totals(expected, runs))
    if best.is_good and len(ink.orders) == 1:
        return best
    choices = [(*likely_scale(*choice), *choice) for choice in _choices(text, ink, expected, marks)]
    most_votes = max(choice[1] for choice in choices)
    for scale, _, expected, runs in [choice for choice in choices if choice[1] >= 0.75 * most_votes][:3]:
        best = max(best, _at_scale(expected, runs, scale), key=lambda each: each.score)
    if abs(math.log((scale := _scale_of_pairs(best)) / best.scale)) > 0.015:
        best = max(best, _at_scale(best.expected, best.runs, scale), key=lambda each: each.score)
    return _with_moved_text(best)


def _choices(text: Text, ink: RegionInk, expected: Expected, first: Marks) -> Iterator[tuple[Expected, Runs]]:
    fonts = [expected]
    if not text.is_ideographic:
        widths = [
            token.width if token.is_formula else typewriter_width("".join(text.words[token.first : token.end]))
            for token in text.tokens
        ]
        fonts.append(replace(expected, widths=np.array(widths).clip(0.1)))
    for marks in (first, *(Marks(ink, order, text) for order in ink.orders[1:])):
        by_length = {
            len(runs): runs for runs in map(marks.runs, (marks.gap_by_count(), marks.gap_by_size(), _USUAL_GAP))
        }
        yield from ((font, runs) for runs in by_length.values() if len(runs) for font in fonts)


def _at_scale(expected: Expected, runs: Runs, scale: float) -> Alignment:
    matching = match(expected, runs, scale)
    spread = _IDEOGRAPH_SCALE_SPREAD if expected.breaks_anywhere else _SCALE_SPREAD
    return Alignment(expected, runs, scale, matching.pairs, matching.score - (math.log(scale) / spread) ** 2 / 2)


def _scale_of_totals(expected: Expected, runs: Runs) -> float:
    return float(runs.widths.sum() / expected.widths.sum())


def _scale_of_pairs(alignment: Alignment) -> float:
    expected = alignment.expected
    single = [
        (pair.token, pair.run)
        for pair in alignment.pairs
        if pair.token_end - pair.token == 1 == pair.run_end - pair.run and not expected.is_formula[pair.token]
    ]
    tokens, runs = (list(each) for each in zip(*single, strict=True)) if single else ([], [])
    return float(alignment.runs.widths[runs].sum() / expected.widths[tokens].sum()) if single else alignment.scale


def _with_moved_text(alignment: Alignment) -> Alignment:
    """Pairs what is left of the text with what is left of the ink, as long as that finds more."""
    for _ in range(_MOST_MOVES):
        tokens, runs = alignment.unpaired()
        if min(len(tokens), len(runs)) < 4:
            break
        expected, ink = alignment.expected.only(tokens), alignment.runs.only(runs)
        found: Matching = max(
            (match(expected, ink, scale) for scale in {alignment.scale, likely_scale(expected, ink)[0]}),
            key=lambda each: each.score,
        )
        if found.score < min(_SCORE_OF_A_MOVE, min(len(tokens), len(runs))):
            break
        pairs = [
            Pair(tokens[pair.token], tokens[pair.token_end - 1] + 1, runs[pair.run], runs[pair.run_end - 1] + 1)
            for pair in found.pairs
            if tokens[pair.token_end - 1] - tokens[pair.token] < pair.token_end - pair.token
            and runs[pair.run_end - 1] - runs[pair.run] < pair.run_end - pair.run
        ]
        alignment = replace(alignment, pairs=sorted([*alignment.pairs, *pairs]), score=alignment.score + found.score)
    return alignment
