"""Opening image files, and what their headers say."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO
from warnings import catch_warnings

from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from ocr_worker.documents.large_images import decode_megabytes
from ocr_worker.documents.source import SourceFile
from ocr_worker.documents.tiff_pages import FromPage, seek_each_page
from ocr_worker.errors import CorruptDocument, LimitExceeded, WorkerError, raising_package
from ocr_worker.model.findings import Finding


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
    with opened_image(path, image_format, max_megapixels) as image:
        check_size(image, max_megapixels)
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
        warning = Finding("frames_ignored", f"Only the first of this animation's {frames} frames was read.")
        return replace(source, warnings=(warning,))


def frame_facts(source: SourceFile, frame: int, max_megapixels: float) -> FrameFacts:
    with source.unchanged() as path, opened_image(path, source.format, max_megapixels, frame) as image:
        return FrameFacts(
            image.mode,
            image.size,
            square_pixel_size(image),
            max(map(float, image.info.get("dpi") or (0,))),
            orientation_of(image),
            is_lossy="jpeg" in str(image.info.get("compression")),
            is_from_adobe="adobe" in image.info,
        )


@contextlib.contextmanager
def opened_image(
    file: Path | IO[bytes], image_format: str, max_megapixels: float, frame: int = 0
) -> Iterator[Image.Image]:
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


def check_size(image: Image.Image, max_megapixels: float) -> None:
    if math.prod(square_pixel_size(image)) > max_megapixels * 1e6:
        raise _too_large(max_megapixels)


def _too_large(max_megapixels: float) -> LimitExceeded:
    return LimitExceeded(f"the image has over {max_megapixels:g} megapixels. Shrink it, or raise MAX_MEGAPIXELS.")


def orientation_of(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        # Damaged metadata is no reason to refuse sound pixels.
        return 1


def square_pixel_size(image: Image.Image) -> tuple[int, int]:
    """A fax has about twice as many dots across as down."""
    across, down = (float(value) for value in image.info.get("dpi") or image.info.get("resolution") or (1, 1))
    if image.format == "TIFF" and orientation_of(image) >= 5:
        across, down = down, across
    ratio = across / down if across > 0 and down > 0 else 1
    if 1.2 < ratio < 4.5:
        return image.width, round(image.height * ratio)
    if 1.2 < 1 / ratio < 4.5:
        return round(image.width / ratio), image.height
    return image.size
