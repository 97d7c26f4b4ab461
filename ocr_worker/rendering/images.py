"""Image files to upright 8-bit pixels."""

import io
import math
from pathlib import Path
from typing import IO, cast

import cv2
import numpy as np
from PIL import ExifTags, Image

from ocr_worker.documents.images import (
    check_size,
    opened_image,
    orientation_of,
    square_pixel_size,
)
from ocr_worker.documents.large_images import reduced
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.errors import CorruptDocument
from ocr_worker.rendering.pixels import Pixels, grey, turn
from ocr_worker.rendering.sizing import image_scale

# For each EXIF orientation: whether to mirror, and then how far to turn clockwise.
_ORIENTATIONS = {
    2: (True, 0),
    3: (False, 180),
    4: (True, 180),
    5: (True, 270),
    6: (False, 90),
    7: (True, 90),
    8: (False, 270),
}


def decode_image(source: SourceFile, frame: int, options: RenderOptions) -> tuple[Pixels, tuple[int, int]]:
    """Upright pixels, and the page's full size with square pixels, which they may fall short of."""
    with source.unchanged() as path:
        try:
            return _decode(path, source.format, frame, options)
        except CorruptDocument:
            if source.format == "JPEG" and (decoded := _decode_without_end_marker(path, options)):
                return decoded
            raise


def _decode_without_end_marker(path: Path, options: RenderOptions) -> tuple[Pixels, tuple[int, int]] | None:
    """If only the marker is missing, the pixels are the same whatever stands between the file's end and a new one."""
    data = path.read_bytes().removesuffix(b"\xff")
    first, second = (
        _decode(io.BytesIO(data + filler * 256 + b"\xff\xd9"), "JPEG", 0, options) for filler in (b"\0", b"\x5a")
    )
    return first if np.array_equal(first[0], second[0]) else None


def _decode(
    file: Path | IO[bytes], image_format: str, frame: int, options: RenderOptions
) -> tuple[Pixels, tuple[int, int]]:
    with opened_image(file, image_format, options.max_megapixels, frame) as image:
        check_size(image, options.max_megapixels)
        width, height = square_pixel_size(image)
        # Which way is up is not known yet.
        scale = max(image_scale(width, height, options), image_scale(height, width, options))
        if image_format == "JPEG" and (width, height) == image.size:
            # libjpeg can filter down by 2, 4 or 8 as it decodes.
            image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        image.load()
        # Read after loading: the TIFF and HEIF decoders have by then turned the pixels and cleared the tag.
        mirror, degrees = _ORIENTATIONS.get(orientation_of(image), (False, 0))
        white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
        scale_left = scale * max(width, height) / max(image.size)
        pixels = _eight_bit_opaque(reduced(image, scale_left), white_is_zero)
    pixels = turn(cast(Pixels, cv2.flip(pixels, 1)) if mirror else pixels, degrees)
    return pixels, (height, width) if degrees % 180 else (width, height)


def _eight_bit_opaque(image: Image.Image, white_is_zero: bool) -> Pixels:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow turns the levels round by itself only for up to 8 bits.
        pixels = _from_float_grey(image) if image.mode == "F" else _from_deep_grey(image)
        return 255 - pixels if white_is_zero else pixels
    if image.has_transparency_data:
        return _on_contrasting_paper(image if image.mode == "RGBA" else image.convert("RGBA"))
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _from_deep_grey(image: Image.Image) -> Pixels:
    values = np.asarray(image, np.float32).clip(0)
    # Scanners store 10, 12 or 14 bits in a 16-bit file.
    peak = float(values.max())
    white = next((full for full in (1, 255, 1023, 4095, 16383, 65535) if peak <= full), peak)
    if isinstance(clear := image.info.get("transparency"), int):
        values[values == clear] = white
    return cast(Pixels, cv2.convertScaleAbs(values, alpha=255 / white))


def _from_float_grey(image: Image.Image) -> Pixels:
    """Floats have no fixed range: 0 to 1 with overshoots, -1 to 1, or a sensor's own units."""
    values = np.asarray(image)
    finite = values[np.isfinite(values)]
    # A few stray values must not set the range.
    darkest, lightest = np.percentile(finite, (0.01, 99.99)) if finite.size else (0, 1)
    black = min(0.0, float(darkest))
    white = float(lightest if lightest > black else finite.max())
    scaled = (np.nan_to_num(values, nan=white).clip(black, white) - black) * (255 / ((white - black) or 1))
    return cast(Pixels, scaled.round().astype(np.uint8))


def _on_contrasting_paper(image: Image.Image) -> Pixels:
    rgba = np.asarray(image)
    colours, alpha = cast(Pixels, cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)), cv2.extractChannel(rgba, 3)
    if alpha.min() == 255:
        return colours
    paper, visible = 255, alpha > alpha.max() // 2
    # Where most of the image is opaque, it brings its own paper.
    if 0 < np.count_nonzero(visible) < 0.75 * visible.size:
        light_share = float(np.mean(grey(colours)[visible] > 200))
        paper = 255 if light_share < 0.01 else 0 if light_share > 0.99 else 128
    sheet = Image.new("RGB", image.size, (paper,) * 3)
    sheet.paste(image, mask=image)
    return np.asarray(sheet)
