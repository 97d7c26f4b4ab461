"""Whether an alignment can be trusted, and in which stretches it shows that text and ink differ."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ocr_worker.checks.ink.by_line import align_by_line
from ocr_worker.checks.ink.differences import (
    Difference,
    Stretch,
    anchored_pairs,
    differences,
    net_excess,
    phrases_without_words,
    unpaired_stretches,
)
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.matching import Pair
from ocr_worker.checks.ink.placing import run_boxes
from ocr_worker.checks.ink.search import Alignment, align
from ocr_worker.checks.ink.tokens import Text
from ocr_worker.model.boxes import Box

# Words on their own ink score about 1.5 each, and on other ink about 0. With every word paired, this is enough.
_SCORE_OF_ALL_PAIRED = 0.3
# Otherwise the pairs must hold a share of the text or the ink, and score so much for each token, plus a sum. It takes
# more to report a difference than to find none, unless nearly all is paired; and still more if it may be handwriting.
_TO_FIND_NOTHING = (0.5, 0.25, -2)
_TO_REPORT_IF_NEARLY_ALL_IS_PAIRED = (0.9, 0.7, -7)
_TO_REPORT = (0.55, 0.5, 0)
_TO_REPORT_ON_HANDWRITING = (0.55, 0.5, 8)
# What the pairing of words loses against that of lines, for each line break that only the text or the ink has.
_PRICE_OF_A_BREAK = 3
# In a table or on a page, this share of a difference must be left when all differences are summed.
_LEAST_NET_SHARE = 0.5

# The ink's width over the text's may lie in these ranges: for ideographs, for one line of them, and for a few words.
_IDEOGRAPH_TOTALS, _IDEOGRAPH_LINE_TOTALS, _FEW_WORDS_TOTALS = (0.87, 1.15), (0.7, 1.4), (0.55, 1.8)
_FEW_LINES, _FEW_TOKENS, _FEW_RUNS = 2, 5, 8
# Totals differ if one is so many times as wide as the other, and has so many times the words. Over many words, either
# is enough.
_OTHER_WIDTH, _OTHER_COUNT, _MANY_TOKENS = 1.9, 1.35, 500
# In plain print no line is so many times higher than another. Ink that is far higher than most lines is a picture.
_PLAIN_HEIGHTS, _PICTURE_HEIGHT = 2, 6
# The percentiles of height that count, because one or two lines may be dirt.
_USUAL_LINES = (5, 95)
# In ems. A longer run with no letter in it is a rule or a barcode.
_WIDEST_WITHOUT_LETTERS = 3
# In ems. A narrower mark at the start of a line is a bullet, which a model may leave out.
_WIDEST_BULLET = 1.2
# Baselines that lie within so many pixels are those of one row of a table.
_SAME_ROW = 4


@dataclass(frozen=True)
class Judgement:
    alignment: Alignment
    # What is in no pair.
    stretches: Sequence[Stretch] = ()
    found: Sequence[Difference] = ()
    # A phrase of the ink has no word, but it may be dirt, or the pairing may be wrong.
    has_doubt: bool = False


def judge(text: Text, ink: RegionInk) -> Judgement | None:
    """None where the geometry cannot be trusted."""
    if not (alignment := align(text, ink)):
        return None
    is_all_paired = not _unpaired(alignment, alignment.pairs)
    if is_all_paired and alignment.is_good:
        return Judgement(alignment)
    if is_all_paired and alignment.score > _SCORE_OF_ALL_PAIRED * len(alignment.expected):
        by_words: Judgement | None = Judgement(alignment)
    else:
        by_words = _by_words(text, ink, alignment)
    by_lines = _by_lines(text, ink)
    if by_words and by_lines and _accounts_for_its_print(by_words):
        score = alignment.score - _PRICE_OF_A_BREAK * _differing_breaks(text, alignment)
        return by_words if score > by_lines.alignment.score else by_lines
    if by_lines and (by_lines.found or by_lines.alignment.score > 0):
        return by_lines
    if not by_lines:
        return by_words or _by_totals(text, ink, alignment)
    # Lines that fit no better than by chance do not outweigh totals that differ.
    by_totals = _by_totals(text, ink, alignment)
    return by_totals if by_totals and by_totals.found else by_lines


def _accounts_for_its_print(judgement: Judgement) -> bool:
    """Whether all print that is surely print has words, or is reported."""
    runs, spare = judgement.alignment.runs, (each.runs for each in judgement.stretches if not each.tokens)
    return bool(judgement.found) or not (judgement.has_doubt or any(map(runs.are_surely_print, spare)))


def _differing_breaks(text: Text, alignment: Alignment) -> int:
    """How many lines start in the text and not in the ink, or the reverse. One line of text may be any paragraph."""
    in_text = set(np.diff(text.lines, prepend=-1).nonzero()[0].tolist())
    lines = alignment.runs.lines
    pairs = [pair for pair in alignment.pairs if not text.tokens[pair.token].is_formula]
    in_ink = {two.token for one, two in itertools.pairwise(pairs) if lines[one.run] != lines[two.run]} | {0}
    return len(in_text ^ in_ink) if len(in_text) > 1 else 0


def _by_lines(text: Text, ink: RegionInk) -> Judgement | None:
    if not (alignment := align_by_line(text, ink)):
        return None
    stretches = _unpaired(alignment, alignment.pairs)
    found = differences(alignment, stretches, text, _excused_runs(ink, alignment, stretches), None)
    judgement = _with_short_phrases(Judgement(alignment, stretches, found), ink, can_report=True)
    # Words with no ink, beside ink with no words, show lines that were paired wrongly: in a skewed scan, for example.
    has_both = any(each.tokens for each in stretches) and any(
        alignment.runs.are_surely_print(each.runs) for each in stretches
    )
    return None if judgement.found and (has_both or not ink.is_typeset) else judgement


def _unpaired(alignment: Alignment, pairs: Sequence[Pair]) -> list[Stretch]:
    return unpaired_stretches(pairs, len(alignment.expected), len(alignment.runs))


def _by_words(text: Text, ink: RegionInk, alignment: Alignment) -> Judgement | None:
    anchored = anchored_pairs(alignment)
    loose = _unpaired(alignment, anchored)
    found = differences(alignment, loose, text, _excused_runs(ink, alignment, loose), _row_ems(ink, alignment))
    found = _not_offset(found, ink, alignment, loose)
    to_report = [_TO_REPORT_IF_NEARLY_ALL_IS_PAIRED, _TO_REPORT] if ink.is_typeset else [_TO_REPORT_ON_HANDWRITING]
    can_report = _reaches(alignment, anchored, to_report)
    if not (can_report if found else _reaches(alignment, anchored, [_TO_FIND_NOTHING])):
        return None
    pairs = [pair for pair in alignment.pairs if not any(pair.token in each.stretch.tokens for each in found)]
    judgement = Judgement(replace(alignment, pairs=pairs), _unpaired(alignment, pairs), found)
    return _with_short_phrases(judgement, ink, can_report=can_report)


def _reaches(alignment: Alignment, anchored: Sequence[Pair], bars: Sequence[tuple[float, float, float]]) -> bool:
    """Whether the pairs are too many, and fit too well, to be chance. The first bar whose share they hold decides."""
    expected, runs = alignment.expected, alignment.runs
    tokens = [index for pair in anchored for index in range(*pair[:2]) if not expected.is_formula[index]]
    paired_runs = [index for pair in anchored for index in range(*pair[2:])]
    share = max(
        expected.widths[tokens].sum() / (expected.widths[~expected.is_formula].sum() or 1),
        runs.widths[paired_runs].sum() / runs.widths.sum(),
    )
    return next((alignment.score > each * len(tokens) + more for least, each, more in bars if share > least), False)


def _not_offset(
    found: Sequence[Difference], ink: RegionInk, alignment: Alignment, stretches: Sequence[Stretch]
) -> list[Difference]:
    """A table or a page can be read in many orders, so what is missing in one place may stand in another."""
    if not found or ink.arrangement not in ("table", "page"):
        return list(found)
    net = net_excess(alignment, stretches, _excused_runs(ink, alignment, stretches))
    return [each for each in found if net / each.excess > _LEAST_NET_SHARE]


def _with_short_phrases(judgement: Judgement, ink: RegionInk, *, can_report: bool) -> Judgement:
    """Adds what is too short to show by its width, but stands apart: a short line, or the amount at a line's end."""
    alignment, stretches, runs = judgement.alignment, judgement.stretches, judgement.alignment.runs
    excused = _excused_runs(ink, alignment, stretches).union(*(each.stretch.runs for each in judgement.found))
    phrases = [each for stretch in stretches for each in phrases_without_words(alignment, stretch, excused)]
    # Where words are unpaired too, one of them may be the phrase's.
    unsure = alignment.unsure.union(*(each.runs for each in stretches if each.tokens))
    sure = [
        Difference(Stretch(range(0), each), -float(runs.widths[each].sum() / alignment.scale))
        for each in phrases
        if can_report and runs.are_surely_print(each) and each.start not in unsure
    ]
    has_doubt = any(not runs.starts_line[each.start] or runs.widths[each].sum() > _WIDEST_BULLET for each in phrases)
    return replace(
        judgement, found=[*judgement.found, *_not_offset(sure, ink, alignment, stretches)], has_doubt=has_doubt
    )


def _by_totals(text: Text, ink: RegionInk, alignment: Alignment) -> Judgement | None:
    """For a text whose words cannot be paired: there are too few to tell, or too many to search, or they do not fit."""
    expected, runs = alignment.expected, alignment.runs
    everything = Stretch(range(len(expected)), range(len(runs)))
    unpaired = Alignment(expected, runs, 1, [], 0)
    widths, counts = float(runs.widths.sum() / expected.widths.sum()), len(runs) / len(expected)
    if _totals_agree(alignment, ink, widths):
        has_doubt = int(runs.starts_phrase.sum()) > len(expected)
        return Judgement(unpaired, [everything], has_doubt=has_doubt)
    lowest, highest = np.percentile(ink.lines[:, 2] - ink.lines[:, 0], _USUAL_LINES)
    is_large = max(len(expected), len(runs)) >= _MANY_TOKENS
    is_plain = ink.is_typeset and (is_large or highest < _PLAIN_HEIGHTS * lowest)
    # A page may have pictures, whose ink needs no words.
    if not is_plain or (ink.arrangement == "page" and widths > 1):
        return None
    widths, counts = (widths, counts) if widths > 1 else (1 / widths, 1 / counts)
    signs = (widths > _OTHER_COUNT and (counts > _OTHER_COUNT or text.is_ideographic), widths > _OTHER_WIDTH)
    if not (any(signs) if is_large else all(signs)):
        return None
    found = differences(unpaired, [everything], text, _excused_runs(ink, unpaired, [everything]), None)
    return Judgement(unpaired, [everything], found) if found else None


def _totals_agree(alignment: Alignment, ink: RegionInk, ratio: float) -> bool:
    """For a line or two, or for ideographs, whose widths say little one by one."""

    def lies_in(limits: tuple[float, float]) -> bool:
        return limits[0] < ratio < limits[1]

    if alignment.expected.breaks_anywhere and ink.arrangement != "table":
        is_one_line = len(ink.lines) == 1
        return (ink.is_typeset and lies_in(_IDEOGRAPH_TOTALS)) or (is_one_line and lies_in(_IDEOGRAPH_LINE_TOTALS))
    is_short = len(alignment.expected) <= _FEW_TOKENS and len(alignment.runs) <= _FEW_RUNS
    return is_short and len(ink.lines) <= _FEW_LINES and lies_in(_FEW_WORDS_TOTALS)


def _excused_runs(ink: RegionInk, alignment: Alignment, stretches: Sequence[Stretch]) -> set[int]:
    """Those that need no text: they are no print, or a neighbour's."""
    runs, indexes = alignment.runs, [run for stretch in stretches for run in stretch.runs]
    if not indexes:
        return set()
    heights = (ink.lines[:, 2] - ink.lines[:, 0])[runs.lines]
    is_no_print = heights > _PICTURE_HEIGHT * np.median(heights)
    is_no_print |= (runs.letters == 0) & (runs.widths > _WIDEST_WITHOUT_LETTERS)
    boxes = run_boxes(ink, runs, indexes)
    return {run for run, box in zip(indexes, boxes, strict=True) if is_no_print[run] or _is_a_neighbours(box, ink)}


def _is_a_neighbours(run: Box, ink: RegionInk) -> bool:
    """It lies in another region's box, or this region's top or bottom cuts through it."""
    left, top, right, bottom = run
    if 0 < top <= ink.frame.box[1] or ink.frame.box[3] <= bottom < 1000:
        return True
    return any(box[0] <= (left + right) / 2 <= box[2] and box[1] <= (top + bottom) / 2 <= box[3] for box in ink.excused)


def _row_ems(ink: RegionInk, alignment: Alignment) -> float | None:
    if ink.arrangement != "table":
        return None
    baselines = ink.lines[alignment.runs.lines, 1]
    row_count = 1 + np.count_nonzero(np.diff(np.sort(baselines)) > _SAME_ROW)
    return float(alignment.runs.widths.sum() / alignment.scale / row_count)
