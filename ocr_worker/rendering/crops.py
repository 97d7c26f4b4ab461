"""A strip and its regions to the images that the model reads. Everything here runs in the pool's processes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.model.boxes import FULL_BOX, Box, overlap
from ocr_worker.model.region import PrintStyle
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.box_edges import CUT_LETTER, CUT_WORD, around_its_words, into_a_picture
from ocr_worker.rendering.geometry.lines import Frame, RegionInk, find_lines
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.stray_print import find_stray_print
from ocr_worker.rendering.values import Crop, CropRequest, CropResult, CropRules, StrayPrint, Strip

# GLM's processor refuses sides beyond 200 to 1.
_MOST_ASPECT_RATIO = 100
_LEAST_HEIGHT_TO_SPLIT = 84
_HIGHEST_TO_WIDEN = 400
_MARGIN = 28
_TRIMMED_MARGIN = 6
# A model that reads a whole page may leave out its header and its footer.
_PAGE_EDGES = ((0, 0, 1000, 70), (0, 930, 1000, 1000))


def crop_regions(
    strip: Strip,
    requests: Sequence[CropRequest],
    rules: CropRules,
    covered: Sequence[Box] | None,
    pictures: Sequence[Box] = (),
) -> tuple[list[CropResult], list[StrayPrint]]:
    """Each request's images, and any print outside the `covered` boxes and the `pictures`."""
    page = pixels.load(strip)
    if covered is None:
        return _crop(page, strip, requests, rules, {}), []
    page_ink = ink.ink_mask(page)
    grown = _grown_boxes(page_ink, [each for each in requests if each.box in covered])
    covered = [grown.get(box, box) for box in covered]
    strays = find_stray_print(page, page_ink, [*covered, *pictures])
    for picture in pictures:
        strays = [replace(each, box=into_a_picture(page_ink, each.box, picture)) for each in strays]
    return _crop(page, strip, requests, rules, grown), strays


def crop_stray_print(strip: Strip, boxes: Sequence[Box], covered: Sequence[Box], rules: CropRules) -> list[CropResult]:
    """A block's box may reach into a region, whose print must not be read twice."""
    requests = [CropRequest(box, lines="lines", is_stray=True) for box in boxes]
    return _crop(ink.erased(pixels.load(strip), covered), strip, requests, rules, {})


def strip_as_crop(strip: Strip, rules: CropRules) -> Crop | None:
    """The strip as one crop, or None if it has no ink. It keeps its edges, because the model gives boxes on it."""
    return _crop(pixels.load(strip), strip, [CropRequest(FULL_BOX)], rules, {}, trim=False)[0].crop


def with_margin(crop: Crop, rules: CropRules, in_halves: bool) -> list[Crop]:
    """The same print, shown in another way."""
    shown = []
    for part in (in_halves and split(crop, rules)) or [crop]:
        region = pixels.decode(part.data_url)
        paper = np.median(region[::4, ::4], axis=(0, 1)).tolist()
        framed = cv2.copyMakeBorder(region, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT, value=paper)
        shown.append(_for_model(_widened(cast(Pixels, framed), rules), rules, part.top, part.bottom))
    return shown


def is_blank_outside(strip: Strip, boxes: Sequence[Box]) -> bool:
    return ink.is_blank(ink.erased(pixels.load(strip), boxes))


def split(crop: Crop, rules: CropRules) -> list[Crop]:
    """The crop's halves, cut between two lines, or nothing where there is no such place."""
    region = pixels.decode(crop.data_url)
    height, width = region.shape[:2]
    if height < _LEAST_HEIGHT_TO_SPLIT or width < 3:
        return []
    row, clean = ink.row_between_lines(region, height * 3 // 10, height * 7 // 10)
    if not clean or ink.is_blank(region[:row]) or ink.is_blank(region[row:]):
        return []
    middle = crop.top + (crop.bottom - crop.top) * row / height
    return [_for_model(region[:row], rules, crop.top, middle), _for_model(region[row:], rules, middle, crop.bottom)]


def _crop(
    page: Pixels,
    strip: Strip,
    requests: Sequence[CropRequest],
    rules: CropRules,
    grown: Mapping[Box, Box],
    *,
    trim: bool = True,
) -> list[CropResult]:
    results = []
    for request in requests:
        region = _region(page, request)
        has_ink = not ink.is_flat(region)
        # What the model has read once is only shown to it again, and then with the words that its own box cuts.
        shown = _region(page, replace(request, box=grown.get(request.box, request.box))) if request.is_read else region
        shown = _widened(shown, rules) if request.is_stray and has_ink else shown
        crop = _for_model(_tightened(shown, rules, trim=trim), rules) if request.for_model and has_ink else None
        figure = pixels.encode(region) if request.for_user and region.size else None
        style = _print_style(region, strip) if request.measure_print and has_ink else None
        lines = lines_of_region(page, request, requests, grown) if has_ink or request.is_read else None
        results.append(CropResult(has_ink, crop, figure, style, lines))
    return results


def _print_style(region: Pixels, strip: Strip) -> PrintStyle | None:
    if (measures := ink.letter_measures(region)) is None:
        return None
    height, stroke = measures
    shorter_side = min(strip.shape[1], strip.shape[0] / (strip.bottom - strip.top))
    return PrintStyle(round(1000 * height / shorter_side, 2), round(stroke / height, 3))


def lines_of_regions(page: Pixels, requests: Sequence[CropRequest]) -> list[RegionInk | None]:
    grown = _grown_boxes(ink.ink_mask(page), requests)
    return [lines_of_region(page, request, requests, grown) for request in requests]


def _grown_boxes(page_ink: NDArray[np.bool_], requests: Sequence[CropRequest]) -> dict[Box, Box]:
    """For each box, the one whose ink its text is held against."""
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
    if not request.lines or not (region := _region(page, replace(request, box=box))).size:
        return None
    others = [grown.get(each.box, each.box) for each in requests if each is not request and each.box != FULL_BOX]
    excused = [other for other in others if overlap(other, box)] + [*_PAGE_EDGES] * (request.lines == "page")
    frame = Frame((page.shape[1], len(page)), _edges(page, box), turned=request.lines == "columns")
    return find_lines(region, request.lines, frame, tuple(excused))


def _edges(page: Pixels, box: Box) -> tuple[int, int, int, int]:
    left, top, right, bottom = (
        max(0, edge) * side // 1000 for edge, side in zip(box, (page.shape[1], len(page)) * 2, strict=True)
    )
    return left, top, right, bottom


def _region(page: Pixels, request: CropRequest) -> Pixels:
    height, width = page.shape[:2]
    left, top, right, bottom = _edges(page, request.box)
    region = page[top:bottom, left:right]
    if len(request.polygon) < 3 or not region.size:
        return region
    inside = np.zeros(region.shape[:2], np.uint8)
    corners = np.array(request.polygon) * (width, height) // 1000 - (left, top)
    cv2.fillPoly(inside, [corners.astype(np.int32)], 1)
    masked = region.copy()
    masked[inside == 0] = 255
    return masked


def _widened(region: Pixels, rules: CropRules) -> Pixels:
    """With paper beside a few lines of print, if the model takes fewer tokens for a wide image."""
    height, width = region.shape[:2]
    if height > _HIGHEST_TO_WIDEN or (beside := rules.cheapest_aspect * height - width) <= 0:
        return region
    paper = np.median(region[::4, ::4], axis=(0, 1)).tolist()
    return cast(Pixels, cv2.copyMakeBorder(region, 0, 0, 0, beside, cv2.BORDER_CONSTANT, value=paper))


def _tightened(region: Pixels, rules: CropRules, *, trim: bool) -> Pixels:
    """With fewer pixels, and so fewer tokens, if the rules give a line height."""
    if not rules.line_height:
        return region
    small = ink.trimmed(region, _TRIMMED_MARGIN) if trim else region
    # The small print in a crop decides, and not its heading.
    if (height := ink.line_height(small, percent_below=15)) and height > rules.line_height:
        small = pixels.resize(small, *(max(1, round(side * rules.line_height / height)) for side in small.shape[1::-1]))
    # The size rule would enlarge a small crop again, so it gets paper around it instead.
    down = max(len(small), rules.patch)
    across = max(small.shape[1], math.ceil(rules.min_pixels / down))
    if trim and (down, across) != small.shape[:2]:
        paper = np.median(region[::4, ::4], axis=(0, 1)).tolist()
        below, beside = down - len(small), across - small.shape[1]
        small = cast(Pixels, cv2.copyMakeBorder(small, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=paper))
    return min(region, small, key=lambda each: math.prod(pixels.patch_size(each.shape[1], len(each), rules)))


def _for_model(region: Pixels, rules: CropRules, top: float = 0, bottom: float = 1) -> Crop:
    strokes = ink.stroke_count(region) if rules.counts_strokes else None
    height, width = region.shape[:2]
    short, long = sorted((height, width))
    # The size rule rounds a side under half a patch to nothing, and then squeezes the other one.
    if long > _MOST_ASPECT_RATIO * short or (2 * short <= rules.patch and short * long > rules.min_pixels):
        padding = max(28, -(-long // _MOST_ASPECT_RATIO)) - short
        before, after = padding // 2, padding - padding // 2
        margins = [(0, 0)] * region.ndim
        margins[height > width] = (before, after)
        region = np.pad(region, margins, constant_values=int(np.median(region)))
    size = pixels.patch_size(region.shape[1], len(region), rules)
    return Crop(pixels.encode(pixels.resize(region, *size), rules.format), top, bottom, strokes)
