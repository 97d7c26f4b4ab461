"""The lines of print that each region's text is compared with. Everything here runs in the pool's processes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.box_edges import CUT_LETTER, CUT_WORD, around_its_words
from ocr_worker.checks.ink.lines import Frame, RegionInk, find_lines
from ocr_worker.model.boxes import FULL_BOX, Box, overlap
from ocr_worker.rendering import ink
from ocr_worker.rendering.crops import edges_in_pixels, region_pixels
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import CropRequest

# A model that reads a whole page may leave out its header and its footer.
_PAGE_EDGES = ((0, 0, 1000, 70), (0, 930, 1000, 1000))


def lines_of_regions(page: Pixels, requests: Sequence[CropRequest]) -> list[RegionInk | None]:
    grown = grown_boxes(ink.ink_mask(page), requests)
    return [lines_of_region(page, request, requests, grown) for request in requests]


def grown_boxes(page_ink: NDArray[np.bool_], requests: Sequence[CropRequest]) -> dict[Box, Box]:
    """For each box, the one whose ink its text is compared with."""
    boxes = [each.box for each in requests if each.box != FULL_BOX]
    return {
        each.box: around_its_words(
            page_ink, each.box, [box for box in boxes if box != each.box], CUT_WORD if each.is_read else CUT_LETTER
        )
        for each in requests
        if each.box != FULL_BOX and not each.polygon
    }


def lines_of_region(
    page: Pixels, request: CropRequest, requests: Sequence[CropRequest], grown: Mapping[Box, Box] | None = None
) -> RegionInk | None:
    grown = grown or {}
    box = grown.get(request.box, request.box)
    if not request.lines or not (region := region_pixels(page, replace(request, box=box))).size:
        return None
    others = [grown.get(each.box, each.box) for each in requests if each is not request and each.box != FULL_BOX]
    excused = [other for other in others if overlap(other, box)] + [*_PAGE_EDGES] * (request.lines == "page")
    frame = Frame((page.shape[1], len(page)), edges_in_pixels(page, box), turned=request.lines == "columns")
    return find_lines(region, request.lines, frame, tuple(excused))
