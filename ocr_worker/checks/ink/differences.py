"""The stretches in which text and ink differ, and which of them are large enough to report."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ocr_worker.checks.ink.matching import Pair
from ocr_worker.checks.ink.search import Alignment
from ocr_worker.checks.ink.tokens import Text

# A difference is reported from this many ems and words: six short words are a little wider.
_LEAST_EMS, _LEAST_WORDS = 4.4, 4
# In a table, from this share of a usual row, but not from fewer ems and words than these.
_SHARE_OF_A_ROW, _LEAST_ROW_EMS, _LEAST_ROW_WORDS = 0.5, 1.5, 2
# So much is reported even if it is a single word, such as a link.
_LONG_EMS = 12
# A phrase has no word if this share of its width is more than the tokens near it can account for.
_SHARE_WITHOUT_WORDS = 0.6
# Fonts differ by this share of a word's width.
_WIDTH_TOLERANCE = 0.12
# A formula's real width lies within these multiples of our guess, and its brackets may add so many ems.
_FORMULA_LEAST, _FORMULA_MOST, _FORMULA_EDGES = 0.3, 2.4, 0.7
# Fewer pairs than this between two jumps may agree by chance.
_SHORTEST_ANCHOR = 3


@dataclass(frozen=True)
class Stretch:
    """Tokens and runs that lie between the same two pairs. Either may be empty."""

    tokens: range
    runs: range


@dataclass(frozen=True)
class Difference:
    stretch: Stretch
    # By how many ems the text is surely wider than the ink. Below 0, the ink is wider.
    excess: float


def unpaired_stretches(pairs: Sequence[Pair], token_count: int, run_count: int) -> list[Stretch]:
    ends = [Pair(0, 0, 0, 0), *pairs, Pair(token_count, token_count, run_count, run_count)]
    by_run = sorted(ends, key=lambda pair: pair[2:])
    free = {(before.run_end, after.run) for before, after in pairwise(by_run) if before.run_end < after.run}
    by_start, by_end = {start: (start, end) for start, end in free}, {end: (start, end) for start, end in free}
    stretches = []
    for before, after in pairwise(ends):
        if before.token_end < after.token:
            neighbours = (by_start.get(before.run_end), by_end.get(after.run))
            runs = next((each for each in neighbours if each in free), None) or (before.run_end, before.run_end)
            free.discard(runs)
            stretches.append(Stretch(range(before.token_end, after.token), range(*runs)))
    return stretches + [Stretch(range(0), range(*runs)) for runs in sorted(free)]


def anchored_pairs(alignment: Alignment) -> list[Pair]:
    """Without the short rows of pairs that stand between two jumps."""
    rows: list[list[Pair]] = []
    for pair in alignment.pairs:
        if not rows or (rows[-1][-1].token_end, rows[-1][-1].run_end) != (pair.token, pair.run):
            rows.append([])
        rows[-1].append(pair)
    start, end = (0, 0), (len(alignment.expected), len(alignment.runs))
    shortest = 1 if alignment.expected.breaks_anywhere else _SHORTEST_ANCHOR
    kept = (row for row in rows if len(row) >= shortest or row[0][::2] == start or row[-1][1::2] == end)
    return [pair for row in kept for pair in row]


def differences(
    alignment: Alignment, stretches: Sequence[Stretch], text: Text, excused: set[int], row_ems: float | None
) -> list[Difference]:
    """`excused` are runs that need no text. In a table, `row_ems` is the ink of a typical row."""
    least, least_words = _LEAST_EMS, _LEAST_WORDS
    if row_ems is not None:
        least, least_words = float(np.clip(_SHARE_OF_A_ROW * row_ems, _LEAST_ROW_EMS, least)), _LEAST_ROW_WORDS
    found = []
    for stretch in stretches:
        excess, more_words = _excess(alignment, [stretch], excused)
        has_enough_words = text.is_ideographic or more_words * np.sign(excess) >= least_words
        if abs(excess) >= (least if has_enough_words else _LONG_EMS):
            found.append(Difference(stretch, excess))
    return found


def phrases_without_words(alignment: Alignment, stretch: Stretch, excused: set[int]) -> list[range]:
    """The runs of each phrase that stands apart, as a short line or an amount does, and that no token is for."""
    runs = alignment.runs
    edges = [run for run in (*stretch.runs, stretch.runs.stop) if run == len(runs) or runs.starts_phrase[run]]
    phrases = [range(*ends) for ends in pairwise(edges) if excused.isdisjoint(range(*ends))]
    if not phrases or not stretch.tokens:
        return phrases
    spare_ems = -_excess(alignment, [stretch], excused)[0] * alignment.scale
    return [each for each in phrases if spare_ems > _SHARE_WITHOUT_WORDS * runs.widths[each].sum()]


def net_excess(alignment: Alignment, stretches: Sequence[Stretch], excused: set[int]) -> float:
    return _excess(alignment, stretches, excused)[0]


def _excess(alignment: Alignment, stretches: Sequence[Stretch], excused: set[int]) -> tuple[float, int]:
    """The ems, and the number of words, that the text has more than the ink."""
    expected = alignment.expected
    tokens = [token for stretch in stretches for token in stretch.tokens]
    runs = [run for stretch in stretches for run in stretch.runs]
    formulas = [token for token in tokens if expected.is_formula[token]]
    formula_ems = float(expected.widths[formulas].sum())
    plain_ems = float(expected.widths[tokens].sum()) - formula_ems
    needed = [run for run in runs if run not in excused]
    all_ink, needed_ink = (float(alignment.runs.widths[each].sum()) / alignment.scale for each in (runs, needed))
    if (more_text := plain_ems + _FORMULA_LEAST * formula_ems - (1 + _WIDTH_TOLERANCE) * all_ink) > 0:
        return more_text, len(tokens) - len(runs)
    more_ink = (
        needed_ink - (1 + _WIDTH_TOLERANCE) * plain_ems - _FORMULA_MOST * formula_ems - _FORMULA_EDGES * len(formulas)
    )
    return -max(0, more_ink), len(tokens) - len(needed)
