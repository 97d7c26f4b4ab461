"""Opening PDF files, with PDFium."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ocr_worker.documents.fonts import use_system_fonts
from ocr_worker.documents.pdf_notes import attached_e_invoice, attachment_warnings
from ocr_worker.documents.source import SourceFile, file_stamp
from ocr_worker.errors import CorruptDocument, PasswordRequired, UnsupportedFormat
from ocr_worker.model.findings import Finding
from ocr_worker.runtime.kept_open import kept_open

_TAIL_BYTES = 1 << 20


class _Document(pdfium.PdfDocument):  # type: ignore[misc]
    def get_formtype(self) -> int:
        """Never "none", for which pypdfium2 draws no field. A merge can lose a form and keep its fields."""
        return int(super().get_formtype() or raw.FORMTYPE_ACRO_FORM)


def inspect_pdf(path: Path, start: int, password: str | None, scratch: Path) -> SourceFile:
    end, original_digest = _end_before_padding(path), ""
    # PDFium looks for the header in the first kilobyte only, and for the trailer in the last few.
    if start or end < path.stat().st_size - 1024:
        with path.open("rb") as original, scratch.open("wb") as trimmed:
            original.seek(start)
            shutil.copyfileobj(original, trimmed)
            original.seek(start)
            original_digest = hashlib.file_digest(original, "sha256").hexdigest()
            trimmed.truncate(end - start)
        path = scratch
    _check_ending(path)
    with opened(path, password) as document:
        warnings = attachment_warnings(document)
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            warnings.append(Finding("xfa_form", "This is an XFA form, whose pages may be stand-ins. Print it to PDF."))
        source = SourceFile(
            path, "PDF", range(len(document)), password, tuple(warnings), original_digest=original_digest
        )
        has_labels = raw.FPDF_GetPageLabel(document, 0, None, 0) > 0
        return replace(source, has_labels=has_labels, is_e_invoice=attached_e_invoice(document) is not None)


@contextlib.contextmanager
def opened(path: Path, password: str | None) -> Iterator[Any]:
    use_system_fonts()
    try:
        document = _Document(path, password=password)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_SECURITY:
            raise UnsupportedFormat("this PDF is locked with a certificate or DRM. Print it to a new PDF.") from None
        if error.err_code != raw.FPDF_ERR_PASSWORD:
            raise CorruptDocument("this PDF is damaged, or has no pages. Export or download it again.") from None
        if not password:
            raise PasswordRequired('this PDF is locked. Send its password in "password".') from None
        # A batch may share one password, and a PDF with only an owner's password refuses a wrong one.
        try:
            document = _Document(path)
        except pdfium.PdfiumError:
            raise PasswordRequired('the password does not open this PDF. Check "password".') from None
    with contextlib.closing(document):
        yield document


@contextlib.contextmanager
def shared_document(source: SourceFile, pages: int) -> Iterator[Any]:
    """For reading so many pages. It stays open for the next call, so it must not be changed."""
    with source.unchanged() as path:
        size = path.stat().st_size * pages // len(source.frames)
        key = (path, file_stamp(path), source.password)
        with kept_open(key, lambda: opened(path, source.password), size) as document:
            yield document


@contextlib.contextmanager
def opened_page(source: SourceFile, frame: int) -> Iterator[Any]:
    with shared_document(source, 1) as document:
        try:
            # Without this, filled-in values are not drawn.
            document.init_forms()
            raw.FPDF_SetFormFieldHighlightAlpha(document.formenv, 0)
            with contextlib.closing(document[frame]) as page:
                _hide_note_icons(page)
                yield page
        except pdfium.PdfiumError:
            raise CorruptDocument("the page is damaged. Export or download the PDF again.") from None


def _hide_note_icons(page: Any) -> None:
    """The icon of a sticky note would cover the words that it is about."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if raw.FPDFAnnot_GetSubtype(annotation := raw.FPDFPage_GetAnnot(page, index)) == raw.FPDF_ANNOT_TEXT:
            raw.FPDFAnnot_SetFlags(annotation, raw.FPDFAnnot_GetFlags(annotation) | raw.FPDF_ANNOT_FLAG_NOVIEW)
        raw.FPDFPage_CloseAnnot(annotation)


def check_pictures_decode(source: SourceFile, frame: int) -> None:
    """PDFium draws nothing, and reports nothing, for a scan that it cannot decode."""
    with opened_page(source, frame) as page:
        for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
            picture.get_bitmap()


def _end_before_padding(path: Path) -> int:
    """Some programs fill a file with NUL bytes up to a block's size."""
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - _TAIL_BYTES))
            if content := file.read(end - start).rstrip(b"\0"):
                return start + len(content)
            end = start
    return 0


def _check_ending(path: Path) -> None:
    """PDFium opens some cut-off files, and shows what is missing as blank paper."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = file.read()
    if max(tail.rfind(b"%%EOF"), tail.rfind(b"startxref")) <= tail.rfind(b" 0 obj"):
        raise CorruptDocument("this PDF is cut off before its end. Download or upload it again.")
