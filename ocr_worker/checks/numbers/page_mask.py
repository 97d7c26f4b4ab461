"""A page made level, with its letters and its rules told apart. Everything here runs in the pool's processes."""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.mask import Integers, Mask
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pixels import Pixels

# Of 255: the limits for the contrast from which a pixel is ink.
_FAINTEST, _CLEAREST = 26, 52


# A grey level.
_DARK = 140


# In pixels.
_LOWEST_LETTER = 5


# The slopes that a page is tried at, up to about 7 degrees.
_SLOPES = np.linspace(-0.125, 0.125, 63)


# In heights of a letter. A longer stroke is a rule, and those that touch it are rules from the other two lengths on.
_RULE, _RULE_ACROSS, _RULE_DOWN = 5, 2, 1.6
# In the same heights. A lower mark is a dot or a dash, and a higher one a picture.
_LOWEST, _HIGHEST = 0.45, 9


class LevelPage(NamedTuple):
    pixels: Pixels
    # Without the rules.
    ink: Mask
    rules_across: Mask
    rules_down: Mask
    # One row for each mark that may be a letter: its left, top, width and height.
    letters: Integers
    letter_height: float
    # From one of its pixels to the page, from 0 to 1000.
    to_page: NDArray[np.float64]


def level_page(page: Pixels) -> LevelPage | None:
    """None for a page with no letters."""
    mask = _ink_of(page := pixels.grey(page))
    if not (letter := _letter_height(marks := _marks(mask)[1])):
        return None
    to_page = np.diag((1000 / page.shape[1], 1000 / len(page), 1))
    if abs(slope := _slope(marks, letter)) > 2 / page.shape[1]:
        turn, size = _levelling(page, slope)
        page = cast(Pixels, cv2.warpAffine(page, turn, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE))
        mask = (cv2.warpAffine(255 * mask, turn, size) > 100).view(np.uint8)
        to_page = to_page @ np.vstack((cv2.invertAffineTransform(turn), (0, 0, 1)))
    across, down = _rules(mask, letter)
    marks = _marks(mask := mask & ~(across | down))[1]
    letters = marks[(marks[:, 3] >= max(_LOWEST_LETTER, _LOWEST * letter)) & (marks[:, 3] < _HIGHEST * letter)]
    return LevelPage(page, mask, across, down, letters, letter, to_page)


def _ink_of(page: Pixels) -> Mask:
    """Dark print on light paper, and light print on a dark fill."""
    # Blurred, so that grain does not count and the dots of a printer's letter run together.
    smooth, reach = cast(Pixels, cv2.GaussianBlur(page, (3, 3), 0)), np.ones((15, 15), np.uint8)
    lightest = cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, reach)
    # As a share of the contrast that is possible there, because print in a shadow has less.
    strokes = cv2.divide(cv2.subtract(lightest, smooth), np.maximum(lightest, 160), scale=255)
    if (fills := _dark_fills(smooth)).any():
        strokes = np.where(fills, cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, reach), strokes)
    level, _ = cv2.threshold(strokes, 0, 1, cv2.THRESH_OTSU)
    return cast(Mask, (strokes > min(_CLEAREST, max(_FAINTEST, 0.7 * level))).view(np.uint8))


def _dark_fills(page: Pixels) -> Mask:
    """Where the print is lighter than its paper. A fill has wide dark rows above and below its print."""
    small = np.ascontiguousarray(page[::2, ::4])
    solid = cv2.morphologyEx((small < _DARK).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 15), np.uint8))
    if not solid.any():
        return np.zeros((1, 1), np.uint8)
    between = cv2.morphologyEx(solid, cv2.MORPH_CLOSE, np.ones((41, 5), np.uint8)).astype(np.bool_)
    # Two thick rules have light paper between them, and a dark photo has print that is darker still.
    paper = cv2.medianBlur(small, 15)
    departure = (small.astype(np.float32) - paper) * between * (paper < _DARK)
    has_light_print = cv2.blur(departure * (np.abs(departure) > _CLEAREST), (41, 21)) >= 0
    is_mostly_dark = cv2.blur(np.where(small < _DARK, 1, -1).astype(np.float32) * between, (41, 21)) > 0
    fills = (between & has_light_print & is_mostly_dark).view(np.uint8)
    return cast(Mask, cv2.resize(fills, page.shape[::-1], interpolation=cv2.INTER_NEAREST))


def _marks(mask: Mask) -> tuple[NDArray[np.int32], Integers]:
    """Each pixel's mark, counted from 1; and each mark's left, top, width and height."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    return cast(NDArray[np.int32], labels), stats[1:, :4].astype(np.int64)


def _letter_height(marks: Integers) -> float:
    heights = marks[(marks[:, 3] > _LOWEST_LETTER) & (marks[:, 2] < 8 * marks[:, 3]), 3]
    return float(np.percentile(heights, 65)) if len(heights) else 0


def _slope(marks: Integers, letter: float) -> float:
    """The one at which most letters end in the same rows."""
    x, y, across, down = marks[(marks[:, 3] > 0.6 * letter) & (marks[:, 3] < 2 * letter)].T

    def sharpness(slope: float) -> float:
        rows = (y + down - slope * (x + across / 2)) * 8 / letter
        counts = np.convolve(np.bincount((rows - rows.min()).astype(np.int64)), (1, 2, 1))
        return float(counts @ counts) * (1 - abs(slope))

    return float(max(_SLOPES, key=sharpness)) if len(x) > 8 else 0


def _levelling(page: Pixels, slope: float) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """The transform, and a size that keeps the page's corners."""
    height, width = page.shape
    more = np.ceil(abs(slope) * np.array((height, width)))
    turn = np.array(cv2.getRotationMatrix2D((width / 2, height / 2), np.degrees(np.arctan(slope)), 1), np.float64)
    turn[:, 2] += more / 2
    return turn, (width + int(more[0]), height + int(more[1]))


def _rules(mask: Mask, letter: float) -> tuple[Mask, Mask]:
    """Those across the page, and those down it. The recogniser would read them as "-" and "1"."""
    labels, marks = _marks(mask)
    is_ruled = np.append(False, (marks[:, 3] > 1.6 * letter) & (marks[:, 3] > 11 * marks[:, 2]))
    thin = cv2.morphologyEx(mask, cv2.MORPH_TOPHAT, np.ones((int(0.5 * letter) + 2,) * 2, np.uint8))
    long = cv2.morphologyEx(thin, cv2.MORPH_OPEN, np.ones((1, int(_RULE * letter) | 1), np.uint8), borderValue=(0,))
    is_ruled[labels[long > 0]] = True
    is_ruled[1:] |= (marks[:, 2] > _RULE * letter) & ((marks[:, 3] < 0.5 * letter) | (marks[:, 3] > _HIGHEST * letter))
    if not is_ruled.any():
        return np.zeros_like(mask), np.zeros_like(mask)
    ruled = is_ruled[labels].view(np.uint8)
    bare = cv2.morphologyEx(ruled, cv2.MORPH_OPEN, np.ones((1, int(_RULE_ACROSS * letter) | 1), np.uint8))
    # The letters that stand on an underline are left as they are.
    across = cast(Mask, cv2.dilate(bare, np.ones((3, 5), np.uint8)))
    # A scanned rule wanders between columns.
    widened, tall = cv2.dilate(ruled, np.ones((1, 3), np.uint8)), np.ones((int(_RULE_DOWN * letter) | 1, 1), np.uint8)
    down = cv2.morphologyEx(widened, cv2.MORPH_OPEN, tall, borderValue=(0,))
    return across, cast(Mask, down)
