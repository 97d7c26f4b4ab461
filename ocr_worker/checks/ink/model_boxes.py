"""Finding the ink of a text whose box is off. A model that reads a whole page gives its boxes only roughly.

Everything here runs in the pool's processes.
"""

from collections.abc import Sequence

from ocr_worker.checks.ink.box_edges import CUT_WORD, around_its_words
from ocr_worker.checks.ink.fit import fit
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.measuring import lines_of_region
from ocr_worker.checks.ink.stray_print import StrayPrint
from ocr_worker.model.boxes import Box, are_near, box_around, overlap
from ocr_worker.model.region import Region
from ocr_worker.rendering import pixels
from ocr_worker.rendering.ink import ink_mask
from ocr_worker.rendering.values import CropRequest, Strip

# A box of one or two lines is tried so many of its own heights further down.
_SHIFTS = (0.5, -0.5, 1, -1)
# Of 1000: the highest box that is moved.
_HIGHEST_TO_MOVE = 40
# Other ink must score at least the first, and the second more than the box's own. A short line fits by chance.
_LEAST_SCORE, _LEAST_GAIN = 1, 2
# A box has the ink of another, or of a block of stray print, if it covers this share of it.
_SHARE_OF_A_BLOCK = 0.6


def with_ink_nearby(
    strip: Strip, regions: Sequence[tuple[Region, RegionInk | None]], strays: Sequence[StrayPrint]
) -> tuple[list[RegionInk | None], list[StrayPrint]]:
    """A region takes the line above or below its box, or stray print beside it, if its text fits that far better.

    Returns the new ink of each region that does, and the stray print that is left.
    """
    page = pixels.load(strip)
    page_ink = ink_mask(page)
    boxes = [ink.frame.box if ink else region.box for region, ink in regions]
    scores = [_score(region, ink) for region, ink in regions]

    def better_ink(index: int, region: Region, own: RegionInk) -> RegionInk | None:
        left, top, right, bottom = region.box
        shifts = _SHIFTS if bottom - top <= _HIGHEST_TO_MOVE and own.arrangement == "lines" else ()
        moved = (box_around([(left, top + by * (bottom - top), right, bottom + by * (bottom - top))]) for by in shifts)
        tried = [around_its_words(page_ink, box, (), CUT_WORD) for box in moved]
        tried += [box_around([boxes[index], each.box]) for each in strays if are_near(boxes[index], each.box)]
        others = [CropRequest(box) for box in boxes[:index] + boxes[index + 1 :]]
        best, least = None, max(_LEAST_SCORE, scores[index] + _LEAST_GAIN)
        for box in tried:
            ink = lines_of_region(page, CropRequest(box, lines=own.arrangement), others)
            # It takes no ink from a region whose own text fits that as well.
            rivals = [score for other, score in zip(boxes, scores, strict=True) if _holds_most_of(box, other)]
            if (score := _score(region, ink)) > max([least, *rivals]):
                best, least = ink, score
        return best

    found = [
        better_ink(index, region, own) if own and region.text else None for index, (region, own) in enumerate(regions)
    ]
    taken = [ink.frame.box for ink in found if ink]
    return found, [each for each in strays if not any(_holds_most_of(box, each.box) for box in taken)]


def _score(region: Region, ink: RegionInk | None) -> float:
    return fit(region.text, ink, with_words=False).score


def _holds_most_of(box: Box, block: Box) -> bool:
    return overlap(box, block) > _SHARE_OF_A_BLOCK * overlap(block, block)
