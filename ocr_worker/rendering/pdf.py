"""PDF files to pixels, with PDFium."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ocr_worker.errors import CorruptDocument, PasswordRequired, UnsupportedFormat
from ocr_worker.model.warnings import JobWarning
from ocr_worker.rendering.fonts import use_system_fonts
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.sizing import pdf_scale
from ocr_worker.rendering.values import RenderOptions, SourceFile

_TAIL_BYTES = 1 << 20


def inspect_pdf(path: Path, start: int, password: str | None, scratch: Path) -> SourceFile:
    if start:
        # PDFium looks for the header in the first kilobyte only.
        with path.open("rb") as original, scratch.open("wb") as trimmed:
            original.seek(start)
            shutil.copyfileobj(original, trimmed)
        path = scratch
    _check_ending(path)
    with opened(path, password) as document:
        warnings = []
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            warnings.append(
                JobWarning("xfa_form", "This is an XFA form, whose pages may be stand-ins. Print it to PDF.")
            )
        return SourceFile(path, "PDF", tuple(range(len(document))), password, tuple(warnings))


@contextlib.contextmanager
def opened(path: Path, password: str | None) -> Iterator[Any]:
    use_system_fonts()
    try:
        document = pdfium.PdfDocument(path, password=password)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_SECURITY:
            raise UnsupportedFormat("this PDF is locked with a certificate or DRM. Print it to a new PDF.") from None
        if error.err_code != raw.FPDF_ERR_PASSWORD:
            raise CorruptDocument("this PDF is damaged, or has no pages. Export or download it again.") from None
        if not password:
            raise PasswordRequired('this PDF is locked. Send its password in "password".') from None
        # A batch may share one password, and a PDF with only an owner's password refuses a wrong one.
        try:
            document = pdfium.PdfDocument(path)
        except pdfium.PdfiumError:
            raise PasswordRequired('the password does not open this PDF. Check "password".') from None
    with contextlib.closing(document):
        yield document


@contextlib.contextmanager
def opened_page(source: SourceFile, frame: int) -> Iterator[Any]:
    with opened(source.path, source.password) as document:
        try:
            # Without this, filled-in values are not drawn.
            document.init_forms()
            if document.formenv:
                raw.FPDF_SetFormFieldHighlightAlpha(document.formenv, 0)
            yield document[frame]
        except pdfium.PdfiumError:
            raise CorruptDocument("the page is damaged. Export or download the PDF again.") from None


def render_pdf(source: SourceFile, frame: int, options: RenderOptions) -> Pixels:
    with opened_page(source, frame) as page:
        scale = pdf_scale(page.get_width(), page.get_height(), options)
        # PDFium's size is rounded up, and 792 * 200 / 72 is a hair above 2200.
        bitmap = page.render(scale * (1 - 1e-9), rev_byteorder=True, force_bitmap_format=raw.FPDFBitmap_BGR)
        return np.asarray(bitmap.to_numpy())


def check_pictures_decode(source: SourceFile, frame: int) -> None:
    """PDFium draws nothing, and reports nothing, for a scan that it cannot decode."""
    with opened_page(source, frame) as page:
        for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
            picture.get_bitmap()


def _check_ending(path: Path) -> None:
    """PDFium opens some cut-off files, and shows what is missing as blank paper."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = file.read()
    if max(tail.rfind(b"%%EOF"), tail.rfind(b"startxref")) <= tail.rfind(b" 0 obj"):
        raise CorruptDocument("this PDF is cut off before its end. Download or upload it again.")
