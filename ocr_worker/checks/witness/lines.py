"""One line's pixels, with the recogniser's steps along them, to its words and its runs of ink."""

import bisect
import itertools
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
Marks = NDArray[np.int32]


class _Character(NamedTuple):
    text: str
    steps: range
    # In the line's own pixels.
    middle: float
    certainty: float


def contrast_of(image: Pixels) -> float:
    ink, paper = grey_levels_at(image[::2, ::2], (0.03, 0.7))
    return float(paper - ink)


def line_of(frame: Frame, image: Pixels, steps: Steps | None) -> Line | None:
    """`image` is cut out at `frame`. None if it has no ink."""
    if not len(marks := _marks(image)):
        return None
    tall = marks[marks[:, 3] - marks[:, 1] >= 0.4 * (marks[:, 3] - marks[:, 1]).max()]
    top, bottom = _at_share(tall[:, 1], 0.05), _at_share(tall[:, 3], 0.95)
    reached = np.maximum.accumulate(marks[:, 2])
    starts = np.flatnonzero(np.concatenate(([True], marks[1:, 0] > reached[:-1])))
    blots = np.column_stack((marks[starts, 0], reached[np.append(starts[1:], len(marks)) - 1]))
    across, down = frame.length / image.shape[1], frame.height / LINE_HEIGHT
    first, words = float(blots[0, 0]), []
    if steps:
        found = _words(_characters(steps, image.shape[1]), steps, image, marks, blots, float(bottom - top))
        words = [each._replace(start=(each.start - first) * across, end=(each.end - first) * across) for each in found]
    return Line(
        frame.part(first * across, float(blots[-1, 1]) * across, float(top) * down, float(bottom) * down),
        tuple(words),
        ((blots - first) * across).astype(np.float32),
    )


def _at_share(values: Marks, share: float) -> float:
    """As numpy's percentile, which takes ten times as long for so few."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _marks(image: Pixels) -> Marks:
    """Left, top, right and bottom of each, from left to right. Rules and the tails of other lines are left out."""
    # Against the paper around it, because a shadow may fall on part of a line.
    evenly_lit = cv2.divide(image, cv2.morphologyEx(image, cv2.MORPH_CLOSE, _PAPER), scale=255)
    mask = cv2.threshold(evenly_lit, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    if image.shape[1] > 2 * LINE_HEIGHT:
        mask = cv2.morphologyEx(mask, cv2.MORPH_TOPHAT, np.ones((1, 2 * LINE_HEIGHT + 1), np.uint8))
    left, top, across, down, area = cv2.connectedComponentsWithStatsWithAlgorithm(mask, 8, cv2.CV_32S, cv2.CCL_BBDT)[2][
        1:
    ].T
    bottom = top + down
    is_foreign = ((top == 0) & (bottom < 0.4 * LINE_HEIGHT)) | ((bottom == LINE_HEIGHT) & (top > 0.6 * LINE_HEIGHT))
    is_rule = (down == LINE_HEIGHT) & (across < LINE_HEIGHT / 5)
    is_outside = (bottom < 0.15 * LINE_HEIGHT) | (top > 0.88 * LINE_HEIGHT)
    marks = np.column_stack((left, top, left + across, bottom))[~(is_foreign | is_rule | is_outside) & (area > 5)]
    return np.asarray(marks[marks[:, 0].argsort()])


def _characters(steps: Steps, width: int) -> list[_Character]:
    """A character lasts for a run of steps."""
    found, start, best = [], 0, steps.probabilities[:, 0].tolist()
    for code, run in itertools.groupby(steps.characters[:, 0].tolist()):
        own = range(start, start := start + len(list(run)))
        if code:
            middle = (own.start + own.stop) / 2 * width / len(best)
            found.append(_Character(chr(code), own, middle, max(best[own.start : own.stop])))
    return found


def _words(
    characters: Sequence[_Character], steps: Steps, image: Pixels, marks: Marks, blots: Marks, height: float
) -> Iterator[PrintedWord]:
    gaps = list(
        zip(((blots[1:, 0] + blots[:-1, 1]) / 2).tolist(), (blots[1:, 0] - blots[:-1, 1]).tolist(), strict=True)
    )
    wide = [middle for middle, size in gaps if size > _SURE_GAP * height]
    words: list[list[_Character]] = [[]]
    for each in characters:
        last = words[-1][-1] if words[-1] else None
        has_ideograph = last and (is_ideograph(last.text) or is_ideograph(each.text))
        if has_ideograph or (last and wide and any(last.middle < x < each.middle for x in wide)):
            words.append([])
        if each.text.isspace():
            words.append([])
        else:
            words[-1].append(each)
    words = [each for each in words if each]

    gap_middles = [each[0] for each in gaps]

    def cut(left: float, right: float) -> float:
        between = gaps[bisect.bisect_right(gap_middles, left) : bisect.bisect_left(gap_middles, right)]
        return float(max(between, key=lambda each: each[1], default=[(left + right) / 2])[0])

    neighbours = list(itertools.pairwise(words))
    cuts = [-np.inf, *(cut(one[-1].middle, two[0].middle) for one, two in neighbours), np.inf]
    step_cuts = [0, *((one[-1].steps.stop + two[0].steps.start) // 2 for one, two in neighbours), len(steps.characters)]
    ordered = sorted(marks.tolist(), key=lambda each: each[0] + each[2])
    middles, packed = [(each[0] + each[2]) / 2 for each in ordered], steps.packed()
    for index, word in enumerate(words):
        start = max(cuts[index], word[0].middle - _REACH * height)
        end = min(cuts[index + 1], word[-1].middle + _REACH * height)
        if own := sorted(ordered[bisect.bisect_left(middles, start) : bisect.bisect_left(middles, end)]):
            start, end = max(cuts[index], own[0][0]), min(cuts[index + 1], max(each[2] for each in own))
        part = slice(PACKED_STEP * step_cuts[index], PACKED_STEP * step_cuts[index + 1])
        certainty = sum(each.certainty for each in word) / len(word)
        text = _with_raised_digits("".join(each.text for each in word), image, own, height)
        yield PrintedWord(text, start, end, certainty, packed[part])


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
