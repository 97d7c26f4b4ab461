"""A PDF page's own characters, with their fonts and their places."""

import ctypes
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


@dataclass(frozen=True, eq=False)
class Run:
    """One text object: characters in one font and size."""

    handle: Any
    font: str
    size: float
    visible: bool


@dataclass(frozen=True)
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


def address_of(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value


def read_characters(text_page: Any, indexes: Sequence[int] | None = None) -> list[Character]:
    """All of them, or those at `indexes`. Spaces are left out."""
    handle, cell, name = text_page.raw, raw.FS_RECTF(), ctypes.create_string_buffer(128)
    left, right, bottom, top, x, y = (ctypes.c_double() for _ in range(6))
    characters, space = [], ""
    runs: dict[int | None, Run] = {}
    for index in range(text_page.count_chars()) if indexes is None else indexes:
        code = raw.FPDFText_GetUnicode(handle, index)
        # PDFium gives a hyphen at the end of a line as 2.
        text = "\xad" if code == 2 else chr(min(code, 0x10FFFF))
        if text.isspace():
            space = "real" if space == "real" or raw.FPDFText_IsGenerated(handle, index) == 0 else "made up"
            continue
        owner = raw.FPDFText_GetTextObject(handle, index)
        if (key := address_of(owner)) not in runs:
            raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
            visible = raw.FPDFTextObj_GetTextRenderMode(owner) not in _INVISIBLE
            runs[key] = Run(
                owner, name.value.decode(errors="replace"), raw.FPDFText_GetFontSize(handle, index), visible
            )
        is_no_text = text == "\ufffd" or (text != "\xad" and unicodedata.category(text).startswith("C"))
        raw.FPDFText_GetLooseCharBox(handle, index, cell)
        raw.FPDFText_GetCharBox(handle, index, left, right, bottom, top)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        characters.append(
            Character(
                index,
                text,
                runs[key],
                space,
                unmapped=is_no_text or raw.FPDFText_HasUnicodeMapError(handle, index) == 1,
                cell=(cell.left, cell.bottom, cell.right, cell.top),
                outline=(left.value, bottom.value, right.value, top.value),
                origin=(x.value, y.value),
            )
        )
        space = ""
    return characters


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
    points = np.array(rectangles, float).reshape(-1, 2, 2) @ matrix + corners[0]
    return np.hstack([points.min(axis=1), points.max(axis=1)])


def pixel_edges(boxes: Boxes, pixels: NDArray[np.uint8], inset: float = 0) -> NDArray[np.int_]:
    """Each box in whole pixels within the image, less `inset` of its size on every side."""
    size = pixels.shape[1::-1] * 2
    scaled = boxes * size / 1000
    margin = (scaled[:, 2:] - scaled[:, :2]) * inset
    return np.hstack([np.floor(scaled[:, :2] + margin), np.ceil(scaled[:, 2:] - margin)]).clip(0, size).astype(int)


def centres_in(boxes: Boxes, box: Any) -> NDArray[np.bool_]:
    x, y = (boxes[:, 0] + boxes[:, 2]) / 2, (boxes[:, 1] + boxes[:, 3]) / 2
    return np.asarray((x >= box[0]) & (x <= box[2]) & (y >= box[1]) & (y <= box[3]))
