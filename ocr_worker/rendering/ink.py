"""Where a page has ink: whether it is blank, how large its print is, and where to cut between lines."""

from collections.abc import Iterable
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.model.boxes import Box
from ocr_worker.rendering.pixels import Pixels, grey, resize
from ocr_worker.rendering.values import PrintAmount

# Grey levels by which a stroke differs from the paper around it.
CLEAR_INK = 48
_PALE_PRINT = 18
_FAINT_INK = 12
_PALE_UNDER_GRAIN = 6.5
_COLUMN = 64
# In pixels.
_SMALLEST_CELL = 12
# Every so many rows and columns show the paper's colour.
_SAMPLED = 5
_STROKE = np.ones((13, 13), np.uint8)


def is_blank(pixels: Pixels) -> bool:
    """Errs towards "not blank": reading an empty page costs less than skipping a written one."""
    width = pixels.shape[1]
    # Every 8th row settles nearly every page, at a fraction of the cost.
    rows = grey(pixels[::8])
    if width > 2 and np.count_nonzero(cv2.absdiff(rows[:, 2:], rows[:, :-2]) > CLEAR_INK) > width // 4:
        return False
    if _has_print(dark_on_light(grey(pixels))):
        return False
    # Red on blue has the same grey as its paper. In one channel it is dark on light, and in another the reverse.
    channels = cast(list[Pixels], cv2.split(pixels)) if pixels.ndim == 3 else []
    return not any(_has_clear_strokes(_strokes(plane)) for each in channels for plane in (each, 255 - each))


def is_flat(pixels: Pixels) -> bool:
    if not pixels.size:
        return True
    # A few rows settle it for nearly every region.
    if np.ptp(grey(pixels[::8])) >= _FAINT_INK or np.ptp(grey(pixels)) >= _FAINT_INK:
        return False
    return bool(np.ptp(pixels, axis=(0, 1)).max() < CLEAR_INK)


def is_faint(pixels: Pixels) -> bool:
    """Whether no stroke stands out clearly from its paper, in any colour."""
    # A few rows settle it for nearly every region that has print on clean paper.
    rows = grey(pixels[::4]).astype(np.int16)
    if np.count_nonzero(np.abs(rows[:, 3:] - rows[:, :-3]) > 2 * CLEAR_INK) > rows.shape[1] // 4:
        return False
    # Smoothed, so that grain does not count.
    planes = cast(list[Pixels], cv2.split(cv2.blur(pixels, (2, 2))))
    return not any(len(glyph_boxes(_strokes(dark_on_light(each)) > CLEAR_INK, 4)) for each in planes)


def erased(pixels: Pixels, boxes: Iterable[Box]) -> Pixels:
    """A copy with each box filled with its own paper's colour."""
    copy, (height, width) = pixels.copy(), pixels.shape[:2]
    for left, top, right, bottom in boxes:
        area = copy[
            top * height // 1000 : bottom * height // 1000 + 1, left * width // 1000 : right * width // 1000 + 1
        ]
        if area.size:
            area[:] = np.median(area[::_SAMPLED, ::_SAMPLED], axis=(0, 1))
    return copy


def line_height(pixels: Pixels, percent_below: float = 50) -> float | None:
    """The height in pixels of a line, with so much of the print in lower ones. None if there is next to no print."""
    page = grey(pixels)
    # In narrow columns, so that skew and neighbouring columns of text do not run lines together.
    width = (page.shape[1] - 2) // _COLUMN * _COLUMN
    if width <= 0:
        return None
    _, edges = cv2.threshold(cv2.absdiff(page[:, :width], page[:, 2 : width + 2]), 2 * _FAINT_INK, 1, cv2.THRESH_BINARY)
    # A column is 64 pixels wide, so each of its rows packs into one integer.
    counts = np.bitwise_count(np.packbits(cast(Pixels, edges), axis=1).view(np.uint64))
    # A rule down the page has a few edges in every row.
    in_line = np.pad(counts.T > 5, ((0, 0), (1, 1))).ravel()
    starts, ends = np.flatnonzero(np.diff(in_line)).reshape(-1, 2).T
    heights = (ends - starts)[ends - starts > 1]
    return float(np.percentile(np.repeat(heights, heights), percent_below)) if len(heights) > 1 else None


def trimmed(pixels: Pixels, margin: int) -> Pixels:
    """Without its bare edges. The faintest mark counts as ink, so a grainy crop stays as it is."""
    paper = np.median(pixels[::4, ::4], axis=(0, 1)).astype(np.int16)
    marks = (np.abs(pixels - paper) >= _FAINT_INK).reshape(*pixels.shape[:2], -1).any(axis=2)
    x, y, across, down = cv2.boundingRect(marks.view(np.uint8))
    return pixels[max(0, y - margin) : y + down + margin, max(0, x - margin) : x + across + margin] if down else pixels


def letter_measures(pixels: Pixels) -> tuple[float, float] | None:
    """The height of the tall letters and the width of the strokes, in pixels. None where there are no letters."""
    # Enlarged, because a stroke is only a pixel or two wide.
    scale = max(1, min(4, 160 // len(pixels)))
    page = cv2.resize(grey(pixels), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    _, mask = cv2.threshold(page, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    mask = 1 - mask if mask.mean() > 0.5 else mask
    glyphs = glyph_boxes(mask.astype(np.bool_), 3 * scale)
    if not len(glyphs):
        return None
    # Capitals, and letters that reach up or down, are all about as tall. Brackets and j do both, and are narrow.
    wide = glyphs[3 * glyphs[:, 2] >= glyphs[:, 3]]
    heights = (wide if len(wide) else glyphs)[:, 3]
    short, tallest = np.percentile(heights, (25, 100))
    taller = heights[heights >= max(1.2 * short, 0.7 * tallest)]
    tall = float(np.median(taller if len(taller) else heights))
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    stroke = 2 * np.count_nonzero(mask) / sum(cv2.arcLength(outline, True) for outline in outlines)
    return tall / scale, float(stroke) / scale


def ink_mask(pixels: Pixels) -> NDArray[np.bool_]:
    """Clear strokes, at half size where the page is large."""
    page = grey(pixels)
    if min(page.shape) >= 1000:
        page = resize(page[: len(page) & ~1, : page.shape[1] & ~1], page.shape[1] // 2, len(page) // 2)
    return _strokes(dark_on_light(page)) > CLEAR_INK


def amount_of_print(pixels: Pixels) -> PrintAmount | None:
    """None where the print is too faint."""
    page = grey(pixels)
    darker = cv2.subtract(cv2.blur(page, (15, 15)), page)
    if cv2.minMaxLoc(darker)[1] < 2 * _FAINT_INK:
        return None
    ink = darker > _FAINT_INK
    # At a cell's upper left corner, one rule goes to the right and another goes down.
    across, down = (
        cv2.erode(ink.view(np.uint8), np.ones(shape, np.uint8), anchor=(0, 0))
        for shape in ((1, _SMALLEST_CELL), (_SMALLEST_CELL, 1))
    )
    return PrintAmount(_count_starts(ink), _count_starts(np.logical_and(across, down)))


def _count_starts(ink: NDArray[np.bool_]) -> int:
    """How many marks begin, from the top down."""
    return int(np.count_nonzero(ink[1:, 1:-1] > (ink[1:, :-2] | ink[:-1, :-2] | ink[:-1, 1:-1] | ink[:-1, 2:])))


def row_between_lines(pixels: Pixels, start: int, stop: int) -> tuple[int, bool]:
    """The middle of the widest gap between lines in a range of rows, and whether it cuts through nothing."""
    band = grey(pixels[start:stop]).astype(np.int16)
    edges = np.count_nonzero(np.abs(band[:, 2:] - band[:, :-2]) > 2 * _FAINT_INK, axis=1)
    # Rules that run down the page give every row the same few edges.
    quiet = np.concatenate(([False], edges <= edges.min(), [False]))
    begins, ends = np.flatnonzero(np.diff(quiet)).reshape(-1, 2).T
    widest = int(np.argmax(ends - begins))
    return start + int(begins[widest] + ends[widest]) // 2, bool(edges.min() <= edges.max() / 4)


def dark_on_light(page: Pixels) -> Pixels:
    return cast(Pixels, cv2.bitwise_not(page)) if np.median(page[::16, ::16]) < 100 else page


def _strokes(page: Pixels) -> Pixels:
    """By how much each pixel is darker than the paper around it."""
    return cast(Pixels, cv2.morphologyEx(page, cv2.MORPH_BLACKHAT, _STROKE))


def _has_clear_strokes(strokes: Pixels) -> bool:
    bar = max(CLEAR_INK, 2.5 * float(np.percentile(strokes[::4, ::4], 75)))
    return bool(len(glyph_boxes(strokes > bar, max(4, min(7, min(strokes.shape) // 100)))))


def _has_print(page: Pixels) -> bool:
    if np.mean(page[::4, ::4] < np.median(page[::16, ::16]) - 2 * CLEAR_INK) > 0.002:
        return True
    if _has_clear_strokes(strokes := _strokes(page)):
        return True
    # Pale or tiny marks are print only if they stand together.
    grain = 3.5 * float(np.percentile(strokes[::4, ::4], 90))
    if _forms_a_word(glyph_boxes(strokes > max(_PALE_PRINT, min(grain, max(CLEAR_INK, grain / 2))), 4)):
        return True
    if grain <= _PALE_PRINT:
        return False
    # Grain hides pale print from single pixels, but not from the mean of a few. Show-through is too blurred for this.
    levels = page.astype(np.float32)
    darkness = cv2.GaussianBlur(levels, (0, 0), 4) - cv2.GaussianBlur(levels, (0, 0), 1)
    noise = 1.5 * float(np.median(np.abs(darkness[::4, ::4])))
    return _forms_a_word(glyph_boxes(darkness > max(_PALE_UNDER_GRAIN, 3.2 * noise), 6))


def _forms_a_word(glyphs: NDArray[np.int32]) -> bool:
    """Whether any mark has two others close by."""
    marks = glyphs[:500]
    centres, reach = marks[:, :2] + marks[:, 2:4] / 2, 2 * marks[:, 2:4].max(axis=1, initial=0)
    near = np.abs(centres[:, None] - centres).max(axis=2, initial=0) <= reach[:, None]
    return bool((near.sum(axis=1) >= 3).any())


def glyph_boxes(mask: NDArray[np.bool_], least_height: int) -> NDArray[np.int32]:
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
