"""A strip's regions to their images and their lines of print. Everything here runs in the pool's processes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ocr_worker.checks.ink.box_edges import into_a_picture
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.measuring import grown_boxes, lines_of_region
from ocr_worker.checks.ink.stray_print import StrayPrint, find_stray_print
from ocr_worker.model.boxes import Box
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.crops import crop_region
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import CropRequest, CropResult, CropRules, Strip

Cropped = tuple[CropResult, RegionInk | None]


def crop_regions(
    strip: Strip,
    requests: Sequence[CropRequest],
    rules: CropRules,
    covered: Sequence[Box] | None,
    pictures: Sequence[Box] = (),
) -> tuple[list[Cropped], list[StrayPrint]]:
    """Each request's images, and any print outside the `covered` boxes and the `pictures`."""
    page = pixels.load(strip)
    if covered is None:
        return _crop(page, strip, requests, rules, {}), []
    page_ink = ink.ink_mask(page)
    grown = grown_boxes(page_ink, [each for each in requests if each.box in covered])
    covered = [grown.get(box, box) for box in covered]
    strays = find_stray_print(page, page_ink, [*covered, *pictures])
    for picture in pictures:
        strays = [replace(each, box=into_a_picture(page_ink, each.box, picture)) for each in strays]
    return _crop(page, strip, requests, rules, grown), strays


def crop_stray_print(strip: Strip, boxes: Sequence[Box], covered: Sequence[Box], rules: CropRules) -> list[Cropped]:
    """A block's box may reach into a region, whose print must not be read twice."""
    requests = [CropRequest(box, lines="lines", is_stray=True) for box in boxes]
    return _crop(ink.erased(pixels.load(strip), covered), strip, requests, rules, {})


def _crop(
    page: Pixels, strip: Strip, requests: Sequence[CropRequest], rules: CropRules, grown: Mapping[Box, Box]
) -> list[Cropped]:
    results = [crop_region(page, strip, each, rules, grown.get(each.box)) for each in requests]
    return [
        (result, lines_of_region(page, request, requests, grown) if result.has_ink or request.is_read else None)
        for request, result in zip(requests, results, strict=True)
    ]
