"""Where a page has ink: whether it is blank, where to cut between lines, and what no region covers."""

from collections.abc import Iterable
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.model.boxes import Box
from ocr_worker.rendering.pixels import Pixels, grey, resize

# Grey levels by which a stroke differs from the paper around it.
_CLEAR_INK = 48
_PALE_PRINT = 18
_FAINT_INK = 12
_STROKE = np.ones((13, 13), np.uint8)
# About a word and a half.
_STRAY_GLYPHS = 8


def is_blank(pixels: Pixels) -> bool:
    """Errs towards "not blank": reading an empty page costs less than skipping a written one."""
    width = pixels.shape[1]
    # Every 8th row settles nearly every page, at a fraction of the cost.
    rows = grey(pixels[::8])
    if width > 2 and np.count_nonzero(cv2.absdiff(rows[:, 2:], rows[:, :-2]) > _CLEAR_INK) > width // 4:
        return False
    page = _dark_on_light(grey(pixels))
    if np.mean(page[::4, ::4] < np.median(page[::16, ::16]) - 2 * _CLEAR_INK) > 0.002:
        return False
    strokes = cast(Pixels, cv2.morphologyEx(page, cv2.MORPH_BLACKHAT, _STROKE))
    if len(_glyphs(strokes > _CLEAR_INK, max(4, min(7, min(page.shape) // 100)))):
        return False
    # Pale or tiny marks are print only if they stand together. Paper grain raises the bar for pale.
    grain = float(np.percentile(strokes[::4, ::4], 90))
    return not _forms_a_word(_glyphs(strokes > min(_CLEAR_INK, max(_PALE_PRINT, 3.5 * grain)), 4))


def is_flat(pixels: Pixels) -> bool:
    if not pixels.size:
        return True
    # A few rows settle it for nearly every region.
    return all(np.ptp(grey(rows)) < _FAINT_INK for rows in (pixels[::8], pixels))


def ink_mask(pixels: Pixels) -> NDArray[np.bool_]:
    """Clear strokes, at half size where the page is large."""
    page = grey(pixels)
    if min(page.shape) >= 1000:
        page = resize(page[: len(page) & ~1, : page.shape[1] & ~1], page.shape[1] // 2, len(page) // 2)
    return cv2.morphologyEx(_dark_on_light(page), cv2.MORPH_BLACKHAT, _STROKE) > _CLEAR_INK


def stray_ink(pixels: Pixels, boxes: Iterable[Box]) -> Box | None:
    """The box around print that lies outside all `boxes`, if it amounts to more than a word."""
    mask = ink_mask(pixels)
    height, width = mask.shape
    for left, top, right, bottom in boxes:
        rows = slice(max(0, top * height // 1000 - 4), bottom * height // 1000 + 5)
        mask[rows, max(0, left * width // 1000 - 4) : right * width // 1000 + 5] = False
    if np.count_nonzero(mask) < 10 * _STRAY_GLYPHS:
        return None
    glyphs = _glyphs(mask, 4)
    x, y, across, down = glyphs.T
    # At this size, the letters of a word often run together.
    if np.maximum(1, across // down).sum() < _STRAY_GLYPHS:
        return None
    edges = (x.min() / width, y.min() / height, (x + across).max() / width, (y + down).max() / height)
    return cast(Box, tuple(round(1000 * float(edge)) for edge in edges))


def row_between_lines(pixels: Pixels, start: int, stop: int) -> tuple[int, bool]:
    """The middle of the widest gap between lines in a range of rows, and whether it cuts through nothing."""
    band = grey(pixels[start:stop]).astype(np.int16)
    edges = np.count_nonzero(np.abs(band[:, 2:] - band[:, :-2]) > 2 * _FAINT_INK, axis=1)
    # Rules that run down the page give every row the same few edges.
    quiet = np.concatenate(([False], edges <= edges.min(), [False]))
    begins, ends = np.flatnonzero(np.diff(quiet)).reshape(-1, 2).T
    widest = int(np.argmax(ends - begins))
    return start + int(begins[widest] + ends[widest]) // 2, bool(edges.min() <= edges.max() / 4)


def _dark_on_light(page: Pixels) -> Pixels:
    return cast(Pixels, cv2.bitwise_not(page)) if np.median(page[::16, ::16]) < 100 else page


def _forms_a_word(glyphs: NDArray[np.int32]) -> bool:
    """Whether any mark has two others close by."""
    marks = glyphs[:500]
    centres, reach = marks[:, :2] + marks[:, 2:4] / 2, 2 * marks[:, 2:4].max(axis=1, initial=0)
    near = np.abs(centres[:, None] - centres).max(axis=2, initial=0) <= reach[:, None]
    return bool((near.sum(axis=1) >= 3).any())


def _glyphs(mask: NDArray[np.bool_], least_height: int) -> NDArray[np.int32]:
    """x, y, width and height of each mark that is shaped like a letter or a word, not dust or a rule."""
    # Outlines, because labelling every pixel of a nearly empty mask takes ten times as long.
    outlines, links = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    glyphs = []
    for outline, (*_, around) in zip(outlines, links[0].tolist() if outlines else (), strict=True):
        x, y, across, down = cv2.boundingRect(outline)
        if around < 0 and least_height <= down < 15 * across and across < 25 * down:
            area = np.count_nonzero(mask[y : y + down, x : x + across])
            if area >= max(1.5 * least_height, 0.08 * across * down):
                glyphs.append((x, y, across, down))
    return np.array(glyphs, np.int32).reshape(-1, 4)
