"""PDF files to pixels, with PDFium."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pypdfium2.raw as raw

from ocr_worker.documents.pdf import opened_page
from ocr_worker.documents.pdf_damage import damage_warnings
from ocr_worker.documents.pdf_notes import read_annotations
from ocr_worker.documents.pdf_places import Picture, pictures_on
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
    pictures: tuple[Picture, ...]


def render_pdf(source: SourceFile, frame: int, options: RenderOptions) -> DrawnPage:
    with opened_page(source, frame) as page:
        drawn, (regions, warnings) = draw(page, options), read_annotations(page)
        if missing := find_missing_glyphs(page, drawn, options.rotate):
            regions, warnings = [*missing.regions, *regions], [missing.warning, *warnings]
            if options.erase_undrawn_lines:
                drawn = ink.erased(drawn, [region.box for region in missing.regions])
        warnings += damage_warnings(source, frame, page)
        shrunk = drawn.shape[1] < 0.99 * page.get_width() * options.dpi / 72
        stated = read_stated(page, options.rotate)
        pictures = pictures_on(page, options.rotate, len(drawn) * drawn.shape[1])
        return DrawnPage(drawn, shrunk, tuple(regions), tuple(warnings), stated, pictures)


def draw(page: Any, options: RenderOptions) -> Pixels:
    scale = pdf_scale(page.get_width(), page.get_height(), options)
    # PDFium's size is rounded up, and 792 * 200 / 72 is a hair above 2200.
    bitmap = page.render(scale * (1 - 1e-9), rev_byteorder=True, force_bitmap_format=raw.FPDFBitmap_BGR)
    return np.asarray(bitmap.to_numpy())
