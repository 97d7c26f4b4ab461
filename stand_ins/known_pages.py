"""A page whose regions and text are known, for a scripted engine and a recorded detector."""

import tempfile
from dataclasses import replace
from pathlib import Path

from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.model.boxes import box_around
from ocr_worker.profiles.choice import all_profiles
from ocr_worker.rendering.crops import crop_regions
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.values import CropRequest
from ocr_worker.settings import Settings
from stand_ins import boxes


def texts_by_crop(path, regions, boxes_file):
    """Records the page's boxes, and returns each region's text by the image that the model will be sent for it."""
    settings, by_crop, by_size = Settings(), {}, {}
    options = RenderOptions(settings.pdf_dpi, settings.max_image_side, settings.max_megapixels)
    with tempfile.TemporaryDirectory() as scratch:
        source = inspect(path, None, settings.max_megapixels, Path(scratch, "copy"))
        for strip in render_page(source, 0, options, Path(scratch, "page")).strips:
            own = list(_on_strip(regions, strip))
            crops = crop_regions(strip, [CropRequest(each.box) for each in own], all_profiles()["glm-ocr"].crop_rules)
            by_crop |= {each.crop.data_url: region.text for each, region in zip(crops, own, strict=True) if each.crop}
            by_size[f"{strip.shape[1]}x{strip.shape[0]}"] = [boxes.region(each.box, each.kind) for each in own]
    boxes.record(boxes_file, **by_size)
    return by_crop


def _on_strip(regions, strip):
    """A tall receipt is cut into strips. A region that is cut keeps the lines on its side, taken as evenly spaced."""
    for region in regions:
        left, top, right, bottom = region.box
        top, bottom = ((each - 1000 * strip.top) / (strip.bottom - strip.top) for each in (top, bottom))
        step = (bottom - top) / max(1, len(region.rows))
        rows = [each for index, each in enumerate(region.rows) if 0 <= top + (index + 0.5) * step < 1000]
        if rows or not region.rows:
            yield replace(region, box=box_around([(left, top, right, bottom)]), rows=rows)
