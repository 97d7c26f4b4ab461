"""Putting a searchable PDF together. It runs in the pool's processes, because it parses the user's files."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pypdfium2.raw as raw
from pypdf import PageObject, PdfWriter
from pypdf.generic import ArrayObject, DictionaryObject, Fit, IndirectObject, NameObject

from ocr_worker.documents.pdf import opened
from ocr_worker.documents.pdf_objects import add_stream
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.errors import WorkerError
from ocr_worker.export.pdf.existing_text import without_existing_text
from ocr_worker.export.pdf.font import InvisibleFont
from ocr_worker.export.pdf.old_layer import how_text_is_hidden, remove_hidden_text
from ocr_worker.export.pdf.originals import draft_of
from ocr_worker.export.pdf.page_text import Sheet, draw_regions
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.options import ParseFields
from ocr_worker.structure.assembly import assemble
from ocr_worker.structure.plain_text import plain_text

_OLD_LAYER: dict[bool, tuple[str, str]] = {
    True: ("text_layer_replaced", "In the searchable PDF, our reading replaces the invisible text of page {}."),
    False: ("text_layer_kept", "Page {} was not read whole, so it keeps its old invisible text in the searchable PDF."),
}
_SIGNATURE = Finding(
    "signature_invalidated",
    "The PDF is signed, and the signature will not validate in its searchable copy. Keep the original.",
)


@dataclass(frozen=True)
class PdfRequest:
    sources: tuple[SourceFile, ...]
    # The number of the first source's first page.
    first_page: int
    # With their words. The sources' other pages get no text.
    pages: tuple[Page, ...]
    with_bookmarks: bool
    options: RenderOptions


def write_searchable_pdf(request: PdfRequest, path: Path) -> list[Finding]:
    # pypdf logs what it mends in a file, and may quote the file as it does.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        return _write(request, path, rewritten=False)
    except WorkerError:
        raise
    except Exception:
        return _write(request, path, rewritten=True)


def _write(request: PdfRequest, path: Path, *, rewritten: bool) -> list[Finding]:
    draft = draft_of(request.sources, request.options, rewritten=rewritten)
    writer, font = draft.writer, InvisibleFont()
    targets, sheets, drawn = list(writer.pages), {}, []
    # The pages that have one, by whether it is replaced.
    old_layers: dict[bool, list[int]] = {True: [], False: []}
    for page, original in _pages_and_originals(request):
        target = targets[page.number - request.first_page]
        regions = [region for region in page.regions if region.role != "comment" and not region.is_estimate]
        if original is None:
            sheet = Sheet(0, 0, float(target.mediabox.width), float(target.mediabox.height), page.rotation)
            target.rotation = page.rotation
        else:
            left, bottom, right, top = original.get_bbox()
            sheet = Sheet(left, bottom, right, top, original.get_rotation()).turned(page.rotation)
            # Its old layer may have text that a page which was not read whole lacks.
            hiding, can_replace = how_text_is_hidden(original), page.fully_read and any(each.words for each in regions)
            if hiding:
                old_layers[can_replace].append(page.number)
            if hiding and can_replace:
                remove_hidden_text(writer, target, hiding)
            if not (hiding == "covered" and can_replace):
                regions = without_existing_text(original, page.rotation, regions, only_visible=can_replace)
        name = _unused_font_name(target)
        if commands := draw_regions(regions, sheet, font, name):
            drawn.append((target, name, commands))
        sheets[page.number] = sheet
    if drawn:
        font_object = font.add_to(writer)
        for target, name, commands in drawn:
            _add_text(target, add_stream(writer, commands), name, font_object)
    if request.with_bookmarks and not writer.outline:
        _add_bookmarks(writer, request, sheets)
    is_changed = draft.save(path)
    with opened(path, request.sources[0].password) as written:
        if len(written) != len(targets):
            raise ValueError("its list of pages is damaged")
    warnings = [
        Finding(code, message.format(format_ranges(old_layers[is_replaced])))
        for is_replaced, (code, message) in _OLD_LAYER.items()
        if old_layers[is_replaced]
    ]
    return warnings + [_SIGNATURE] * (is_changed and any(map(_is_signed, request.sources)))


def _is_signed(source: SourceFile) -> bool:
    if source.format != "PDF":
        return False
    with opened(source.path, source.password) as document:
        fields = (raw.FPDF_GetSignatureObject(document, index) for index in range(raw.FPDF_GetSignatureCount(document)))
        # A field that waits for a signature counts too, and has no contents.
        return any(raw.FPDFSignatureObj_GetContents(each, None, 0) for each in fields)


def _pages_and_originals(request: PdfRequest) -> Iterator[tuple[Page, Any]]:
    """Each page that was read, with PDFium's page if it is from a PDF."""
    first = request.first_page
    for source in request.sources:
        own = [page for page in request.pages if 0 <= page.number - first < len(source.frames) and not page.error]
        if source.format == "PDF":
            with opened(source.path, source.password) as document:
                for page in own:
                    with contextlib.closing(document[page.number - first]) as original:
                        yield page, original
        else:
            yield from ((page, None) for page in own)
        first += len(source.frames)


def _entry(dictionary: DictionaryObject, key: str) -> DictionaryObject:
    """The dictionary under this key, which is made if there is none."""
    if key not in dictionary or not isinstance(dictionary[key], DictionaryObject):
        dictionary[NameObject(key)] = DictionaryObject()
    entry = dictionary[key]
    assert isinstance(entry, DictionaryObject)
    return entry


def _unused_font_name(page: PageObject) -> str:
    """A file that we made searchable before has our first name."""
    fonts: Any = page
    for key in ("/Resources", "/Font"):
        fonts = fonts[key] if key in fonts and isinstance(fonts[key], DictionaryObject) else {}
    return next(name for number in range(len(fonts) + 1) if (name := f"/Ocr{number}") not in fonts)


def _add_text(page: PageObject, text: IndirectObject, font_name: str, font: IndirectObject) -> None:
    """It is drawn first, so that nothing that the page's own drawing leaves behind can move it."""
    _entry(_entry(page, "/Resources"), "/Font")[NameObject(font_name)] = font
    contents = page["/Contents"] if "/Contents" in page else ArrayObject()
    own = contents if isinstance(contents, ArrayObject) else [page.raw_get("/Contents")]
    page[NameObject("/Contents")] = ArrayObject([text, *own])


def _add_bookmarks(writer: PdfWriter, request: PdfRequest, sheets: dict[int, Sheet]) -> None:
    parents: list[tuple[int, IndirectObject]] = []
    for block in assemble(request.pages, ParseFields(structure=True)).blocks:
        part = block.parts[0]
        if block.level and part.page in sheets:
            parents = [each for each in parents if each[0] < block.level]
            place = Fit.xyz(*sheets[part.page].point(*part.region.box[:2]))
            parent = parents[-1][1] if parents else None
            item = writer.add_outline_item(
                title=plain_text(part.region), page_number=part.page - request.first_page, parent=parent, fit=place
            )
            parents.append((block.level, item))
