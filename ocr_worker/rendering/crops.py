"""A strip and its regions to the images that the model reads. Everything here runs in the pool's processes."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from ocr_worker.model.boxes import FULL_BOX, Box
from ocr_worker.model.region import PrintStyle
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Crop, CropRequest, CropResult, CropRules, Strip

# GLM's processor refuses sides beyond 200 to 1.
_MOST_ASPECT_RATIO = 100
_LEAST_HEIGHT_TO_SPLIT = 84
_HIGHEST_TO_WIDEN = 400
_MARGIN = 28
_TRIMMED_MARGIN = 6


def strip_as_crop(strip: Strip, rules: CropRules) -> Crop | None:
    """The strip as one crop, or None if it has no ink. It keeps its edges, because the model gives boxes on it."""
    return crop_region(pixels.load(strip), strip, CropRequest(FULL_BOX), rules, trim=False).crop


def with_margin(crop: Crop, rules: CropRules, in_halves: bool) -> list[Crop]:
    """The same print, shown in another way."""
    crops = []
    for part in (in_halves and split(crop, rules)) or [crop]:
        region = pixels.decode(part.data_url)
        paper = np.median(region[::4, ::4], axis=(0, 1)).tolist()
        framed = cv2.copyMakeBorder(region, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT, value=paper)
        crops.append(_for_model(_widened(cast(Pixels, framed), rules), rules, part.top, part.bottom))
    return crops


def small_print_as_crop(region: Pixels, rules: CropRules) -> Crop:
    return _for_model(_widened(region, rules), rules)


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


def crop_regions(strip: Strip, requests: Sequence[CropRequest], rules: CropRules) -> list[CropResult]:
    page = pixels.load(strip)
    return [crop_region(page, strip, each, rules) for each in requests]


def crop_region(page: Pixels, strip: Strip, request: CropRequest, rules: CropRules, *, trim: bool = True) -> CropResult:
    region = region_pixels(page, request)
    has_ink, crop = not ink.is_flat(region), None
    if request.for_model and has_ink:
        crop = _for_model(_tightened(pixels.turn(region, -request.turn % 360), rules, trim=trim), rules)
    figure = pixels.encode(region) if request.for_user and region.size else None
    style = _print_style(region, strip) if request.measure_print and has_ink else None
    return CropResult(has_ink, crop, figure, style)


def _print_style(region: Pixels, strip: Strip) -> PrintStyle | None:
    if (measures := ink.letter_measures(region)) is None:
        return None
    height, stroke = measures
    shorter_side = min(strip.shape[1], strip.shape[0] / (strip.bottom - strip.top))
    return PrintStyle(round(1000 * height / shorter_side, 2), round(stroke / height, 3))


def edges_in_pixels(page: Pixels, box: Box) -> tuple[int, int, int, int]:
    left, top, right, bottom = (
        max(0, edge) * side // 1000 for edge, side in zip(box, (page.shape[1], len(page)) * 2, strict=True)
    )
    return left, top, right, bottom


def region_pixels(page: Pixels, request: CropRequest) -> Pixels:
    height, width = page.shape[:2]
    left, top, right, bottom = edges_in_pixels(page, request.box)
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
    if height > _HIGHEST_TO_WIDEN or (on_the_right := rules.cheapest_aspect * height - width) <= 0:
        return region
    paper = np.median(region[::4, ::4], axis=(0, 1)).tolist()
    return cast(Pixels, cv2.copyMakeBorder(region, 0, 0, 0, on_the_right, cv2.BORDER_CONSTANT, value=paper))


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
        below, on_the_right = down - len(small), across - small.shape[1]
        small = cast(Pixels, cv2.copyMakeBorder(small, 0, below, 0, on_the_right, cv2.BORDER_CONSTANT, value=paper))
    return min(region, small, key=lambda each: math.prod(pixels.patch_size(each.shape[1], len(each), rules)))


def _for_model(region: Pixels, rules: CropRules, top: float = 0, bottom: float = 1) -> Crop:
    amount = ink.amount_of_print(region) if rules.counts_strokes else None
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
    return Crop(pixels.encode(pixels.resize(region, *size), rules.format), top, bottom, amount)
