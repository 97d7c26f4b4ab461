"""An image file's frames as PDF pages, at their full resolution."""

import io
import zlib
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image
from pypdf import PdfWriter
from pypdf.generic import NameObject

from ocr_worker.documents.images import frame_facts
from ocr_worker.documents.pdf_objects import add_stream, pdf_object
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.rendering.images import decode_image
from ocr_worker.rendering.pixels import Pixels, without_unused_colour

# The picture's unit square onto the page's, for each EXIF orientation.
_ORIENTATIONS = {
    1: "1 0 0 1 0 0",
    2: "-1 0 0 1 1 0",
    3: "-1 0 0 -1 1 1",
    4: "1 0 0 -1 0 1",
    5: "0 -1 -1 0 1 1",
    6: "0 -1 1 0 0 1",
    7: "0 1 1 0 0 0",
    8: "0 1 -1 0 1 0",
}
_COLOUR_SPACES = {"L": "/DeviceGray", "RGB": "/DeviceRGB", "CMYK": "/DeviceCMYK"}
# Kept without loss, these would take ten times the room.
_PHOTO_FORMATS = ("HEIF", "AVIF", "WEBP", "JPEG2000", "JPEG")
# Cameras and screenshots name 72 or 96 dots an inch, whatever their size.
_LEAST_TRUE_DPI, _USUAL_PAGE_INCHES = 100, 8.5
_BAND_ROWS = 256
_LONGEST_PAGE_POINTS, _LONGEST_JPEG_SIDE = 14400, 65000


def add_image_page(writer: PdfWriter, source: SourceFile, frame: int, options: RenderOptions) -> None:
    facts, orientation = frame_facts(source, frame, options.max_megapixels), 1
    if source.format == "JPEG" and facts.mode in _COLOUR_SPACES:
        with source.unchanged() as path:
            data = path.read_bytes()
        data += b"" if b"\xff\xd9" in data[-64:] else b"\xff\xd9"
        keys = _picture_keys(*facts.stored_size, facts.mode, "/DCTDecode")
        # Adobe's programs store the inks inverted.
        keys |= {"Decode": [1, 0] * 4} if facts.mode == "CMYK" and facts.is_from_adobe else {}
        orientation = facts.orientation if facts.orientation in _ORIENTATIONS else 1
        width, height = facts.size[:: -1 if orientation >= 5 else 1]
    else:
        pixels, (width, height) = decode_image(source, frame, replace(options, max_side=0))
        data, keys = _encoded(without_unused_colour(pixels), is_photo=source.format in _PHOTO_FORMATS or facts.is_lossy)
    dpi = facts.dpi if facts.dpi >= _LEAST_TRUE_DPI else max(96, min(width, height) / _USUAL_PAGE_INCHES)
    scale = min(72 / dpi, _LONGEST_PAGE_POINTS / max(width, height))
    size = [round(max(3, side * scale), 2) for side in (width, height)]
    page = writer.add_blank_page(*size)
    picture = add_stream(writer, data, **keys)
    page[NameObject("/Resources")] = pdf_object({"XObject": {"Scan": picture}})
    drawing = f"q {size[0]} 0 0 {size[1]} 0 0 cm {_ORIENTATIONS[orientation]} cm /Scan Do Q"
    page[NameObject("/Contents")] = add_stream(writer, drawing.encode())


def _picture_keys(width: int, height: int, mode: str, compression: str) -> dict[str, Any]:
    return {
        "Type": "/XObject",
        "Subtype": "/Image",
        "Width": width,
        "Height": height,
        "ColorSpace": _COLOUR_SPACES[mode],
        "BitsPerComponent": 8,
        "Filter": compression,
    }


def _encoded(pixels: Pixels, *, is_photo: bool) -> tuple[bytes, dict[str, Any]]:
    height, width = pixels.shape[:2]
    mode, file = "L" if pixels.ndim == 2 else "RGB", io.BytesIO()
    if mode == "L" and not cv2.inRange(pixels, np.array(1), np.array(254)).any():
        Image.fromarray(pixels > 0).save(file, "TIFF", compression="group4", strip_size=pixels.size)
        with Image.open(file) as tiff:
            tags = tiff.getexif()
        start, length = (np.ravel(tags[tag])[0] for tag in (ExifTags.Base.StripOffsets, ExifTags.Base.StripByteCounts))
        fax = {"BitsPerComponent": 1, "DecodeParms": {"K": -1, "Columns": width, "Rows": height, "BlackIs1": True}}
        return file.getvalue()[start : start + length], _picture_keys(width, height, mode, "/CCITTFaxDecode") | fax
    if is_photo and max(width, height) < _LONGEST_JPEG_SIDE:
        Image.fromarray(pixels).save(file, "JPEG", quality=92)
        return file.getvalue(), _picture_keys(width, height, mode, "/DCTDecode")
    # Each row as its difference from the one above: PNG's filter number 2.
    packer, parts, flat = zlib.compressobj(), [], pixels.reshape(height, -1)
    for top in range(0, height, _BAND_ROWS):
        rows = np.diff(flat[top : top + _BAND_ROWS], axis=0, prepend=flat[top - 1 : top] if top else np.uint8(0))
        parts.append(packer.compress(np.pad(rows, ((0, 0), (1, 0)), constant_values=2).tobytes()))
    filtered = {"DecodeParms": {"Predictor": 12, "Columns": width, "Colors": 1 if mode == "L" else 3}}
    return b"".join([*parts, packer.flush()]), _picture_keys(width, height, mode, "/FlateDecode") | filtered
