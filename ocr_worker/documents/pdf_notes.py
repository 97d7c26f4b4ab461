"""What a PDF holds beside what its pages show: comments, and attached documents."""

import contextlib
import ctypes
import re
from collections.abc import Callable, Iterable
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ocr_worker.documents.formats import is_e_invoice
from ocr_worker.documents.pdf_characters import page_boxes
from ocr_worker.model.boxes import box_around
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region

# Sticky notes, and the marks on text that can carry a comment. Other annotations show their own text.
_WITH_COMMENTS = (
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_HIGHLIGHT,
    raw.FPDF_ANNOT_UNDERLINE,
    raw.FPDF_ANNOT_SQUIGGLY,
    raw.FPDF_ANNOT_STRIKEOUT,
    raw.FPDF_ANNOT_CARET,
)
# Data for programs, such as the XML twin of an electronic invoice.
_NOT_FOR_PEOPLE = re.compile(r"\.(xml|xsd|xmp|json|joboptions|icc|c2pa)$|^Content Credentials$", re.IGNORECASE)


def attachment_warnings(document: Any) -> list[Finding]:
    return _unread(document.get_attachment(index).get_name() for index in range(document.count_attachments()))


def attached_e_invoice(document: Any) -> bytes | None:
    """Its XML."""
    for attachment in map(document.get_attachment, range(document.count_attachments())):
        with contextlib.suppress(pdfium.PdfiumError):
            if attachment.get_name().lower().endswith(".xml") and is_e_invoice(xml := bytes(attachment.get_data())):
                return xml
    return None


def read_annotations(page: Any) -> tuple[list[Region], list[Finding]]:
    """A region for each comment, and a warning if documents are pinned to the page."""
    comments, attached = [], []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, place = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_FILEATTACHMENT and (file := raw.FPDFAnnot_GetFileAttachment(annotation)):
            attached.append(utf16(raw.FPDFAttachment_GetName, file))
        is_hidden = raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
        if kind in _WITH_COMMENTS and not is_hidden:
            text = "\n".join(utf16(raw.FPDFAnnot_GetStringValue, annotation, b"Contents").splitlines()).strip()
            raw.FPDFAnnot_GetRect(annotation, place)
            box = box_around(page_boxes(page, 0, [(place.left, place.bottom, place.right, place.top)]).tolist())
            if text:
                comments.append(Region("text", "comment", "comment", box, status="ok", text=text, source="text_layer"))
        raw.FPDFPage_CloseAnnot(annotation)
    return comments, _unread(attached)


def _unread(names: Iterable[str]) -> list[Finding]:
    if not (documents := [name[:60] for name in names if not _NOT_FOR_PEOPLE.search(name)]):
        return []
    listed = ", ".join(documents[:5]) + (f" and {len(documents) - 5} more" if len(documents) > 5 else "")
    return [Finding("attachments_unread", f"Files in this PDF were not read: {listed}. Save them, and send each.")]


def utf16(getter: Callable[..., int], *arguments: Any) -> str:
    """PDFium's getters first tell the size that they need, and then fill a buffer."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
