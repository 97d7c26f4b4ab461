"""The print that the model is shown again. Everything here runs in the pool's processes."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from ocr_worker.checks.witness.direction import main_turn
from ocr_worker.checks.witness.values import Frame
from ocr_worker.rendering import pixels
from ocr_worker.rendering.crops import small_print_as_crop
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Crop, CropRules, Strip

# In heights of a line: the paper that is kept around it.
_AROUND = 0.3
# In pixels: the height to which a line that is shown alone is enlarged, and the margin around it.
_ENLARGED, _MARGIN = 48, 14


def crops_of_print(strip: Strip, blocks: Sequence[Sequence[Frame]], rules: CropRules) -> list[Crop]:
    """Each block's lines, upright and with no other print around them."""
    return [small_print_as_crop(_alone(pixels.load(strip), frames), rules) for frames in blocks]


def _alone(page: Pixels, frames: Sequence[Frame]) -> Pixels:
    corners = np.array([each.corners(_AROUND * each.height) for each in frames])
    outlines = corners.round().astype(np.int32).clip(0, np.array(page.shape[1::-1]) - 1)
    (left, top), (right, bottom) = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1)) + 1
    block, inside = page[top:bottom, left:right].copy(), np.zeros((bottom - top, right - left), np.uint8)
    for outline in outlines - (left, top):
        cv2.fillConvexPoly(inside, outline, 1)
    paper = np.median(block[inside == 1], axis=0)
    block[inside == 0] = paper
    block = pixels.turn(block, -main_turn(frames) % 360)
    if len(frames) == 1 and (scale := _ENLARGED / max(8, frames[0].height)) > 1:
        block = pixels.resize(block, round(block.shape[1] * scale), round(len(block) * scale))
    return cast(
        Pixels, cv2.copyMakeBorder(block, _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_CONSTANT, value=paper.tolist())
    )
