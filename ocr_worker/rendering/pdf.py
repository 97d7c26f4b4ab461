"""PDF files to pixels, with PDFium."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pypdfium2.raw as raw

from ocr_worker.documents.pdf import opened_page
from ocr_worker.documents.pdf_damage import damage_warnings
from ocr_worker.documents.pdf_notes import read_annotations
from ocr_worker.documents.pdf_stated import Stated, read_stated
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region
from ocr_worker.rendering import ink
from ocr_worker.rendering.missing_glyphs import find_missing_glyphs
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.sizing import pdf_scale


@dataclass(frozen=True)
class DrawnPage:
    pixels: Pixels
    # Whether it is so large that it was drawn at less than PDF_DPI.
    shrunk: bool
    regions: tuple[Region, ...]
    warnings: tuple[Finding, ...]
    stated: Stated
    # As in `Strip`.
    enlarged: float


def render_pdf(source: SourceFile, frame: int, options: RenderOptions) -> DrawnPage:
    with opened_page(source, frame) as page:
        drawn, (regions, warnings) = draw(page, options), read_annotations(page)
        if missing := find_missing_glyphs(page, drawn):
            regions, warnings = [*missing.regions, *regions], [missing.warning, *warnings]
            if options.erase_undrawn_lines:
                drawn = ink.erased(drawn, [region.box for region in missing.regions])
        warnings += damage_warnings(source, frame, page)
        shrunk = drawn.shape[1] < 0.99 * page.get_width() * options.dpi / 72
        stated, enlarged = read_stated(page, options.rotate), _enlargement(page, drawn)
        return DrawnPage(drawn, shrunk, tuple(regions), tuple(warnings), stated, enlarged)


def _enlargement(page: Any, drawn: Pixels) -> float:
    """Of a page that is one picture. In a scan of several layers, the print has more pixels than its paper."""
    count = raw.FPDFPage_CountObjects(page)
    # A scan lies under or over all else. That spares most pages a look at each of their objects.
    ends = (raw.FPDFPage_GetObject(page, index) for index in (0, count - 1))
    if not count or all(raw.FPDFPageObj_GetType(each) != raw.FPDF_PAGEOBJ_IMAGE for each in ends):
        return 1
    picture, *others = itertools.islice(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]), 2)
    left, bottom, right, top = picture.get_bounds()
    share = (right - left) * (top - bottom) / (page.get_width() * page.get_height())
    if others or share < 0.5:
        return 1
    return max(1, math.sqrt(share * math.prod(drawn.shape[:2]) / max(1, math.prod(picture.get_px_size()))))


def draw(page: Any, options: RenderOptions) -> Pixels:
    scale = pdf_scale(page.get_width(), page.get_height(), options)
    # PDFium's size is rounded up, and 792 * 200 / 72 is a hair above 2200.
    bitmap = page.render(scale * (1 - 1e-9), rev_byteorder=True, force_bitmap_format=raw.FPDFBitmap_BGR)
    return np.asarray(bitmap.to_numpy())
