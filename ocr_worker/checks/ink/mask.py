"""A region's pixels as a mask of its letters: 1 for ink, with rules wiped out."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.rendering.pixels import Pixels, grey

# A mask's width is a multiple of BAND. Each 8 pixels of a row can then be handled as one integer.
BAND = 32
Mask = NDArray[np.uint8]
Integers = NDArray[np.int64]

_LEAST_LETTER_HEIGHT = 4
# Grey levels by which a fill or a shadow differs from the paper.
_OTHER_PAPER = 40
# The part of a region that is searched for dots, in pixels down and across.
_DOT_WINDOW = (80, 160)
# Dot-matrix print and a dithered ground have at least so many dots there. They are this share of all marks, and
# stand in this share of the rows. A table of contents has as many, but only along its baselines.
_LEAST_DOTS, _DOT_SHARE_OF_MARKS, _DOT_SHARE_OF_ROWS = 40, 0.75, 0.25
_LARGEST_DOT = 7


def letter_mask(pixels: Pixels) -> Mask:
    """For dark print on light paper, for the reverse, and for a mix of the two."""
    page = grey(pixels)
    mask = _mask_of(page)
    if dot := _dot_size(mask):
        # Blurred, the dots of a letter run together, and those of a dithered ground become grey.
        mask = _mask_of(cast(Pixels, cv2.GaussianBlur(page, (0, 0), max(1.2, 0.7 * dot))))
    return mask


def _mask_of(page: Pixels) -> Mask:
    mask = np.zeros((len(page), -(-page.shape[1] // BAND) * BAND), np.uint8)
    inside = mask[:, : page.shape[1]]
    sample = np.ascontiguousarray(page[:: 1 + len(page) // 48, :: 1 + page.shape[1] // 300])
    level, dark = cv2.threshold(sample, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    is_light_on_dark = 2 * cv2.countNonZero(dark) > dark.size
    cv2.threshold(page, level, 1, cv2.THRESH_BINARY if is_light_on_dark else cv2.THRESH_BINARY_INV, inside)
    if _has_solid_area(mask) or _has_fill(page, cv2.mean(sample, dark if is_light_on_dark else 1 - dark)[0]):
        strokes = _strokes_on_any_paper(page)
        level, _ = cv2.threshold(strokes, 0, 1, cv2.THRESH_OTSU)
        cv2.threshold(strokes, max(level, 16), 1, cv2.THRESH_BINARY, inside)
    return mask


def _dot_size(mask: Mask) -> float:
    """In pixels, if most of the mask's marks are dots. Otherwise 0."""
    down, across = _DOT_WINDOW
    top = max(0, len(mask) - down) // 2
    first_column = int(mask[top : top + down].max(axis=0).argmax())
    window = np.ascontiguousarray(mask[top : top + down, first_column : first_column + across])
    count, _ = cv2.connectedComponents(window, connectivity=4)
    if count <= _LEAST_DOTS:
        return 0
    _, labels, stats, _ = cv2.connectedComponentsWithStats(window, connectivity=4)
    longer_sides = stats[:, 2:4].max(axis=1)
    is_dot = (longer_sides <= _LARGEST_DOT) & (2 * stats[:, 4] >= longer_sides**2)
    is_dot[0] = False
    if is_dot.sum() < max(_LEAST_DOTS, _DOT_SHARE_OF_MARKS * count):
        return 0
    return float(np.median(longer_sides[is_dot])) if is_dot[labels].any(axis=1).mean() > _DOT_SHARE_OF_ROWS else 0


def chunk_counts(mask: Mask) -> NDArray[np.uint8]:
    """The number of inked pixels in each 8 of a row."""
    return np.bitwise_count(mask.view(np.uint64))


def band_counts(mask: Mask) -> NDArray[np.uint8]:
    """The same for each BAND pixels of a row."""
    # The multiplication adds a number's four bytes into its highest one.
    return ((chunk_counts(mask).view(np.uint32) * np.uint32(0x01010101)) >> 24).astype(np.uint8)


def runs_of(flags: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    """Where each run of true values starts, and where it ends."""
    padded = np.zeros(len(flags) + 2, np.bool_)
    padded[1:-1] = flags
    edges = (padded[1:] != padded[:-1]).nonzero()[0]
    return edges[::2], edges[1::2]


def letter_height(bands: NDArray[np.uint8]) -> int:
    """The height of tall letters, or 0. Within a narrow band, lines seldom touch and skew does not matter."""
    inked = np.zeros((bands.shape[1], len(bands) + 1), np.bool_)
    inked[:, :-1] = bands.T
    starts, ends = runs_of(inked.ravel())
    heights = np.sort(ends - starts)
    heights = heights[heights.searchsorted(_LEAST_LETTER_HEIGHT) :]
    if not len(heights):
        return 0
    # Dots and accents must not count, however many they are.
    heights = heights[heights.searchsorted(heights[len(heights) * 3 // 4] * 0.45) :]
    return int(heights[len(heights) * 6 // 10])


def wipe_rules(mask: Mask, letter: int, shortest: int) -> tuple[Integers, Mask | None]:
    """Returns the number of pixels of rule in each row, and a mask of the upright rules if there are any."""
    upright = None
    tall = np.ones((int(2.6 * letter) | 1, 1), np.uint8)
    if len(mask) > len(tall) and cv2.countNonZero(cv2.erode(chunk_counts(mask), tall, borderValue=(0,))):
        widened = cv2.dilate(mask, np.ones((1, 2), np.uint8))
        upright = cast(Mask, cv2.dilate(cv2.erode(widened, tall, borderValue=(0,)), np.ones((len(tall), 5), np.uint8)))
    chunks = mask.view(np.uint64)
    # A scanned rule wanders between two rows.
    full = (np.bitwise_count(chunks[:-1] | chunks[1:]) == 8).view(np.uint8)
    wide = np.ones((1, max(4, shortest // 8) | 1), np.uint8)
    lengths = np.zeros(len(mask), np.int64)
    if full.size and cv2.countNonZero(cores := cv2.erode(full, wide, borderValue=(0,))):
        flat = cv2.dilate(cores, np.ones((1, wide.shape[1] + 2), np.uint8)).astype(np.bool_)
        lengths[:-1] = 8 * flat.sum(axis=1)
        chunks[:-1][flat] = chunks[1:][flat] = 0
    if upright is not None:
        mask[upright > 0] = 0
    return lengths, upright


def _has_solid_area(mask: Mask) -> bool:
    """A shadow, a filled cell or a picture has passed for ink."""
    full = (chunk_counts(mask)[::3] == 8).view(np.uint8)
    return bool(cv2.countNonZero(cv2.erode(full, np.ones((5, 3), np.uint8), borderValue=(0,))))


def _has_fill(page: Pixels, paper: float) -> bool:
    """A pale fill passes for paper, and so does white print on it."""
    sample = np.ascontiguousarray(page[::4, ::8])
    _, differs = cv2.threshold(cv2.absdiff(sample, np.array([paper])), _OTHER_PAPER, 1, cv2.THRESH_BINARY)
    return bool(cv2.countNonZero(cv2.erode(differs, np.ones((6, 5), np.uint8), borderValue=(0,))))


def _strokes_on_any_paper(page: Pixels) -> Pixels:
    """By how much each pixel differs from the paper around it, whether it is darker or lighter."""
    reach = np.ones((15, 15), np.uint8)
    lightest, darkest = (cv2.morphologyEx(page, step, reach) for step in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN))
    paper = cv2.resize(cv2.medianBlur(np.ascontiguousarray(page[::3, ::10]), 11), page.shape[::-1])
    is_dark_paper = cv2.subtract(lightest, paper) > np.maximum(cv2.subtract(paper, darkest), _OTHER_PAPER)
    # As a share of the contrast that is possible there, because print in a shadow or on a fill has less.
    darker = cv2.divide(lightest - page, np.maximum(lightest, 80), scale=255)
    _, above_grain = cv2.threshold(page - darkest, _OTHER_PAPER, 0, cv2.THRESH_TOZERO)
    lighter = cv2.divide(above_grain, np.maximum(255 - darkest, 80), scale=255)
    return np.where(is_dark_paper, lighter, darker).astype(np.uint8)
