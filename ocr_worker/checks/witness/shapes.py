"""Lines of print that are found by their ink alone, and not read. They show what is left to read, and place words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ocr_worker.checks.witness.frames import cut_out, frames_in, with_room
from ocr_worker.checks.witness.lines import line_of
from ocr_worker.checks.witness.values import Line, Witness
from ocr_worker.model.boxes import Box
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.crops import edges_in_pixels
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Strip

# In pixels of the mask: the shortest rule, and the lowest letter.
_RULE, _LOWEST = 45, 3
# In heights of a letter: how far its line is taken to go on beside it.
_REACH = 0.55
_MOST_LETTERS = 20_000
# Of the height of the page's usual line. Anything lower is what is left of a rule.
_LOWEST_SHARE = 0.4
# Of 255 grey levels.
_DARK = 100


def shapes_witness(strip: Strip) -> Witness:
    page = pixels.load(strip)
    return Witness(page.shape[1], len(page), tuple(shapes_in(page)), is_read=False)


def with_other_shapes(witness: Witness, strip: Strip) -> Witness:
    """With the print that the detector has overlooked."""
    page, found = pixels.load(strip), [witness.box(with_room(each.frame)) for each in witness.lines]
    lowest = _LOWEST_SHARE * np.median([each.frame.height for each in witness.lines] or [0])
    others = (
        each
        for each in shapes_in(page, found)
        if each.frame.height >= lowest and not _is_dark_ground(cut_out(page, each.frame))
    )
    return replace(witness, lines=(*witness.lines, *others))


def _is_dark_ground(image: Pixels) -> bool:
    """The dark between lines of white print passes for ink."""
    return bool(np.percentile(image, 70) < _DARK)


def shapes_in(page: Pixels, outside: Sequence[Box] = ()) -> Iterator[Line]:
    """It draws the map that the detector would give: the middle of each letter, drawn out to its neighbours."""
    mask = ink.ink_mask(page).view(np.uint8)
    for left, top, right, bottom in (edges_in_pixels(mask, each) for each in outside):
        mask[top : bottom + 1, left : right + 1] = 0
    if not mask.any():
        return
    rules = (cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones(shape, np.uint8)) for shape in ((1, _RULE), (_RULE, 1)))
    letters = ink.glyph_boxes(mask > cv2.dilate(np.maximum(*rules), np.ones((3, 3), np.uint8)), _LOWEST)[:_MOST_LETTERS]
    cores, usual = np.zeros(mask.shape, np.float32), np.median(letters[:, 3]) if len(letters) else 0
    for x, y, across, down in letters.tolist():
        if down >= usual / 2:
            beside, inset = round(_REACH * max(down, usual)), min(round(0.25 * down), (down - 3) // 2)
            cores[y + inset : y + down - inset, max(0, x - beside) : x + across + beside] = 1
    for frame, _ in frames_in(cores, page):
        if line := line_of(frame, cut_out(page, frame), None):
            yield replace(line, is_plain_print=False)
