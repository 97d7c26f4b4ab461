"""A PDF's own text for each region, where it matches what the page shows. Runs in the pool's processes."""

import ctypes
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

from ocr_worker.model.boxes import Box
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.pdf import opened_page
from ocr_worker.rendering.values import LayerText, SourceFile, Strip

_MATH_FONT = re.compile(r"CMMI|CMSY|CMEX|MSBM|Math|Symbol", re.IGNORECASE)
_UNSEEN = (raw.FPDF_TEXTRENDERMODE_INVISIBLE, raw.FPDF_TEXTRENDERMODE_CLIP)
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_GRID = 100_000


@dataclass(frozen=True)
class _Run:
    """One text object: characters in one font and size."""

    font: str
    size: float
    seen: bool


@dataclass(frozen=True)
class _Character:
    text: str
    space_before: bool
    run: _Run
    # PDFium found no Unicode value for it, or one that is not text.
    unmapped: bool


def read_layer(
    source: SourceFile, frame: int, rotation: int, strip: Strip, boxes: Sequence[Box]
) -> list[LayerText | None]:
    """None for a region whose text is missing, hidden or unmapped."""
    with opened_page(source, frame) as page:
        characters, rectangles = _characters(page)
        pictures = [picture.get_bounds() for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])]
        places, covered = (_on_strip(page, rotation, strip, each) for each in (rectangles, pictures))
    mask = ink.ink_mask(pixels.load(strip))
    scale = np.array(mask.shape[::-1] * 2) / 1000
    texts: list[LayerText | None] = []
    for box in boxes:
        inside = np.flatnonzero(_centres_in(places, box))
        chosen = [characters[index] for index in inside]
        # Text on or under a picture is, as a rule, a scanner's guess at that picture.
        doubtful = any(_centres_in(places[inside], picture).any() for picture in covered)
        doubtful = doubtful or any(each.unmapped or not each.run.seen for each in chosen)
        if not chosen or doubtful:
            texts.append(None)
            continue
        text = _layer_text(chosen, places[inside] * scale)
        # Text that is not all of the ink cannot replace the model, but its numbers can still be checked.
        texts.append(replace(text, plain=text.plain and _matches_ink(mask, box * scale, places[inside] * scale)))
    return texts


def _characters(page: Any) -> tuple[list[_Character], Sequence[tuple[float, ...]]]:
    text_page = page.get_textpage()
    handle, rectangle, name = text_page.raw, raw.FS_RECTF(), ctypes.create_string_buffer(128)
    characters, places, spaced = [], [], False
    runs: dict[int | None, _Run] = {}
    for index in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        # PDFium gives a hyphen at the end of a line as 2.
        text = "\xad" if code == 2 else chr(min(code, 0x10FFFF))
        if text.isspace():
            spaced = True
            continue
        owner = raw.FPDFText_GetTextObject(handle, index)
        key = ctypes.cast(owner, ctypes.c_void_p).value
        if key not in runs:
            raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
            seen = raw.FPDFTextObj_GetTextRenderMode(owner) not in _UNSEEN
            runs[key] = _Run(name.value.decode(errors="replace"), raw.FPDFText_GetFontSize(handle, index), seen)
        odd = text == "\ufffd" or (text != "\xad" and unicodedata.category(text).startswith("C"))
        raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
        places.append((rectangle.left, rectangle.bottom, rectangle.right, rectangle.top))
        characters.append(
            _Character(text, spaced, runs[key], odd or raw.FPDFText_HasUnicodeMapError(handle, index) == 1)
        )
        spaced = False
    return characters, places


def _on_strip(page: Any, rotation: int, strip: Strip, rectangles: Sequence[tuple[float, ...]]) -> NDArray[np.float64]:
    """Rectangles in PDF points as boxes on the strip, by PDFium's own rule for /Rotate and crop boxes."""
    corners = []
    for point in ((0, 0), (1000, 0), (0, 1000)):
        x, y = ctypes.c_int(), ctypes.c_int()
        raw.FPDF_PageToDevice(page, 0, 0, _GRID, _GRID, rotation // 90, *point, x, y)
        corners.append(np.array([x.value, y.value]) * 1000 / _GRID)
    matrix = np.array([corners[1] - corners[0], corners[2] - corners[0]]) / 1000
    points = np.array(rectangles, float).reshape(-1, 2, 2) @ matrix + corners[0]
    points[..., 1] = (points[..., 1] - 1000 * strip.top) / (strip.bottom - strip.top)
    return np.hstack([points.min(axis=1), points.max(axis=1)])


def _centres_in(places: NDArray[np.float64], box: Any) -> NDArray[np.bool_]:
    x, y = (places[:, 0] + places[:, 2]) / 2, (places[:, 1] + places[:, 3]) / 2
    return np.asarray((x >= box[0]) & (x <= box[2]) & (y >= box[1]) & (y <= box[3]))


def _matches_ink(mask: NDArray[np.bool_], box: NDArray[np.float64], places: NDArray[np.float64]) -> bool:
    """Form values and drawn letters leave ink with no character; white or covered text leaves the reverse."""
    uncovered, inkless = mask.copy(), 0
    for left, top, right, bottom in places.clip(1).astype(int).tolist():
        inkless += not mask[top : bottom + 1, left : right + 1].any()
        uncovered[top - 1 : bottom + 2, left - 1 : right + 2] = False
    left, top, right, bottom = box.astype(int).tolist()
    rest = uncovered[top:bottom, left:right]
    # Rules and underlines are ink too, but they fill much of their row or column.
    rest = rest[rest.mean(axis=1) < 0.5][:, rest.mean(axis=0) < 0.8] if rest.size else rest
    return inkless <= 1 and int(np.count_nonzero(rest)) < 12


def _layer_text(chosen: list[_Character], places: NDArray[np.float64]) -> LayerText:
    heights = places[:, 3] - places[:, 1]
    line, steps = float(np.median(heights)), np.diff(places[:, 3], prepend=places[0, 3])
    gaps = places[:, 0] - np.roll(places[:, 2], 1)
    breaks = steps > line / 2
    pieces: list[str] = []
    for index, character in enumerate(chosen):
        if index and breaks[index]:
            # A line that stops well short of the others ends a paragraph or an item.
            short = places[index - 1, 2] < places[:, 2].max() - 6 * line
            pieces.append("\n" if short or character.text in "•·" else "" if pieces[-1] == "\xad" else " ")
        elif index and character.space_before:
            pieces.append(" ")
        pieces.append(character.text)
    text = "".join(pieces).translate(_LIGATURES)
    fonts = frozenset(character.run.font for character in chosen)
    same_line = ~breaks[1:]
    plain = not (
        any(_MATH_FONT.search(font) for font in fonts)
        or len({round(character.run.size, 1) for character in chosen}) > 1
        # Raised or lowered, out of order, or set in columns.
        or (np.abs(steps[1:][same_line]) > line / 4).any()
        or (np.abs(gaps[1:][same_line]) > 2 * line).any()
        or any(unicodedata.bidirectional(each) in ("R", "AL") or unicodedata.combining(each) for each in set(text))
        or any(unicodedata.category(each) == "Sk" for each in set(text))
    )
    return LayerText(text, fonts, plain)
