"""Print that lies outside every region, in blocks that can be read."""

from collections.abc import Iterable

import cv2
import numpy as np

from ocr_worker.model.boxes import Box, box_around
from ocr_worker.rendering.ink import glyph_boxes, ink_mask
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import StrayPrint

_LEAST_LETTERS = 3
# In pixels of the mask. Ink this close to a region is taken for the region's own.
_MARGIN = 4


def find_stray_print(pixels: Pixels, boxes: Iterable[Box]) -> list[StrayPrint]:
    """From top to bottom."""
    mask = ink_mask(pixels)
    height, width = mask.shape
    for left, top, right, bottom in boxes:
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
            edges = np.array([x.min(), y.min(), (x + across).max(), (y + down).max()]) + np.repeat((-margin, margin), 2)
            blocks.append(StrayPrint(box_around([(1000 * edges / ((width, height) * 2)).tolist()]), letters))
    return blocks
