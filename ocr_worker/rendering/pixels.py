"""Scaling, turning, storing and encoding arrays of 8-bit grey or RGB pixels."""

import base64
import math
import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.documents.pdf_places import Picture
from ocr_worker.rendering.values import CropRules, Strip
from ocr_worker.wire import data_url

Pixels = NDArray[np.uint8]

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_ENCODERS = {
    "JPEG": (cv2.IMWRITE_JPEG_QUALITY, 90),
    "PNG": (cv2.IMWRITE_PNG_COMPRESSION, 1),
    "WEBP": (cv2.IMWRITE_WEBP_QUALITY, 90),
}
# Down to this scale a cubic filter still weighs every pixel, and is closer to Lanczos than an area filter.
_CUBIC_FROM = 0.7


def resize(pixels: Pixels, width: int, height: int, *, roughly: bool = False) -> Pixels:
    """`roughly` takes a fifth of the time, and is for an image in which print is only found, and not read."""
    # Exact halving is an area filter too, and far quicker than OpenCV's general one.
    while (
        pixels.shape[1] >= 2 * width and pixels.shape[0] >= 2 * height and not (pixels.shape[0] | pixels.shape[1]) & 1
    ):
        pixels = cast(Pixels, cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    if pixels.shape[:2] == (height, width):
        return pixels
    scale = min(width / pixels.shape[1], height / pixels.shape[0])
    method = cv2.INTER_CUBIC if scale >= _CUBIC_FROM else cv2.INTER_AREA
    if roughly and 0.5 <= scale < 1:
        method = cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=method))


def turn(pixels: Pixels, degrees_clockwise: int) -> Pixels:
    return cast(Pixels, cv2.rotate(pixels, _TURNS[degrees_clockwise])) if degrees_clockwise else pixels


def grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def grey_levels_at(pixels: Pixels, shares: Sequence[float]) -> list[int]:
    """The level that each share of the pixels reaches. Counting is far quicker than sorting."""
    counts = cv2.calcHist([pixels], [0], None, [256], [0, 256]).cumsum()
    return cast(list[int], counts.searchsorted([each * pixels.size for each in shares]).tolist())


def without_unused_colour(pixels: Pixels) -> Pixels:
    """One channel where all three are equal: every later step then has a third of the work."""
    if pixels.ndim == 2:
        return pixels
    result = np.empty(pixels.shape[:2], np.uint8)
    # In bands that stay in the processor's cache, and to give up at the first colour.
    for top in range(0, len(pixels), 64):
        first, second, third = cv2.split(pixels[top : top + 64])
        if cv2.norm(first, second, cv2.NORM_INF) or cv2.norm(first, third, cv2.NORM_INF):
            return pixels
        result[top : top + 64] = first
    return result


def patch_size(width: int, height: int, rules: CropRules) -> tuple[int, int]:
    """The size that GLM's and Qwen's processors give an image. Tests hold this to both."""
    patch = rules.patch
    if rules.longest_side and (scale := rules.longest_side / max(width, height)) < 1:
        width, height = (max(1, round(side * scale)) for side in (width, height))
    sides = [round(side / patch) * patch for side in (width, height)]
    if sides[0] * sides[1] > rules.max_pixels:
        excess = math.sqrt(width * height / rules.max_pixels)
        sides = [max(1, math.floor(side / excess / patch)) * patch for side in (width, height)]
    elif sides[0] * sides[1] < rules.min_pixels:
        growth = math.sqrt(rules.min_pixels / (width * height))
        sides = [math.ceil(side * growth / patch) * patch for side in (width, height)]
    return sides[0], sides[1]


def encode(pixels: Pixels, image_format: str = "JPEG") -> str:
    """As a data URL."""
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(f".{image_format.lower()}", ordered, _ENCODERS[image_format.upper()])
    return data_url(data.data, f"image/{image_format.lower()}")


def decode(data_url: str) -> Pixels:
    """The reverse of `encode`."""
    data = np.frombuffer(base64.b64decode(data_url.partition(",")[2]), np.uint8)
    return cast(Pixels, cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))


def store(pixels: Pixels, path: Path, top: float, bottom: float, pictures: tuple[Picture, ...] = ()) -> Strip:
    path.write_bytes(np.ascontiguousarray(pixels).data)
    return Strip(path, pixels.shape, top, bottom, pictures)


def load(strip: Strip) -> Pixels:
    with strip.path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return np.frombuffer(mapped, np.uint8).reshape(strip.shape)
