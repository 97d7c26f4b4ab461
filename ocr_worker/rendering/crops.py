"""A strip and its regions to the images that the model reads. Everything here runs in the pool's processes."""

from collections.abc import Sequence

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


def crop_regions(
    strip: Strip, requests: Sequence[CropRequest], rules: CropRules, find_stray: bool
) -> tuple[list[CropResult], Box | None]:
    """Each request's images, and the box around any print outside them all."""
    page = pixels.load(strip)
    results = []
    for request in requests:
        region = _region(page, request)
        has_ink = not ink.is_flat(region)
        crop = Crop(_for_model(region, rules)) if request.for_model and has_ink else None
        figure = pixels.encode(region) if request.for_user and region.size else None
        style = _print_style(region, strip) if request.measure_print and has_ink else None
        results.append(CropResult(has_ink, crop, figure, style))
    return results, ink.stray_ink(page, (request.box for request in requests)) if find_stray else None


def strip_as_crop(strip: Strip, rules: CropRules) -> Crop | None:
    """The strip as one crop, or None if it has no ink."""
    (result,), _ = crop_regions(strip, [CropRequest(FULL_BOX)], rules, find_stray=False)
    return result.crop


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
    return [
        Crop(_for_model(region[:row], rules), crop.top, middle),
        Crop(_for_model(region[row:], rules), middle, crop.bottom),
    ]


def _print_style(region: Pixels, strip: Strip) -> PrintStyle | None:
    if (measures := ink.letter_measures(region)) is None:
        return None
    height, stroke = measures
    shorter_side = min(strip.shape[1], strip.shape[0] / (strip.bottom - strip.top))
    return PrintStyle(round(1000 * height / shorter_side, 2), round(stroke / height, 3))


def _region(page: Pixels, request: CropRequest) -> Pixels:
    height, width = page.shape[:2]
    left, top, right, bottom = (
        max(0, edge) * side // 1000 for edge, side in zip(request.box, (width, height) * 2, strict=True)
    )
    region = page[top:bottom, left:right]
    if len(request.polygon) < 3 or not region.size:
        return region
    inside = np.zeros(region.shape[:2], np.uint8)
    corners = np.array(request.polygon) * (width, height) // 1000 - (left, top)
    cv2.fillPoly(inside, [corners.astype(np.int32)], 1)
    masked = region.copy()
    masked[inside == 0] = 255
    return masked


def _for_model(region: Pixels, rules: CropRules) -> str:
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
    return pixels.encode(pixels.resize(region, *size), rules.format)
