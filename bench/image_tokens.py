"""The image tokens that CROP_LINE_HEIGHT saves on public pages, by GLM-OCR's size rule."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bench.inputs import Inputs
from bench.measuring import Row
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.model.boxes import Box
from ocr_worker.profiles.choice import choose_model
from ocr_worker.rendering import pixels
from ocr_worker.rendering.crops import crop_regions
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.values import CropRequest, Strip
from ocr_worker.settings import Settings
from stand_ins import replay
from stand_ins.replay import SHARED

LINE_HEIGHTS = (24, 18, 14)


def saved(inputs: Inputs) -> Iterator[Row]:
    if not SHARED.is_dir():
        return
    recorded = [
        (strip, [tuple(each["bbox_2d"]) for each, _ in replay.recorded(SHARED / "replay", name)[1]])
        for name in replay.NAMES
        for strip in _strips(SHARED / "replay" / f"{name}.png", inputs)
    ]
    plain = _tokens(recorded, None)
    for height in LINE_HEIGHTS:
        share = 100 * (1 - _tokens(recorded, height) / plain)
        yield Row(f"image tokens saved at {height} px", [share], "%", detail=f"of {plain:,}, {len(recorded)} pages")


def _strips(path: Path, inputs: Inputs) -> tuple[Strip, ...]:
    stem = inputs.boxes.with_name(path.stem.replace(".", "-"))
    source = inspect(path, None, 250, stem)
    return render_page(source, source.frames[0], RenderOptions(200, 1900, 250), stem).strips


def _tokens(pages: Sequence[tuple[Strip, Sequence[Box]]], line_height: int | None) -> int:
    rules = replace(choose_model(Settings(), has_gpu=True).profile.crop_rules, line_height=line_height)
    results = (each for strip, boxes in pages for each in crop_regions(strip, list(map(CropRequest, boxes)), rules))
    return (
        sum(math.prod(pixels.decode(each.crop.data_url).shape[:2]) for each in results if each.crop) // rules.patch**2
    )
