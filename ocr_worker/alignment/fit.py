"""How well a text fits a region's ink: the verdict, the warnings and the words' boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ocr_worker.alignment.differences import (
    Difference,
    Stretch,
    anchored_pairs,
    differences,
    net_excess,
    unpaired_stretches,
)
from ocr_worker.alignment.placing import Place, place_words
from ocr_worker.alignment.search import Alignment, align
from ocr_worker.alignment.tokens import Text, read_text
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.region import InkVerdict, Word
from ocr_worker.model.warnings import JobWarning
from ocr_worker.rendering.geometry.lines import RegionInk

_MOST_WARNINGS = 5
_LONGEST_QUOTE = 200


@dataclass(frozen=True)
class Fit:
    verdict: InkVerdict
    words: tuple[Word, ...]
    warnings: tuple[JobWarning, ...] = ()
    # The ems of text and of ink that the warnings are about.
    misfit: float = 0
    # The text is far too long for the ink, whether or not its words can be placed.
    overflows: bool = False

    def is_better_than(self, other: "Fit") -> bool:
        return self.verdict != "unchecked" and self.misfit < 0.8 * other.misfit


def fit(content: str, ink: RegionInk | None, *, with_words: bool) -> Fit:
    text = read_text(content)
    alignment = align(text, ink) if ink else None
    if not ink or not alignment or not (outcome := _judge(text, ink, alignment)):
        overflows = not alignment or alignment.expected.widths.sum() > 3 * alignment.runs.widths.sum()
        return Fit("unchecked", unplaced_words(text.words if with_words else ()), overflows=bool(overflows))
    alignment, stretches, found = outcome
    if not found and not with_words:
        return Fit("matched", ())
    reported = [each.stretch for each in found]
    balanced = [each for each in stretches if each not in reported and _can_be_shared_out(alignment, each)]
    words = _words(text, ink, place_words(text, alignment, balanced))
    largest = sorted(found, key=lambda each: -abs(each.excess))[:_MOST_WARNINGS]
    warnings = tuple(_warning(each, text, words, ink, alignment) for each in found if each in largest)
    misfit = sum(abs(each.excess) for each in found)
    return Fit("mismatched" if found else "matched", words if with_words else (), warnings, misfit)


def unplaced_words(words: Sequence[str]) -> tuple[Word, ...]:
    return tuple(Word(word, None) for word in words)


def _judge(
    text: Text, ink: RegionInk, alignment: Alignment
) -> tuple[Alignment, list[Stretch], list[Difference]] | None:
    """None where the geometry cannot be trusted."""
    token_count, run_count = len(alignment.expected), len(alignment.runs)
    stretches = unpaired_stretches(alignment.pairs, token_count, run_count)
    if not stretches and (alignment.score > 0.3 * token_count or _totals_agree(alignment, ink)):
        return alignment, [], []
    anchored = anchored_pairs(alignment)
    loose = unpaired_stretches(anchored, token_count, run_count)
    excused = _excused_runs(ink, alignment, loose)
    found = differences(alignment, loose, text, excused, _row_ems(ink, alignment))
    if ink.arrangement in ("table", "page"):
        # Their parts can be read in many orders, so what is missing in one place may stand in another.
        net = net_excess(alignment, loose, excused)
        found = [each for each in found if net / each.excess > 0.5]
    if _is_trusted(alignment, ink, anchored, has_differences=bool(found)):
        reported = [each.stretch for each in found]
        pairs = [pair for pair in alignment.pairs if not any(pair.token in each.tokens for each in reported)]
        alignment = Alignment(alignment.expected, alignment.runs, alignment.scale, pairs, alignment.score)
        return alignment, unpaired_stretches(pairs, token_count, run_count), found
    everything = Stretch(range(token_count), range(run_count))
    unpaired = Alignment(alignment.expected, alignment.runs, 1, [], 0)
    if _totals_agree(alignment, ink):
        return unpaired, [everything], []
    found = differences(unpaired, [everything], text, _excused_runs(ink, unpaired, [everything]), None)
    smaller = min(alignment.expected.widths.sum(), alignment.runs.widths.sum())
    heights = ink.lines[:, 2] - ink.lines[:, 0]
    is_plain = ink.is_typeset and ink.arrangement != "page" and heights.max() < 2 * heights.min()
    return (unpaired, [everything], found) if is_plain and found and abs(found[0].excess) > 0.8 * smaller else None


def _is_trusted(
    alignment: Alignment, ink: RegionInk, anchored: Sequence[tuple[int, ...]], has_differences: bool
) -> bool:
    """Whether the pairs are too many, and fit too well, to be chance."""
    expected, runs = alignment.expected, alignment.runs
    plain = [index for index, is_formula in enumerate(expected.is_formula) if not is_formula]
    tokens = [index for pair in anchored for index in range(*pair[:2]) if not expected.is_formula[index]]
    paired_runs = [index for pair in anchored for index in range(*pair[2:])]
    share = max(
        expected.widths[tokens].sum() / (expected.widths[plain].sum() or 1),
        runs.widths[paired_runs].sum() / runs.widths.sum(),
    )
    if not has_differences:
        return bool(share > 0.5 and alignment.score > 0.25 * len(tokens) - 2)
    if ink.is_typeset and share > 0.9:
        return alignment.score > 0.7 * len(tokens) - 7
    return bool(share > 0.55 and alignment.score > 0.5 * len(tokens) + (0 if ink.is_typeset else 8))


def _totals_agree(alignment: Alignment, ink: RegionInk) -> bool:
    """For a line or two, or for ideographs, whose widths say little one by one."""
    expected = alignment.expected
    ratio = float(alignment.runs.widths.sum() / expected.widths.sum())
    if expected.breaks_anywhere and ink.arrangement != "table":
        return (ink.is_typeset and 0.87 < ratio < 1.15) or (len(ink.lines) == 1 and 0.7 < ratio < 1.4)
    return len(ink.lines) <= 2 and len(expected) <= 5 and len(alignment.runs) <= 8 and 0.55 < ratio < 1.8


def _excused_runs(ink: RegionInk, alignment: Alignment, stretches: Sequence[Stretch]) -> set[int]:
    """Those in another region's box, and those too tall to be print."""
    runs = [run for stretch in stretches for run in stretch.runs]
    heights = (ink.lines[:, 2] - ink.lines[:, 0])[alignment.runs.lines]
    too_tall = 6 * np.median(heights)
    return {
        run
        for run, (left, top, right, bottom) in zip(runs, _run_boxes(ink, alignment, runs), strict=True)
        if heights[run] > too_tall
        or any(box[0] <= (left + right) / 2 <= box[2] and box[1] <= (top + bottom) / 2 <= box[3] for box in ink.excused)
    }


def _row_ems(ink: RegionInk, alignment: Alignment) -> float | None:
    if ink.arrangement != "table":
        return None
    baselines = ink.lines[alignment.runs.lines, 1]
    row_count = 1 + np.count_nonzero(np.diff(np.sort(baselines)) > 4)
    return float(alignment.runs.widths.sum() / alignment.scale / row_count)


def _can_be_shared_out(alignment: Alignment, stretch: Stretch) -> bool:
    if not stretch.tokens or not stretch.runs:
        return False
    ratio = (
        alignment.runs.widths[stretch.runs].sum() / alignment.scale / alignment.expected.widths[stretch.tokens].sum()
    )
    return bool(0.45 < ratio < 2.2) or any(alignment.expected.is_formula[token] for token in stretch.tokens)


def _boxes(ink: RegionInk, places: Sequence[Place]) -> list[Box]:
    lines, lefts, rights = np.array(places).reshape(-1, 3).T
    tops, _, bottoms = ink.lines[lines.astype(np.int64)].T
    return ink.frame.boxes(np.column_stack((lefts, tops, rights, bottoms)))


def _run_boxes(ink: RegionInk, alignment: Alignment, indexes: Sequence[int]) -> list[Box]:
    runs = alignment.runs
    return _boxes(ink, [(runs.lines[index], runs.lefts[index], runs.rights[index]) for index in indexes])


def _words(text: Text, ink: RegionInk, places: Sequence[Sequence[Place]]) -> tuple[Word, ...]:
    boxes = iter(_boxes(ink, [place for own in places for place in own]))
    return tuple(
        Word(word, next(boxes) if own else None, tuple([next(boxes) for _ in own[1:]]))
        for word, own in zip(text.words, places, strict=True)
    )


def _warning(found: Difference, text: Text, words: Sequence[Word], ink: RegionInk, alignment: Alignment) -> JobWarning:
    tokens, boxes = found.stretch.tokens, _run_boxes(ink, alignment, found.stretch.runs)
    if found.excess < 0:
        characters = -found.excess * (1 if text.is_ideographic else 2)
        message = f"About {characters:.0f} printed characters are not in the text."
        return JobWarning("ink_without_words", message, box=box_around(boxes))
    first, end = text.tokens[tokens[0]].first, text.tokens[tokens[-1]].end
    quote = ("" if text.is_ideographic else " ").join(text.words[first:end])
    quote = quote if len(quote) <= _LONGEST_QUOTE else f"{quote[: _LONGEST_QUOTE - 40]} … {quote[-40:]}"
    # With no ink of their own, they are marked at the word before them, or else the one after.
    beside = [word.box for word in (*reversed(words[:first]), *words[end:]) if word.box][:1]
    message = f"{'Some of these' if boxes else 'These'} words are not in the print: {quote}"
    return JobWarning("words_without_ink", message, box=box_around(boxes or beside or [(0, 0, 1000, 1000)]))
