"""A PDF page's own characters, with their fonts and their places."""

import ctypes
import functools
import itertools
import math
import struct
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

# One row for each box: left, top, right and bottom.
Boxes = NDArray[np.float64]
# Left, bottom, right and top, in the PDF's points.
Rectangle = tuple[float, float, float, float]

_INVISIBLE = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_GRID = 100_000
_FOUR_FLOATS, _SIX_DOUBLES = struct.Struct("4f").unpack, struct.Struct("6d").unpack


@dataclass(frozen=True, eq=False)
class Run:
    """One text object: characters in one font and size."""

    handle: Any
    font: str
    size: float
    visible: bool


# Not frozen, which would make each one take four times as long to create.
@dataclass(slots=True)
class Character:
    # Its index in PDFium's text page.
    index: int
    text: str
    run: Run
    # The space before it: one that the PDF has, one that PDFium made up from a gap, or none.
    space_before: str
    # PDFium found no Unicode value for it, or one that is not text.
    unmapped: bool
    # As high as the line, and as wide as the character's advance.
    cell: Rectangle
    # Around the glyph itself.
    outline: Rectangle
    # Where it starts, on its baseline.
    origin: tuple[float, float]


def upright_text_page(page: Any, rotation: int) -> Any:
    """For the page turned by so many degrees. PDFium puts the characters in order as if the page were upright."""
    own = page.get_rotation()
    page.set_rotation((own + rotation) % 360)
    try:
        return page.get_textpage()
    finally:
        page.set_rotation(own)


def read_characters(text_page: Any, indexes: Sequence[int] | None = None) -> list[Character]:
    """All of them, or those at `indexes`. Spaces are left out."""
    handle, name = text_page.raw, ctypes.create_string_buffer(128)
    # PDFium writes into these. Left, top, right and bottom; and the outline's sides followed by the origin.
    cell, numbers = (ctypes.c_float * 4)(), (ctypes.c_double * 6)()
    to_cell = ctypes.cast(cell, ctypes.POINTER(raw.FS_RECTF))
    to_left, to_bottom, to_right, to_top, to_x, to_y = (
        ctypes.pointer(ctypes.c_double.from_buffer(numbers, 8 * each)) for each in range(6)
    )
    characters, space = [], ""
    runs: dict[bytes, Run] = {}
    for index in range(text_page.count_chars()) if indexes is None else indexes:
        text, is_no_text = _as_text(raw.FPDFText_GetUnicode(handle, index))
        if text.isspace():
            space = "real" if space == "real" or raw.FPDFText_IsGenerated(handle, index) == 0 else "made up"
            continue
        owner = raw.FPDFText_GetTextObject(handle, index)
        if (key := bytes(owner)) not in runs:
            raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
            visible = raw.FPDFTextObj_GetTextRenderMode(owner) not in _INVISIBLE
            runs[key] = Run(
                owner, name.value.decode(errors="replace"), raw.FPDFText_GetFontSize(handle, index), visible
            )
        unmapped = is_no_text or raw.FPDFText_HasUnicodeMapError(handle, index) == 1
        raw.FPDFText_GetLooseCharBox(handle, index, to_cell)
        raw.FPDFText_GetCharBox(handle, index, to_left, to_right, to_bottom, to_top)
        raw.FPDFText_GetCharOrigin(handle, index, to_x, to_y)
        left, top, right, bottom = _FOUR_FLOATS(cell)
        own = _SIX_DOUBLES(numbers)
        characters.append(
            Character(index, text, runs[key], space, unmapped, (left, bottom, right, top), own[:4], own[4:])
        )
        space = ""
    return characters


def size_on_page(text_page: Any, index: int) -> float:
    """Of a character's font, in points. A run's own size leaves out how its text is scaled."""
    raw.FPDFText_GetMatrix(text_page.raw, index, matrix := raw.FS_MATRIX())
    return float(abs(raw.FPDFText_GetFontSize(text_page.raw, index)) * math.hypot(matrix.c, matrix.d))


@functools.lru_cache(4096)
def _as_text(code: int) -> tuple[str, bool]:
    """With whether it is no text at all. PDFium gives a hyphen at the end of a line as 2."""
    text = "\xad" if code == 2 else chr(min(code, 0x10FFFF))
    return text, text == "\ufffd" or (text != "\xad" and unicodedata.category(text).startswith("C"))


def font_file(run: Run) -> bytes:
    """The embedded font or its substitute. A Type 3 font has none."""
    font, size = raw.FPDFTextObj_GetFont(run.handle), ctypes.c_size_t()
    raw.FPDFFont_GetFontData(font, None, 0, size)
    data = (ctypes.c_uint8 * size.value)()
    raw.FPDFFont_GetFontData(font, data, size.value, size)
    return bytes(data)


def page_boxes(page: Any, rotation: int, rectangles: Sequence[Rectangle]) -> Boxes:
    """From 0 to 1000 on the page as it is drawn and then turned, by PDFium's own rule for /Rotate and crop boxes."""
    corners = []
    for point in ((0, 0), (1000, 0), (0, 1000)):
        x, y = ctypes.c_int(), ctypes.c_int()
        raw.FPDF_PageToDevice(page, 0, 0, _GRID, _GRID, rotation // 90, *point, x, y)
        corners.append(np.array([x.value, y.value]) * 1000 / _GRID)
    matrix = np.array([corners[1] - corners[0], corners[2] - corners[0]]) / 1000
    points = np.fromiter(itertools.chain.from_iterable(rectangles), float).reshape(-1, 2)
    return boxes_between(points @ matrix + corners[0])


def boxes_between(points: NDArray[np.float64]) -> Boxes:
    """Each two points are opposite corners of a box."""
    return np.hstack([np.minimum(points[::2], points[1::2]), np.maximum(points[::2], points[1::2])])


def pixel_edges(boxes: Boxes, pixels: NDArray[np.uint8], inset: float = 0) -> NDArray[np.int_]:
    """Each box in whole pixels within the image, less `inset` of its size on every side."""
    size = pixels.shape[1::-1] * 2
    scaled = boxes * size / 1000
    margin = (scaled[:, 2:] - scaled[:, :2]) * inset
    return np.hstack([np.floor(scaled[:, :2] + margin), np.ceil(scaled[:, 2:] - margin)]).clip(0, size).astype(int)


def centres_in(boxes: Boxes, box: Any) -> NDArray[np.bool_]:
    x, y = (boxes[:, 0] + boxes[:, 2]) / 2, (boxes[:, 1] + boxes[:, 3]) / 2
    return np.asarray((x >= box[0]) & (x <= box[2]) & (y >= box[1]) & (y <= box[3]))
