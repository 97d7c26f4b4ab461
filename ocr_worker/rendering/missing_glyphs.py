"""Characters that a PDF page should show, but that left no ink because no font here has them."""

import ctypes
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pypdfium2.raw as raw

from ocr_worker.documents.pdf_characters import (
    Character,
    Run,
    font_file,
    page_boxes,
    pixel_edges,
    read_characters,
    upright_text_page,
)
from ocr_worker.documents.pdf_places import bounds_on_page
from ocr_worker.markup.scripts import line_joint
from ocr_worker.model.boxes import box_around
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region
from ocr_worker.rendering import ink
from ocr_worker.rendering.pixels import Pixels

# Every font has ASCII, so on a page with ink only other characters are checked. An unmapped one can pass for
# ASCII, but a sample shows a font that has those.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_SAMPLE_STEP = 16
# Grey levels.
_VISIBLE_CONTRAST = 24
# With this share of a line missing, the model could make nothing of the rest.
_SHARE_FOR_WHOLE_LINE = 0.25
# Fewer unmapped characters than this are bullets or ticks from a symbol font.
_LEAST_UNMAPPED = 8


@dataclass(frozen=True)
class MissingGlyphs:
    warning: Finding
    # Their text, as far as the PDF maps it to Unicode and nothing covers it.
    regions: tuple[Region, ...]


def find_missing_glyphs(page: Any, drawn: Pixels, rotation: int) -> MissingGlyphs | None:
    """`drawn` is not turned yet, and neither are the regions."""
    text_page = upright_text_page(page, rotation)
    text = text_page.get_text_range()
    count, handle = text_page.count_chars(), text_page.raw
    if len(text) == count:
        beyond_ascii = [match.start() for match in _BEYOND_ASCII.finditer(text)]
    else:
        # PDFium leaves control codes out of the text, and gives a letter beyond 16 bits two indexes.
        beyond_ascii = [index for index in range(count) if not 32 <= raw.FPDFText_GetUnicode(handle, index) < 127]
    unmapped = [index for index in range(0, count, _SAMPLE_STEP) if raw.FPDFText_HasUnicodeMapError(handle, index) == 1]
    sample = range(count) if count and ink.is_flat(drawn[::8]) else sorted({*beyond_ascii, *unmapped})
    suspects = _without_outline(text_page, sample)
    if not _missing(page, drawn, read_characters(text_page, suspects)):
        return None
    characters = read_characters(text_page)
    suspected = set(_without_outline(text_page, [each.index for each in characters]))
    missing = _missing(page, drawn, [each for each in characters if each.index in suspected])
    fonts = ", ".join(sorted({each.run.font or "a font with no name" for each in missing})[:5])
    covered = _covered(page, characters)
    usable = [each for each in characters if each.run.visible and not each.unmapped and each.index not in covered]
    regions = tuple(_regions(page, usable, {each.index for each in missing}))
    outcome = "Their text was taken from the PDF where it could be" if regions else "The PDF has no text for them"
    message = f"{len(missing)} characters in {fonts} could not be drawn. {outcome}. Embed the font, or install it."
    return MissingGlyphs(Finding("glyphs_missing", message), regions)


def _without_outline(text_page: Any, indexes: Sequence[int]) -> list[int]:
    """Those for which the font has no glyph, as far as PDFium can tell from a Unicode value."""
    handle, found = text_page.raw, []
    known: dict[tuple[bytes, int], bool] = {}
    for index in indexes:
        code = raw.FPDFText_GetUnicode(handle, index)
        if code in (2, 10, 13, 32) or not (owner := raw.FPDFText_GetTextObject(handle, index)):
            continue
        font = raw.FPDFTextObj_GetFont(owner)
        if (key := (bytes(font), code)) not in known:
            mapped = raw.FPDFText_HasUnicodeMapError(handle, index) != 1
            known[key] = mapped and bool(raw.FPDFFont_GetGlyphPath(font, code, 12))
        if not known[key]:
            found.append(index)
    return found


def _missing(page: Any, drawn: Pixels, suspects: Sequence[Character]) -> list[Character]:
    suspects = [each for each in suspects if each.run.visible and unicodedata.category(each.text) not in ("Cf", "Cs")]
    if not suspects:
        return []
    places = pixel_edges(page_boxes(page, 0, [each.cell for each in suspects]), drawn, inset=0.05)
    one_run_of = {each.run.font: each.run for each in suspects}
    substituted = {name for name, run in one_run_of.items() if _is_substituted(run)}
    unmapped = Counter(each.run.font for each in suspects if each.unmapped)
    missing = []
    for each, (left, top, right, bottom) in zip(suspects, places.tolist(), strict=True):
        if not (area := drawn[top:bottom, left:right]).size:
            continue
        # A substitute font has no glyph for the character, or only a wrong one. Other ink there proves nothing.
        certain = each.run.font in substituted and (
            unmapped[each.run.font] >= _LEAST_UNMAPPED if each.unmapped else each.text > "\x7f"
        )
        is_flat = cv2.norm(area, np.full_like(area, area[0, 0]), cv2.NORM_INF) < _VISIBLE_CONTRAST
        if (certain or is_flat) and _would_show(each.run, area):
            missing.append(each)
    return missing


def _is_substituted(run: Run) -> bool:
    return raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(run.handle)) == 0 and bool(font_file(run))


def _would_show(run: Run, area: Pixels) -> bool:
    """False for white text on white, or black text under a black bar."""
    *colour, alpha = (ctypes.c_uint() for _ in range(4))
    raw.FPDFPageObj_GetFillColor(run.handle, *colour, alpha)
    difference = np.abs(np.median(area, axis=(0, 1)) - [each.value for each in colour]).max()
    return bool(alpha.value and difference >= _VISIBLE_CONTRAST)


def _covered(page: Any, characters: Sequence[Character]) -> set[int]:
    """The indexes of the characters that a filled shape or a picture is drawn over."""
    order, covers = {}, []
    for position, drawn in enumerate(page.get_objects()):
        order[bytes(drawn.raw)] = position
        fills, stroked = ctypes.c_int(), ctypes.c_int()
        if drawn.type == raw.FPDF_PAGEOBJ_PATH:
            raw.FPDFPath_GetDrawMode(drawn, fills, stroked)
        if fills.value or drawn.type == raw.FPDF_PAGEOBJ_IMAGE:
            covers.append((position, *bounds_on_page(drawn)))
    after, left, bottom, right, top = np.array(covers).reshape(-1, 5).T
    covered = set()
    for each in characters:
        x, y = (each.cell[0] + each.cell[2]) / 2, (each.cell[1] + each.cell[3]) / 2
        later = after > order.get(bytes(each.run.handle), -1)
        if (later & (left <= x) & (x <= right) & (bottom <= y) & (y <= top)).any():
            covered.add(each.index)
    return covered


def _regions(page: Any, characters: Sequence[Character], missing: set[int]) -> Iterator[Region]:
    """Whole lines where much is missing, and else the missing characters alone. Lines that follow each other join."""
    pieces: list[list[Character]] = []
    for line in _lines(characters):
        if sum(each.index in missing for each in line) >= _SHARE_FOR_WHOLE_LINE * len(line):
            pieces.append(line)
        else:
            pieces += [list(run) for lost, run in itertools.groupby(line, lambda each: each.index in missing) if lost]
    paragraphs: list[list[list[Character]]] = []
    for piece in pieces:
        if paragraphs and _is_next_line(paragraphs[-1][-1], piece):
            paragraphs[-1].append(piece)
        else:
            paragraphs.append([piece])
    for paragraph in paragraphs:
        text = ""
        for line in paragraph:
            words = "".join(" " * bool(each.space_before) + each.text for each in line).strip().replace("\xad", "-")
            text += (line_joint(text, words) if text else "") + words
        box = box_around(page_boxes(page, 0, [each.cell for line in paragraph for each in line]).tolist())
        yield Region("text", "paragraph", "text", box, status="ok", text=text, source="text_layer")


def _lines(characters: Sequence[Character]) -> list[list[Character]]:
    """A wide gap ends a line too, so that each cell of a table is one."""
    lines: list[list[Character]] = []
    for each in characters:
        if lines:
            before, height = lines[-1][-1].cell, each.cell[3] - each.cell[1]
            gap = max(each.cell[0] - before[2], before[0] - each.cell[2])
            if abs(before[1] - each.cell[1]) < height / 2 and gap < 1.5 * height:
                lines[-1].append(each)
                continue
        lines.append([each])
    return lines


def _is_next_line(above: Sequence[Character], below: Sequence[Character]) -> bool:
    upper, lower = above[0].cell, below[0].cell
    height = upper[3] - upper[1]
    return abs(upper[0] - lower[0]) < 3 * height and 0.5 * height < upper[1] - lower[1] < 1.8 * height
