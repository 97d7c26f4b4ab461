"""A result with its corrections applied, and saved as its files."""

import asyncio

from ocr_worker.batch.bucket_folder import BucketEntry
from ocr_worker.batch.corrections.in_text import corrected_reading
from ocr_worker.batch.corrections.in_values import corrected_extraction
from ocr_worker.batch.result_files import files_of, stored_reading
from ocr_worker.batch.store import Entry
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.export.rebuild import rebuild_extraction
from ocr_worker.export.result import extraction_json, result_json
from ocr_worker.model.results import Extraction, Reading
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.tasks.extract.records import read_wanted
from ocr_worker.wire import Json

AnyEntry = Entry | BucketEntry
# The keys of a result file that say where it is from and how it was read.
_ORIGIN, _HOW = ("container", "etag"), ("options", "settings", "page_options", "corrected")


def about_of(result: Json, *, with_origin: bool = True) -> Json:
    return {key: result[key] for key in _ORIGIN * with_origin + _HOW if key in result}


def reading_as_read(entry: AnyEntry) -> Reading:
    """The stored one, before any correction."""
    return stored_reading(entry.as_read(), entry.figure)


async def save_reading(
    session: Session, entry: AnyEntry, about: Json, as_read: Reading, document: OpenDocument | None
) -> Json:
    """Without the document, its searchable PDF stays as it is, and the next run writes it."""
    output = ParseFields.read(about["options"])
    output = output.with_values(
        confidence=output.confidence or any(page.confidence is not None for page in as_read.pages),
        barcodes=output.barcodes or any(page.barcodes for page in as_read.pages),
    )
    as_read = await session.with_page_details(document, as_read, output) if document else as_read
    reading = await asyncio.to_thread(corrected_reading, as_read, entry.corrections)
    reading = await session.with_pdf(document, reading, output) if document else reading
    result, files = await asyncio.to_thread(files_of, entry.name, entry.source, reading, output)
    everything = ParseFields(
        words=True, figures=True, include_page_data=True, include_raw=False, confidence=output.confidence, barcodes=True
    )
    original = await asyncio.to_thread(result_json, as_read, everything) if entry.corrections else None
    outdated = [f"{entry.name}.searchable.pdf"] if output.pdf and not document else []
    await asyncio.to_thread(entry.save, about, result, files, original, outdated=outdated)
    return result


def extraction_now(entry: AnyEntry, as_read: Json, options: Json) -> Extraction:
    """With the corrections, and with the rules of these options."""
    wanted = read_wanted(ExtractFields.read(options))
    return corrected_extraction(rebuild_extraction(as_read), entry.corrections, wanted)


def save_extraction(entry: AnyEntry, about: Json, as_read: Json, keep_copy_because: str = "") -> Json:
    result = extraction_json(extraction_now(entry, as_read, about["options"]))
    result |= {key: as_read[key] for key in ("pages", "total_pages") if key in as_read}
    entry.save(about, result, {}, as_read if entry.corrections else None, keep_copy_because=keep_copy_because)
    return result
