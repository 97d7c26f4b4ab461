"""A page whose regions and text are known, for a scripted engine and a recorded detector."""

import tempfile
from pathlib import Path

from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.profiles.choice import all_profiles
from ocr_worker.reading.cropping import crop_regions
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.values import CropRequest
from ocr_worker.settings import Settings
from stand_ins import boxes


def regions_by_crop(path, regions_on, boxes_file):
    """Records the page's boxes, and returns its regions by the image that the model will be sent for each.

    `regions_on` is given each strip of the page. A region has a `box` on its strip, and a table has `rows`.
    """
    settings, by_crop, by_size = Settings(), {}, {}
    options = RenderOptions(settings.pdf_dpi, settings.max_image_side, settings.max_megapixels)
    with tempfile.TemporaryDirectory() as scratch:
        source = inspect(path, None, settings.max_megapixels, Path(scratch, "copy"))
        for strip in render_page(source, 0, options, Path(scratch, "page")).strips:
            regions = list(regions_on(strip))
            requests, rules = [CropRequest(each.box) for each in regions], all_profiles()["glm-ocr"].crop_rules
            crops = (each.crop.data_url for each, _ in crop_regions(strip, requests, rules, None)[0])
            by_crop |= dict(zip(crops, regions, strict=True))
            by_size[f"{strip.shape[1]}x{strip.shape[0]}"] = [
                boxes.region(each.box, "table" if getattr(each, "rows", None) else "text") for each in regions
            ]
    boxes.record(boxes_file, **by_size)
    return by_crop
