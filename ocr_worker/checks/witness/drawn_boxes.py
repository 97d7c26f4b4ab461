"""Empty checkboxes that a PDF draws as lines, as in a form that was flattened or printed from a browser.

A square with something in it could be an icon or a colour in a legend, so it is left to the model.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ocr_worker.checks.witness.values import Line, Piece
from ocr_worker.checks.witness.visibility import Layer
from ocr_worker.documents.pdf_characters import Boxes
from ocr_worker.model.boxes import box_within_page
from ocr_worker.rendering.pixels import Pixels

# In heights of its label's characters: the least and the most for a box's side, and the widest gap to that label.
_SIDES, _REACH = (0.5, 1.8), 1.5
# The least for its shorter side over its longer one, and for the share of a square that its inside fills.
_SQUARE, _FILLED = 0.85, 0.9
# In grey levels, and in pixels.
_CONTRAST, _MARGIN = 48, 3


def empty_boxes(layer: Layer, page: Pixels, shapes: Sequence[Line]) -> Iterator[Piece]:
    """Each has the box of its label's nearest character. `shapes` is the ink that is no text."""
    scale, corners = np.array(page.shape[::-1] * 2) / 1000, np.array([each.frame.corners() for each in shapes])
    edges = np.hstack((corners.min(axis=1), corners.max(axis=1))) if shapes else np.empty((0, 4))
    for index, (left, top, right, bottom) in enumerate(edges.round().astype(int).tolist()):
        place = slice(max(0, top - _MARGIN), bottom + _MARGIN), slice(max(0, left - _MARGIN), right + _MARGIN)
        if (
            len(shapes[index].blots) == 1
            and _is_an_empty_box(layer.background[place])
            and _is_an_empty_box(page[place])
        ):
            label = _label_of(edges[index], layer.cells * scale, np.delete(edges, index, axis=0))
            if label is not None:
                box, word_box = box_within_page(*edges[index] / scale), box_within_page(*layer.cells[label])
                yield Piece("unticked", box, word_box=word_box)


def _label_of(box: Boxes, characters: Boxes, shapes: Boxes) -> int | None:
    """The nearest character. None if another shape stands next to the box, whose tick could pass for this one's."""
    left, top, right, bottom = box
    others = np.vstack((characters, shapes))
    heights, middles = others[:, 3] - others[:, 1], (others[:, 1] + others[:, 3]) / 2
    gaps, follows = np.maximum(others[:, 0] - right, left - others[:, 2]), others[:, 0] > left
    sides = (np.flatnonzero((top < middles) & (middles < bottom) & each) for each in (follows, ~follows))
    beside = [int(own[gaps[own].argmin()]) for own in sides if len(own)]
    if not beside or max(beside) >= len(characters):
        return None
    height = heights[nearest := min(beside, key=gaps.__getitem__)]
    fits = _SIDES[0] * height <= bottom - top <= _SIDES[1] * height
    return nearest if fits and gaps[nearest] <= _REACH * height else None


def _is_an_empty_box(image: Pixels) -> bool:
    """It has just two outlines, and the inner one is a square."""
    if not image.size:
        return False
    ink = np.abs(image.astype(np.int16) - image[0, 0]) >= _CONTRAST
    outlines, _ = cv2.findContours(ink.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if len(outlines) != 2:
        return False
    _, _, across, down = cv2.boundingRect(inner := min(outlines, key=cv2.contourArea))
    is_square = min(across, down) >= _SQUARE * max(across, down) and 2 * down > len(image)
    return is_square and cv2.contourArea(inner) >= _FILLED * (across - 1) * (down - 1)
