"""A result with its corrections applied, and saved as its files."""

import asyncio

from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.export.exports import wanted_exports
from ocr_worker.model.results import Extraction, Reading
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.output.reader import extraction_of
from ocr_worker.output.schema import ExtractResult, ParseResult
from ocr_worker.output.stored import Provenance
from ocr_worker.output.writer import extract_result
from ocr_worker.results.corrections.in_text import corrected_reading
from ocr_worker.results.corrections.in_values import corrected_extraction
from ocr_worker.results.files import files_of, with_everything
from ocr_worker.store.document import StoredDocument
from ocr_worker.tasks.extract.spec import ExtractSpec, read_spec


def formats_without_source(fields: ParseFields, reading: Reading) -> ParseFields:
    """Without the outputs that need the document itself: the searchable PDF, and those that lack their words' boxes."""
    has_words = all(region.words is not None for page in reading.pages for region in page.regions)
    lacking = () if has_words else [each.name for each in wanted_exports(fields) if each.needs_words]
    return fields.with_values(pdf=False, formats=[name for name in fields.formats if name not in lacking])


async def save_reading(
    session: Session,
    document: StoredDocument,
    provenance: Provenance,
    fields: ParseFields,
    as_read: Reading,
    source: OpenDocument | None,
) -> ParseResult:
    """Without the `source`, the files that need it stay as they are."""
    wanted = fields.with_values(
        confidence=fields.confidence or any(page.confidence is not None for page in as_read.pages),
        barcodes=fields.barcodes or any(page.barcodes for page in as_read.pages),
    )
    output = wanted if source else formats_without_source(wanted, as_read)
    as_read = await session.with_page_details(source, as_read, output) if source else as_read
    reading = (
        await asyncio.to_thread(corrected_reading, as_read, document.corrections) if document.corrections else as_read
    )
    if source:
        reading = await session.with_pdf(source, reading, output)
    elif document.stored:
        reading = reading.with_warnings(
            *(each for each in document.stored.result.findings() if each.kind.scope == "pdf")
        )

    def save() -> ParseResult:
        result, files = files_of(document.name, provenance.source, reading, output)
        original = with_everything(as_read) if document.corrections else None
        is_partial = (output.pdf, output.formats) != (wanted.pdf, wanted.formats)
        document.save(provenance, result, files, original, keeps_other_files=is_partial)
        return result

    return await asyncio.to_thread(save)


def stored_extraction(document: StoredDocument) -> tuple[ExtractResult, ExtractSpec]:
    """As it was read, and what was asked of it."""
    as_read = document.as_read()
    assert document.stored and isinstance(as_read, ExtractResult)
    return as_read, read_spec(ExtractFields.read(document.stored.provenance.options))


def extraction_now(document: StoredDocument, as_read: ExtractResult, spec: ExtractSpec) -> Extraction:
    """With the corrections, and with the rules of `spec`."""
    return corrected_extraction(extraction_of(as_read), document.corrections, spec)


def save_extraction(
    document: StoredDocument, provenance: Provenance, as_read: ExtractResult, spec: ExtractSpec, copy_because: str = ""
) -> ExtractResult:
    result = extract_result(extraction_now(document, as_read, spec))
    result = result.with_values(pages=as_read.pages, total_pages=as_read.total_pages)
    document.save(provenance, result, {}, as_read if document.corrections else None, copy_because=copy_because)
    return result
