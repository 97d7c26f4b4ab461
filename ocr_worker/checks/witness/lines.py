"""One line's pixels, with the recogniser's steps along them, to its words and its runs of ink."""

import bisect
import itertools
import math
import operator
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.spelling import RAISED, is_ideograph
from ocr_worker.checks.witness.frames import LINE_HEIGHT
from ocr_worker.checks.witness.values import PACKED_STEP, Frame, Line, PrintedWord, Steps
from ocr_worker.rendering.pixels import Pixels, grey_levels_at

# In heights of the ink: a gap that parts two words even if the recogniser sees no space there, and how far a word's
# ink may reach beyond the steps of its first and last character.
_SURE_GAP, _REACH = 0.9, 0.7
# In heights of the digit before it: how far above its foot a raised digit stands, and how small it is.
_RAISED_BY, _RAISED_HEIGHTS = 0.28, (0.4, 0.82)
_PAPER = np.ones((21, 21), np.uint8)
_WORD, _RIGHT = re.compile(r"\S+"), operator.itemgetter(2)
Marks = NDArray[np.int32]


class _Characters(NamedTuple):
    """Those of one line. Each member has an item for each character."""

    text: str
    first_steps: list[int]
    # The step after its last.
    stops: list[int]
    # In the line's own pixels.
    middles: list[float]
    certainties: list[float]


def contrast_of(image: Pixels) -> float:
    ink, paper = grey_levels_at(image[::2, ::2], (0.03, 0.7))
    return float(paper - ink)


def line_of(frame: Frame, image: Pixels, steps: Steps | None) -> Line | None:
    """`image` is cut out at `frame`. None if it has no ink."""
    if not len(marks := _marks(image)):
        return None
    heights = marks[:, 3] - marks[:, 1]
    _, tops, _, bottoms = marks[heights >= 0.4 * heights.max()].T.tolist()
    top, bottom = _at_share(tops, 0.05), _at_share(bottoms, 0.95)
    reached = np.maximum.accumulate(marks[:, 2])
    starts = np.flatnonzero(np.concatenate(([True], marks[1:, 0] > reached[:-1])))
    blots = np.column_stack((marks[starts, 0], reached[np.append(starts[1:], len(marks)) - 1]))
    across, down = frame.length / image.shape[1], frame.height / LINE_HEIGHT
    first, words = float(blots[0, 0]), []
    if steps:
        for text, start, end, certainty, own in _words(steps, image, marks, blots, bottom - top):
            words.append(PrintedWord(text, (start - first) * across, (end - first) * across, certainty, own))
    return Line(
        frame.part(first * across, float(blots[-1, 1]) * across, top * down, bottom * down),
        tuple(words),
        ((blots - first) * across).astype(np.float32),
    )


def _at_share(values: list[int], share: float) -> float:
    """As numpy's percentile, which takes twenty times as long for so few."""
    ordered, (index, rest) = sorted(values), divmod(share * (len(values) - 1), 1)
    below, above = ordered[int(index)], ordered[int(index) + (rest > 0)]
    return below + rest * (above - below)


def _marks(image: Pixels) -> Marks:
    """Left, top, right and bottom of each, from left to right. Rules and the tails of other lines are left out."""
    # Against the paper around it, because a shadow may fall on part of a line.
    evenly_lit = cv2.divide(image, cv2.morphologyEx(image, cv2.MORPH_CLOSE, _PAPER), scale=255)
    mask = cv2.threshold(evenly_lit, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    # Few lines have a rule, and looking for a long run of ink is far quicker than removing it.
    if image.shape[1] > 2 * LINE_HEIGHT and b"\1" * LINE_HEIGHT in mask.tobytes():
        mask = cv2.morphologyEx(mask, cv2.MORPH_TOPHAT, np.ones((1, 2 * LINE_HEIGHT + 1), np.uint8))
    measures = cv2.connectedComponentsWithStatsWithAlgorithm(mask, 8, cv2.CV_32S, cv2.CCL_BBDT)[2]
    left, top, across, down, area = measures[1:].T
    bottom = top + down
    is_foreign = ((top == 0) & (bottom < 0.4 * LINE_HEIGHT)) | ((bottom == LINE_HEIGHT) & (top > 0.6 * LINE_HEIGHT))
    is_rule = (down == LINE_HEIGHT) & (across < LINE_HEIGHT / 5)
    is_outside = (bottom < 0.15 * LINE_HEIGHT) | (top > 0.88 * LINE_HEIGHT)
    marks = np.column_stack((left, top, left + across, bottom))[~(is_foreign | is_rule | is_outside) & (area > 5)]
    return np.asarray(marks[marks[:, 0].argsort()])


def _characters(steps: Steps, width: int) -> _Characters:
    """A character lasts for a run of steps."""
    codes = steps.characters[:, 0]
    edges = np.flatnonzero(np.concatenate(([True], codes[1:] != codes[:-1], [True])))
    certainties, kept = np.maximum.reduceat(steps.probabilities[:, 0], edges[:-1]), codes[edges[:-1]] != 0
    starts, stops = edges[:-1][kept], edges[1:][kept]
    middles = (starts + stops) / 2 * width / len(codes)
    text = "".join(map(chr, codes[starts].tolist()))
    return _Characters(text, starts.tolist(), stops.tolist(), middles.tolist(), certainties[kept].tolist())


def _word_spans(characters: _Characters, wide_gaps: Sequence[float]) -> Iterator[tuple[int, int]]:
    """The indexes of each word's first character and of the one after its last."""
    cuts = {bisect.bisect_left(characters.middles, each) for each in wide_gaps}
    if not characters.text.isascii():
        cuts |= {at for index, each in enumerate(characters.text) if is_ideograph(each) for at in (index, index + 1)}
    for start, stop in itertools.pairwise(sorted({0, *cuts, len(characters.text)})):
        yield from (each.span() for each in _WORD.finditer(characters.text, start, stop))


def _words(steps: Steps, image: Pixels, marks: Marks, blots: Marks, height: float) -> Iterator[PrintedWord]:
    """Their starts and ends are in the image's pixels."""
    gap_middles, gap_sizes = ((blots[1:, 0] + blots[:-1, 1]) / 2).tolist(), (blots[1:, 0] - blots[:-1, 1]).tolist()
    wide = [middle for middle, size in zip(gap_middles, gap_sizes, strict=True) if size > _SURE_GAP * height]
    text, first_steps, stops, places, certainties = characters = _characters(steps, image.shape[1])
    spans = list(_word_spans(characters, wide))

    def cut(left: float, right: float) -> float:
        between = range(bisect.bisect_right(gap_middles, left), bisect.bisect_left(gap_middles, right))
        return float(gap_middles[max(between, key=gap_sizes.__getitem__)]) if between else (left + right) / 2

    neighbours = [(one[1] - 1, two[0]) for one, two in itertools.pairwise(spans)]
    cuts = [-math.inf, *(cut(places[one], places[two]) for one, two in neighbours), math.inf]
    step_cuts = [0, *((stops[one] + first_steps[two]) // 2 for one, two in neighbours), len(steps.characters)]
    doubled_middles = marks[:, 0] + marks[:, 2]
    ordered, middles = marks[doubled_middles.argsort(kind="stable")].tolist(), (np.sort(doubled_middles) / 2).tolist()
    packed = steps.packed()
    for index, (first, stop) in enumerate(spans):
        start = max(cuts[index], places[first] - _REACH * height)
        end = min(cuts[index + 1], places[stop - 1] + _REACH * height)
        if own := sorted(ordered[bisect.bisect_left(middles, start) : bisect.bisect_left(middles, end)]):
            start, end = max(cuts[index], own[0][0]), min(cuts[index + 1], max(map(_RIGHT, own)))
        yield PrintedWord(
            _with_raised_digits(text[first:stop], image, own, height),
            start,
            end,
            sum(certainties[first:stop]) / (stop - first),
            packed[PACKED_STEP * step_cuts[index] : PACKED_STEP * step_cuts[index + 1]],
        )


def _with_raised_digits(text: str, image: Pixels, marks: Sequence[Sequence[int]], height: float) -> str:
    """The recogniser often reads 10² as 102."""
    number = text.rstrip(".,;:")
    if len(number) < 2 or not number[-2:].isdecimal():
        return text
    digits = [each for each in marks if each[3] - each[1] > 0.3 * height]
    for count in (1, 2):
        if len(digits) > count and len(digits) == sum(map(str.isalnum, number)) and number[-count - 1].isdecimal():
            base = digits[-count - 1]
            if all(_is_raised(each, base, image) for each in digits[-count:]):
                return number[:-count] + number[-count:].translate(RAISED) + text[len(number) :]
    return text


def _is_raised(mark: Sequence[int], base: Sequence[int], image: Pixels) -> bool:
    (left, top, right, bottom), (_, base_top, _, foot) = mark, base
    least, most = (share * (foot - base_top) for share in _RAISED_HEIGHTS)
    if foot - bottom < _RAISED_BY * (foot - base_top) or not least < bottom - top < most or top > base_top:
        return False
    # A digit whose foot has faded, or touches a rule, is as wide as the others and has some ink below it.
    ink, paper, below = image[top:bottom, left:right].min(), np.median(image), image[bottom + 3 : foot, left:right]
    return right - left < 0.85 * (bottom - top) and bool(below.size and paper - below.min() < 0.25 * (paper - ink))
