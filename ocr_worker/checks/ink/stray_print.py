"""Print that lies outside every region, in blocks that can be read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.print_shapes import LOWEST_LETTER, Mark, find_marks, is_print, letter_count
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.rendering.ink import glyph_boxes
from ocr_worker.rendering.pixels import Pixels

# In pixels of the page's mask: ink this close to a region is the region's own, and so much paper is kept around a mark.
_MARGIN, _PAPER = 3, 8
# In heights of a letter: the gaps beside it and above it that a block goes on over, and the margin around a block.
_REACH_BESIDE, _REACH_ABOVE, _BLOCK_MARGIN = 1.25, 0.6, 0.4
# Specks form blocks of up to so many letters by chance.
_MOST_BY_CHANCE = 30
# In heights of a letter: how far around a block is looked, and the rows there with no ink if it stands among lines.
_SURROUNDINGS, _CLEAR_ROWS = 5, 2
# In the same heights: how high specks are, and how thickly they must lie to form letters.
_SPECK_HEIGHTS, _SPECKS_PER_SQUARE = (0.15, 0.7), 0.15
# As a share of the page's shorter side, so that one huge mark does not swallow the page.
_LONGEST_REACH = 1 / 30


@dataclass(frozen=True)
class StrayPrint:
    """A block of print outside every region."""

    box: Box
    # An estimate.
    letters: int


def find_stray_print(pixels: Pixels, page_ink: NDArray[np.bool_], boxes: Iterable[Box]) -> list[StrayPrint]:
    """From top to bottom. `page_ink` is the page's `ink_mask`, and `boxes` are its regions."""
    outside, (height, width) = np.ones_like(page_ink), page_ink.shape
    for left, top, right, bottom in boxes:
        rows = slice(max(0, top * height // 1000 - _MARGIN), bottom * height // 1000 + _MARGIN + 1)
        outside[rows, max(0, left * width // 1000 - _MARGIN) : right * width // 1000 + _MARGIN + 1] = False
    scale = len(pixels) // height
    if not len(rough := glyph_boxes(page_ink & outside, LOWEST_LETTER // scale)):
        return []
    # Only the part of the page that has such marks is looked at in full detail.
    left, top = (rough[:, :2].min(axis=0) - _PAPER).clip(0)
    right, bottom = (rough[:, :2] + rough[:, 2:]).max(axis=0) + _PAPER
    wanted = outside[top:bottom, left:right].repeat(scale, axis=0).repeat(scale, axis=1)
    mask, marks = find_marks(pixels[top * scale :, left * scale :][: len(wanted), : wanted.shape[1]], wanted)
    origin, page_size = np.array((left, top) * 2) * scale, (pixels.shape[1], len(pixels)) * 2
    return [
        StrayPrint(box_around([(1000 * (edges + origin) / page_size).tolist()]), letters)
        for edges, letters in _blocks_of_print(mask, marks, max(16, int(_LONGEST_REACH * min(pixels.shape[:2]))))
    ]


def _blocks_of_print(
    mask: NDArray[np.bool_], marks: list[Mark], longest_reach: int
) -> Iterator[tuple[NDArray[np.float64], int]]:
    """Each block's edges, and about how many letters it has."""

    def surroundings(of: list[Mark]) -> Pixels:
        painted = np.zeros(mask.shape, np.uint8)
        for x, y, across, down, *_ in of:
            beside = min(longest_reach, int(_REACH_BESIDE * down))
            above = min(longest_reach // 2, int(_REACH_ABOVE * down))
            painted[max(0, y - above) : y + down + above, max(0, x - beside) : x + across + beside] = 1
        return painted

    if not (letters := [mark for mark in marks if mark.is_letter]):
        return
    # An "l" or a "1" does not look like a letter, but belongs to the word beside it.
    near_letters = surroundings(letters)
    marks = [mark for mark in marks if near_letters[mark.middle]]
    blocks, (_, labels) = defaultdict(list), cv2.connectedComponents(surroundings(marks))
    for mark in marks:
        blocks[labels[mark.middle]].append(mark)
    for _, own in sorted(blocks.items()):
        sizes = np.array([mark[:4] for mark in own])
        edges = np.concatenate((sizes[:, :2].min(axis=0), (sizes[:, :2] + sizes[:, 2:]).max(axis=0)))
        letter = int(np.median(sizes[:, 3]))
        is_speckled = letter_count(own) < _MOST_BY_CHANCE and _lies_among_specks(mask, edges, letter)
        if not is_speckled and is_print(own, mask[edges[1] : edges[3], edges[0] : edges[2]]):
            margin = 2 + min(longest_reach / 2, _BLOCK_MARGIN * letter)
            yield edges + np.repeat((-margin, margin), 2), letter_count(own)


def _lies_among_specks(mask: NDArray[np.bool_], edges: NDArray[np.int64], letter: int) -> bool:
    """Whether its letters may be a few specks that have run together: small marks lie around it, and in no lines."""
    left, top = (edges[:2] - _SURROUNDINGS * letter).clip(0)
    right, bottom = edges[2:] + _SURROUNDINGS * letter
    around = np.ascontiguousarray(mask[top:bottom, left:right])
    if np.count_nonzero(~around.any(axis=1)) >= _CLEAR_ROWS * letter:
        return False
    heights = cv2.connectedComponentsWithStats(around.view(np.uint8))[2][1:, cv2.CC_STAT_HEIGHT]
    specks = np.count_nonzero((heights >= _SPECK_HEIGHTS[0] * letter) & (heights <= _SPECK_HEIGHTS[1] * letter))
    return bool(specks > _SPECKS_PER_SQUARE * around.size / letter**2)
