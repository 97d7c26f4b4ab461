"""Trying fonts, gap widths, scales and reading orders, until the text fits the ink or nothing is left to try."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.matching import Expected, Matching, Pair, can_be_searched, likely_scale, match
from ocr_worker.checks.ink.runs import Marks, Runs
from ocr_worker.checks.ink.tokens import Text
from ocr_worker.checks.ink.widths import typewriter_width

# The standard deviation of the scale's logarithm, over fonts.
_SCALE_SPREAD, _IDEOGRAPH_SCALE_SPREAD = 0.16, 0.12
# A change of scale that is worth another search, as a logarithm.
_OTHER_SCALE = 0.015
# In ems: the widest gap within a word in most fonts, and the least width of a token.
_USUAL_GAP, _NARROWEST = 0.21, 0.1
# A token that has a run of its own width scores more than this. One run in so many may be a bullet or dirt.
_GOOD_SCORE, _RUNS_PER_SPARE = 0.9, 25
# So many tokens do not all fit in a wrong reading order.
_PROVE_AN_ORDER = 100
# So many fonts, gaps and orders are searched, if they have this share of the best one's votes.
_MOST_CHOICES, _SHARE_OF_VOTES = 3, 0.75
# Text that was read in another order: how many pieces are looked for, the fewest tokens in one, and its least score.
_MOST_MOVES, _SHORTEST_MOVE, _SCORE_OF_A_MOVE = 8, 4, 8


@dataclass(frozen=True)
class Alignment:
    expected: Expected
    runs: Runs
    scale: float
    # By their tokens. Their runs are in order too, except where text was read in another order than we took the ink in.
    pairs: Sequence[Pair]
    score: float
    # Runs that may have their words after all, though they are in no pair.
    unsure: frozenset[int] = frozenset()

    def unpaired(self) -> tuple[list[int], list[int]]:
        tokens, runs = np.ones(len(self.expected), np.bool_), np.ones(len(self.runs), np.bool_)
        for pair in self.pairs:
            tokens[pair.token : pair.token_end] = runs[pair.run : pair.run_end] = False
        return tokens.nonzero()[0].tolist(), runs.nonzero()[0].tolist()

    @property
    def is_good(self) -> bool:
        """Good enough to look no further: nearly every token has a run of its own width."""
        spare_runs = len(self.runs) - sum(pair.run_end - pair.run for pair in self.pairs)
        formulas = int(self.expected.is_formula.sum())
        scores_well = self.score > _GOOD_SCORE * (len(self.expected) - formulas)
        return scores_well and (formulas > 0 or spare_runs <= len(self.runs) // _RUNS_PER_SPARE)


def align(text: Text, ink: RegionInk) -> Alignment | None:
    """None if there is no token or no run. One that is too large to search has no pairs."""
    marks = Marks(ink, ink.orders[0], text)
    if not text.tokens or not len(marks) or not len(runs := marks.runs(marks.gap_by_count())):
        return None
    fonts = in_each_font(text)
    expected = fonts[0]
    best = _at_scale(expected, runs, _scale_of_totals(expected, runs))
    if best.is_good and (len(ink.orders) == 1 or len(best.pairs) == len(expected) >= _PROVE_AN_ORDER):
        return best
    if not can_be_searched(expected, runs):
        return Alignment(expected, marks.runs(marks.gap_by_size()), 1, [], 0)
    choices = [(*likely_scale(*choice), *choice) for choice in _choices(text, ink, fonts, marks)]
    least_votes = _SHARE_OF_VOTES * max(choice[1] for choice in choices)
    for scale, _, expected, runs in [choice for choice in choices if choice[1] >= least_votes][:_MOST_CHOICES]:
        best = _better(best, _at_scale(expected, runs, scale))
    if abs(math.log((scale := _scale_of_pairs(best)) / best.scale)) > _OTHER_SCALE:
        best = _better(best, _at_scale(best.expected, best.runs, scale))
    return _with_moved_text(best)


def _better(first: Alignment, second: Alignment) -> Alignment:
    return second if second.score > first.score else first


def in_each_font(text: Text) -> list[Expected]:
    """The tokens' widths in a usual font, and in a typewriter's."""
    widths, variances, is_formula = np.array([token[2:] for token in text.tokens]).T
    usual = Expected(widths.clip(_NARROWEST), variances, is_formula > 0, text.is_ideographic)
    if text.is_ideographic:
        return [usual]
    typed = [
        token.width if token.is_formula else typewriter_width("".join(text.words[token.first : token.end]))
        for token in text.tokens
    ]
    return [usual, replace(usual, widths=np.array(typed).clip(_NARROWEST))]


def _choices(text: Text, ink: RegionInk, fonts: Sequence[Expected], first: Marks) -> Iterator[tuple[Expected, Runs]]:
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
        if min(len(tokens), len(runs)) < _SHORTEST_MOVE:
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
