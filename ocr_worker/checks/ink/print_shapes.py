"""Telling letters from rules, dots, specks, barcodes and the edges of the paper, by their shapes."""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.rendering.ink import CLEAR_INK, dark_on_light
from ocr_worker.rendering.pixels import Pixels, grey

# In pixels. Lower marks cannot be read.
LOWEST_LETTER = 6
_WIDEST_STROKE, _WITHIN_A_STROKE = np.ones((25, 25), np.uint8), np.ones((7, 7), np.uint8)
_SMOOTHING = 0.6
# Print is light on a fill of so many pixels across and down that has less than this share of the paper's lightness.
_FILL_SIZE, _DARK_FILL = (61, 21), 0.4
# A rule is so many times longer than it is thick, and a frame fills less than this share of its box.
_RULE_LENGTH, _FRAME_FILL = 25, 0.08
# A letter's outlines are so many times longer than a thread around it. Those of a dot, a dash or a bar are no longer.
_LETTER_WINDING = 1.3
# The upright edges of bars that have run together are so many times stronger than their level ones.
_BARS = 8
# A block is print if it has so many letters, and they hold this share of its ink. A few specks look like letters.
_LEAST_LETTERS, _LETTERS_SHARE_OF_INK = 2, 0.25
# A QR code is at most twice as long as it is wide, has so many marks and no blank row, and is fuller than this.
_LEAST_MARKS_OF_A_CODE, _SOLID_SHARE = 8, 0.42
# A pattern is so many times as long as it is high, and correlates so well with itself when it is moved along.
_SHORTEST_PATTERN, _SAME_SIGN = 8, 0.62


class Mark(NamedTuple):
    """Ink that hangs together. Its measures are in pixels."""

    left: int
    top: int
    width: int
    height: int
    area: int
    outline: float
    is_letter: bool

    @property
    def middle(self) -> tuple[int, int]:
        """Its row and its column."""
        return self.top + self.height // 2, self.left + self.width // 2


def find_marks(pixels: Pixels, wanted: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], list[Mark]]:
    """The ink within `wanted`, and those of its marks that are as large as letters."""
    # Smoothed, so that grain goes and a broken stroke closes.
    page = cast(Pixels, cv2.GaussianBlur(dark_on_light(grey(pixels)), (3, 3), _SMOOTHING))
    mask, marks = _dark_marks(page, wanted)
    if (on_dark := wanted & (cv2.blur(page, _FILL_SIZE) < _DARK_FILL * np.median(page[::16, ::16]))).any():
        light_mask, light_marks = _dark_marks(255 - page, on_dark)
        if sum(mark.is_letter for mark in light_marks) >= _LEAST_LETTERS:
            elsewhere = [mark for mark in marks if not on_dark[mark.middle]]
            return np.where(on_dark, light_mask, mask), [*elsewhere, *light_marks]
    return mask, marks


def _dark_marks(page: Pixels, wanted: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], list[Mark]]:
    paper = cast(Pixels, cv2.morphologyEx(page, cv2.MORPH_CLOSE, _WIDEST_STROKE))
    strokes = paper - page
    # Each stroke is cut at a third of its own darkness, so that blurred letters keep their shape.
    darkest = cv2.dilate(strokes, _WITHIN_A_STROKE)
    mask = (strokes > darkest // 3) & (darkest > CLEAR_INK) & wanted
    outlines, links = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    # For each outline: the next at its level, the one before, its first hole, and the outline around it.
    relations, marks = links[0].tolist() if outlines else [], []
    for outline, (_, _, hole, around) in zip(outlines, relations, strict=True):
        left, top, width, height = cv2.boundingRect(outline)
        if around >= 0 or height < LOWEST_LETTER or max(width, height) > _RULE_LENGTH * min(width, height):
            continue
        if (area := np.count_nonzero(mask[top : top + height, left : left + width])) < _FRAME_FILL * width * height:
            continue
        length = _length(outline)
        while hole >= 0:
            length, hole = length + _length(outlines[hole]), relations[hole][0]
        near = np.s_[max(0, top - 2) : top + height + 2, max(0, left - 2) : left + width + 2]
        is_letter = (
            length >= _LETTER_WINDING * cv2.arcLength(cv2.convexHull(outline), True)
            # A torn edge winds too, but the page ends there, or has paper on one side only.
            and 0 < left < page.shape[1] - width
            and 0 < top < len(page) - height
            and 2 * int(np.ptp(paper[near])) < strokes[near].max()
            and not _is_bars(page[near])
        )
        marks.append(Mark(left, top, width, height, int(area), length, bool(is_letter)))
    return mask, marks


def letter_count(marks: list[Mark]) -> int:
    """Letters that touch count by their width."""
    return sum(max(1, mark.width // mark.height) for mark in marks)


def is_print(marks: list[Mark], mask: NDArray[np.bool_]) -> bool:
    """For a block of marks, and the ink of the box around them."""
    letters, ink = [mark for mark in marks if mark.is_letter], np.count_nonzero(mask)
    if letter_count(letters) < _LEAST_LETTERS or sum(mark.area for mark in letters) < _LETTERS_SHARE_OF_INK * ink:
        return False
    is_square = max(mask.shape) < 2 * min(mask.shape) and len(marks) >= _LEAST_MARKS_OF_A_CODE
    is_qr_code = is_square and ink > _SOLID_SHARE * mask.size and bool(mask.any(axis=1).all())
    return not is_qr_code and not _is_a_pattern(mask)


def _is_a_pattern(mask: NDArray[np.bool_]) -> bool:
    """One sign over and over, as in a row of stars."""
    height, width = mask.shape
    if width < _SHORTEST_PATTERN * height:
        return False
    # Without each row's mean, which all lines of print have in common.
    signs = mask - mask.mean(axis=1, keepdims=True, dtype=np.float32)
    likeness = max(float(np.vdot(signs[:, :-step], signs[:, step:])) for step in range(height // 2 + 1, 3 * height))
    return likeness > _SAME_SIGN * float(np.vdot(signs, signs))


def _length(outline: cv2.typing.MatLike) -> float:
    """Without the steps of single pixels, which make any rough edge wind."""
    return cv2.arcLength(cv2.approxPolyDP(outline, 1, True), True)


def _is_bars(pixels: Pixels) -> bool:
    upright, level = (cv2.norm(each, cv2.NORM_L2SQR) for each in cv2.spatialGradient(cv2.blur(pixels, (1, 3))))
    return upright > _BARS * level
