"""E-invoices to EN 16931, in CII or UBL: their business terms, and pages for one that comes as bare XML.

Everything here runs in the pool's processes.
"""

import base64
import contextlib
import mimetypes
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium

from ocr_worker.documents.formats import SAFE_XML
from ocr_worker.documents.pdf import inspect_pdf, opened
from ocr_worker.documents.pdf_notes import attached_e_invoice
from ocr_worker.documents.source import SourceFile, file_digest
from ocr_worker.errors import CorruptDocument
from ocr_worker.wire import Json

_ADVICE = "Ask its sender for a new one."


def read_terms(source: SourceFile) -> Json:
    """By their names in the standard, such as "BT-1", and with "is_credit_note"."""
    # Imported here: it is slow to import, and few files need it.
    from facturx import is_credit_note, parse_ubl_cii_xml

    with source.unchanged() as path, opened(path, source.password) as document:
        root = _root(source.bare_xml.read_bytes() if source.bare_xml else attached_e_invoice(document) or b"")
    # They are its pages by now.
    for each in _files_in(root):
        each.text = None
    try:
        terms = parse_ubl_cii_xml(root, level="extended", date_as="string", check_xsd=False)
        return {**terms, "is_credit_note": is_credit_note(terms)}
    # It raises plain exceptions, and whatever a malformed value causes.
    except Exception as error:
        raise CorruptDocument(f"the e-invoice's XML cannot be read: {str(error)[:200]}. {_ADVICE}") from None


def inspect_xml(path: Path, scratch: Path) -> SourceFile:
    """Its pages are those of the PDFs that it carries. If it has none, we print all that it says."""
    # Imported here: pypdf is slow to import.
    from ocr_worker.documents.typed_pages import typed_pages

    root = _root(path.read_bytes())
    with contextlib.closing(pdfium.PdfDocument.new()) as pages:
        for each in _files_in(root):
            _add_file(pages, each)
        if are_ours := not len(pages):
            pages.import_pages(pdfium.PdfDocument(typed_pages(_lines(root, 0))))
        pages.save(scratch)
    source = inspect_pdf(scratch, 0, None, scratch)
    return replace(source, original_digest=file_digest(path), is_e_invoice=True, bare_xml=path, pages_are_ours=are_ours)


def _root(xml: bytes) -> Any:
    from lxml import etree

    # "huge_tree" lifts the limit of 10 MB on a carried file.
    parser = etree.XMLParser(**SAFE_XML, huge_tree=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(xml, parser)
    except etree.XMLSyntaxError as error:
        raise CorruptDocument(f"the e-invoice's XML is damaged or cut off, at line {error.lineno}. {_ADVICE}") from None
    if root.getroottree().docinfo.doctype:
        raise CorruptDocument(f"the e-invoice's XML has a DOCTYPE, whose entities are never followed. {_ADVICE}")
    return root


def _files_in(root: Any) -> list[Any]:
    return list(root.iter("{*}AttachmentBinaryObject", "{*}EmbeddedDocumentBinaryObject"))


def _add_file(pages: Any, element: Any) -> None:
    """One that is no PDF, or does not open, becomes an attachment. Those are read or reported like any PDF's."""
    try:
        content = base64.b64decode(element.text or "")
    except ValueError:
        raise CorruptDocument(f"a file in the e-invoice's XML is damaged. {_ADVICE}") from None
    try:
        pages.import_pages(pdfium.PdfDocument(content))
    except pdfium.PdfiumError:
        name = element.get("filename") or f"file{mimetypes.guess_extension(element.get('mimeCode', '')) or ''}"
        pages.new_attachment(f"{pages.count_attachments() + 1} {name}").set_data(content)


def _lines(element: Any, depth: int) -> Iterator[str]:
    is_a_file = element.tag.endswith("BinaryObject")
    text = "" if is_a_file else " ".join((element.text or "").split())
    attributes = "".join(f" ({name}: {value})" for name, value in element.items() if "}" not in name)
    yield f"{'  ' * min(depth, 20)}{element.tag.rpartition('}')[2]}{': ' * bool(text)}{text}{attributes}"
    for inner in element:
        yield from _lines(inner, depth + 1)
