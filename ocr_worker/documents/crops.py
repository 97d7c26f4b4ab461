"""A strip and its regions to the images that the model reads. Everything here runs in the pool's processes."""

from collections.abc import Sequence

import cv2
import numpy as np

from ocr_worker.documents import ink, pixels
from ocr_worker.documents.pixels import Pixels
from ocr_worker.documents.values import WHOLE, Box, Crop, CropRules, Cut, Cutout, Strip

# GLM's processor refuses sides beyond 200 to 1.
_THINNEST = 100
_LEAST_HEIGHT_TO_SPLIT = 84


def cut_out(strip: Strip, cuts: Sequence[Cut], rules: CropRules, find_stray: bool) -> tuple[list[Cutout], Box | None]:
    """Each cut's images, and the box around any print outside them all."""
    page = pixels.load(strip)
    cutouts = []
    for cut in cuts:
        region = _region(page, cut)
        has_ink = not ink.is_flat(region)
        crop = Crop(_for_model(region, rules)) if cut.for_model and has_ink else None
        cutouts.append(Cutout(has_ink, crop, pixels.encode(region) if cut.for_user and region.size else None))
    return cutouts, ink.stray_ink(page, (cut.box for cut in cuts)) if find_stray else None


def whole_crop(strip: Strip, rules: CropRules) -> Crop | None:
    """The strip as one crop, or None if it has no ink."""
    (cutout,), _ = cut_out(strip, [Cut(WHOLE)], rules, find_stray=False)
    return cutout.crop


def split(crop: Crop, rules: CropRules) -> list[Crop]:
    """The crop's halves, cut between two lines, or nothing where there is no such place."""
    region = pixels.decode(crop.data_url)
    height, width = region.shape[:2]
    if height < _LEAST_HEIGHT_TO_SPLIT or width < 3:
        return []
    row, clean = ink.quietest_row(region, height * 3 // 10, height * 7 // 10)
    if not clean or ink.is_blank(region[:row]) or ink.is_blank(region[row:]):
        return []
    middle = crop.top + (crop.bottom - crop.top) * row / height
    return [
        Crop(_for_model(region[:row], rules), crop.top, middle),
        Crop(_for_model(region[row:], rules), middle, crop.bottom),
    ]


def _region(page: Pixels, cut: Cut) -> Pixels:
    height, width = page.shape[:2]
    left, top, right, bottom = (
        max(0, edge) * side // 1000 for edge, side in zip(cut.box, (width, height) * 2, strict=True)
    )
    region = page[top:bottom, left:right]
    if len(cut.polygon) < 3 or not region.size:
        return region
    inside = np.zeros(region.shape[:2], np.uint8)
    corners = np.array(cut.polygon) * (width, height) // 1000 - (left, top)
    cv2.fillPoly(inside, [corners.astype(np.int32)], 1)
    masked = region.copy()
    masked[inside == 0] = 255
    return masked


def _for_model(region: Pixels, rules: CropRules) -> str:
    height, width = region.shape[:2]
    short, long = sorted((height, width))
    # The size rule rounds a side under half a patch to nothing, and then squeezes the other one.
    if long > _THINNEST * short or (2 * short <= rules.patch and short * long > rules.min_pixels):
        padding = max(28, -(-long // _THINNEST)) - short
        before, after = padding // 2, padding - padding // 2
        margins = [(0, 0)] * region.ndim
        margins[height > width] = (before, after)
        region = np.pad(region, margins, constant_values=int(np.median(region)))
    size = pixels.patch_size(region.shape[1], len(region), rules)
    return pixels.encode(pixels.resize(region, *size), rules.format)
