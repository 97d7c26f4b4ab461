"""Print that lies outside every region, in blocks that can be read."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.model.boxes import Box, box_around
from ocr_worker.rendering.ink import glyph_boxes, ink_mask
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import StrayPrint

_LEAST_LETTERS = 3
# In pixels of the mask. Ink this close to a region is taken for the region's own.
_MARGIN = 4
# In heights of a letter: a gap that ends a word, and how far a line is followed into a picture.
_WORD_GAP, _FURTHEST = 0.3, 4


def find_stray_print(pixels: Pixels, boxes: Iterable[Box], pictures: Sequence[Box] = ()) -> list[StrayPrint]:
    """From top to bottom. `boxes` are the regions with text."""
    all_ink = ink_mask(pixels)
    mask, (height, width) = all_ink.copy(), all_ink.shape
    for left, top, right, bottom in (*boxes, *pictures):
        rows = slice(max(0, top * height // 1000 - _MARGIN), bottom * height // 1000 + _MARGIN + 1)
        mask[rows, max(0, left * width // 1000 - _MARGIN) : right * width // 1000 + _MARGIN + 1] = False
    if np.count_nonzero(mask) < 10 * _LEAST_LETTERS or not len(glyphs := glyph_boxes(mask, 4)):
        return []
    # Glyphs form a block where their surroundings touch. The largest must not swallow the page.
    surroundings, most = np.zeros(mask.shape, np.uint8), max(8, min(height, width) // 40)
    for x, y, across, down in glyphs.tolist():
        beside, above = min(most, down * 5 // 4), min(most // 2, down * 3 // 5)
        surroundings[max(0, y - above) : y + down + above, max(0, x - beside) : x + across + beside] = 1
    _, labels = cv2.connectedComponents(surroundings)
    block_of_glyph, blocks = labels[glyphs[:, 1], glyphs[:, 0]], []
    for block in np.unique(block_of_glyph):
        x, y, across, down = glyphs[block_of_glyph == block].T
        # At this size, the letters of a word often run together.
        if (letters := int(np.maximum(1, across // down).sum())) >= _LEAST_LETTERS:
            margin = 2 + min(most, int(np.median(down))) // 3
            edges = np.array([x.min(), y.min(), (x + across).max(), (y + down).max()])
            for picture in pictures:
                _reach_into(edges, np.array(picture) * ((width, height) * 2) // 1000, all_ink, int(down.max()))
            edges += np.repeat((-margin, margin), 2)
            blocks.append(StrayPrint(box_around([(1000 * edges / ((width, height) * 2)).tolist()]), letters))
    return blocks


def _reach_into(block: NDArray[np.int_], picture: NDArray[np.int_], ink: NDArray[np.bool_], letter: int) -> None:
    """Widens a block whose word the picture's box has cut. A model that is shown half a word makes up another."""
    left, top, right, bottom = block
    if not picture[1] <= (top + bottom) / 2 <= picture[3]:
        return
    has_ink, gap = np.count_nonzero(ink[top:bottom], axis=0), max(2, round(_WORD_GAP * letter))
    for side, step, distance in ((0, -1, left - picture[2]), (2, 1, picture[0] - right)):
        if 0 <= distance <= letter + _MARGIN:
            beyond = (has_ink[:left][::-1] if side == 0 else has_ink[right:])[: _FURTHEST * letter]
            marks = np.concatenate(([-1], np.flatnonzero(beyond)))
            ends = np.flatnonzero(np.diff(marks) > gap)
            block[side] += step * (marks[ends[0] if len(ends) else -1] + 1)
