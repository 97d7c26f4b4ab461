"""Image files to upright 8-bit pixels."""

import contextlib
import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast
from warnings import catch_warnings

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from ocr_worker.errors import CorruptDocument, LimitExceeded, WorkerError, raising_package
from ocr_worker.model.warnings import JobWarning
from ocr_worker.rendering.large_images import decode_megabytes, reduced
from ocr_worker.rendering.pixels import Pixels, grey, turn
from ocr_worker.rendering.sizing import image_scale
from ocr_worker.rendering.tiff_pages import FromPage, seek_each_page
from ocr_worker.rendering.values import RenderOptions, SourceFile

_TAG = ExifTags.Base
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


@dataclass(frozen=True)
class FrameFacts:
    """What a frame's header says."""

    mode: str
    stored_size: tuple[int, int]
    # With square pixels.
    size: tuple[int, int]
    dpi: float
    orientation: int
    is_lossy: bool
    is_from_adobe: bool


def inspect_image(path: Path, image_format: str, max_megapixels: float) -> SourceFile:
    with _opened(path, image_format, max_megapixels) as image:
        _check_size(image, max_megapixels)
        source = SourceFile(path, image_format, (0,), decode_mb=decode_megabytes(image, image_format))
        if image_format == "TIFF":
            sizes = {offset: decode_megabytes(image, image_format) for offset in seek_each_page(image)}
            return replace(source, frames=tuple(sizes), decode_mb=max(sizes.values())) if sizes else source
        frames = getattr(image, "n_frames", 1)
        if image_format == "HEIF":
            return replace(source, frames=range(frames))
        # A JPEG's further frames are a phone's previews and depth maps.
        if frames == 1 or image_format == "JPEG":
            return source
        warning = JobWarning("frames_ignored", f"Only the first of this animation's {frames} frames was read.")
        return replace(source, warnings=(warning,))


def decode_image(source: SourceFile, frame: int, options: RenderOptions) -> tuple[Pixels, tuple[int, int]]:
    """Upright pixels, and the page's full size with square pixels, which they may fall short of."""
    with source.unchanged() as path:
        try:
            return _decode(path, source.format, frame, options)
        except CorruptDocument:
            if source.format == "JPEG" and (decoded := _decode_without_end_marker(path, options)):
                return decoded
            raise


def frame_facts(source: SourceFile, frame: int, max_megapixels: float) -> FrameFacts:
    with source.unchanged() as path, _opened(path, source.format, max_megapixels, frame) as image:
        return FrameFacts(
            image.mode,
            image.size,
            _square_pixel_size(image),
            max(map(float, image.info.get("dpi") or (0,))),
            _orientation(image),
            is_lossy="jpeg" in str(image.info.get("compression")),
            is_from_adobe="adobe" in image.info,
        )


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
    with _opened(file, image_format, options.max_megapixels, frame) as image:
        _check_size(image, options.max_megapixels)
        width, height = _square_pixel_size(image)
        # Which way is up is not known yet.
        scale = max(image_scale(width, height, options), image_scale(height, width, options))
        if image_format == "JPEG" and (width, height) == image.size:
            # libjpeg can filter down by 2, 4 or 8 as it decodes.
            image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        image.load()
        # Read after loading: the TIFF and HEIF decoders have by then turned the pixels and cleared the tag.
        mirror, degrees = _ORIENTATIONS.get(_orientation(image), (False, 0))
        white_is_zero = getattr(image, "tag_v2", {}).get(_TAG.PhotometricInterpretation) == 0
        scale_left = scale * max(width, height) / max(image.size)
        pixels = _eight_bit_opaque(reduced(image, scale_left), white_is_zero)
    pixels = turn(cast(Pixels, cv2.flip(pixels, 1)) if mirror else pixels, degrees)
    return pixels, (height, width) if degrees % 180 else (width, height)


@contextlib.contextmanager
def _opened(file: Path | IO[bytes], image_format: str, max_megapixels: float, frame: int = 0) -> Iterator[Image.Image]:
    if image_format == "HEIF":
        import pi_heif

        pi_heif.register_heif_opener(decode_threads=1)
    # Editors leave megabytes of history in a PNG's metadata, and Pillow refuses more than one.
    PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY = 128 << 20, 256 << 20
    # Pillow raises at twice its limit, and does so before some formats allocate as they open.
    Image.MAX_IMAGE_PIXELS = math.ceil(max_megapixels * 1e6 / 2)
    try:
        with catch_warnings(action="ignore"), contextlib.ExitStack() as files:
            if image_format == "TIFF" and frame and isinstance(file, Path):
                file, frame = files.enter_context(FromPage(file, frame)), 0
            image = files.enter_context(Image.open(file, formats=[image_format]))
            image.seek(frame)
            yield image
    except WorkerError:
        raise
    except (Image.DecompressionBombError, MemoryError):
        raise _too_large(max_megapixels) from None
    except Exception as error:
        # Pillow's decoders raise nearly every built-in type, so only its origin tells such an exception from ours.
        if raising_package(error) in ("ocr_worker", "numpy") and not isinstance(error, OSError):
            raise
        cause = "its header is damaged" if isinstance(error, UnidentifiedImageError) else str(error)[:150]
        raise CorruptDocument(
            f"this {image_format} image cannot be decoded: {cause}. It may be cut off: save or upload it again."
        ) from None


def _check_size(image: Image.Image, max_megapixels: float) -> None:
    if math.prod(_square_pixel_size(image)) > max_megapixels * 1e6:
        raise _too_large(max_megapixels)


def _too_large(max_megapixels: float) -> LimitExceeded:
    return LimitExceeded(f"the image has over {max_megapixels:g} megapixels. Shrink it, or raise MAX_MEGAPIXELS.")


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(_TAG.Orientation, 1))
    except Exception:
        # Damaged metadata is no reason to refuse sound pixels.
        return 1


def _square_pixel_size(image: Image.Image) -> tuple[int, int]:
    """A fax has about twice as many dots across as down."""
    across, down = (float(value) for value in image.info.get("dpi") or image.info.get("resolution") or (1, 1))
    if image.format == "TIFF" and _orientation(image) >= 5:
        across, down = down, across
    ratio = across / down if across > 0 and down > 0 else 1
    if 1.2 < ratio < 4.5:
        return image.width, round(image.height * ratio)
    if 1.2 < 1 / ratio < 4.5:
        return round(image.width / ratio), image.height
    return image.size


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
