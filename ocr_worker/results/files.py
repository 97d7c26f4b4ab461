"""A reading as the files of an output folder, and those files back as a reading."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from image_input import decode_data_url
from ocr_worker.inputs.names import as_link, on_disk, printable, with_hash_suffix
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.output.reader import reading_of
from ocr_worker.output.schema import ParseResult
from ocr_worker.output.writer import Outputs, parse_result
from ocr_worker.store.document import StoredDocument
from ocr_worker.store.names import markdown_file
from ocr_worker.wire import data_url


def files_of(name: str, source: str, reading: Reading, options: ParseFields) -> tuple[ParseResult, dict[str, bytes]]:
    """The result as it is stored, and the other files by their names in the folder."""
    path, pdf = PurePosixPath(name), reading.pdf
    outputs = Outputs(
        replace(reading if options.figures else reading.without_figures(), pdf=None),
        options.with_values(figures=True, include_raw=False, include_page_data=True),
        f"{_as_text(path.name)}.figures",
    )
    for chunk in outputs.keys().get("chunks", ()):
        chunk |= {"id": chunk_id(name, chunk["id"]), "source": source}
    result = outputs.result(with_files=False)
    figures = {str(path.parent / on_disk(link)): decode_data_url(url) for link, url in outputs.images().items()}
    files = (
        ({".searchable.pdf": pdf} if isinstance(pdf, bytes) else {}) | outputs.files() | {".md": markdown_file(result)}
    )
    return result, figures | {name + ending: data for ending, data in files.items()}


def with_everything(reading: Reading) -> ParseResult:
    """A result from which the whole reading comes back."""
    extras = dict.fromkeys(("words", "figures", "barcodes", "include_page_data"), True)
    has_confidence = any(page.confidence is not None for page in reading.pages)
    return parse_result(reading, ParseFields(include_raw=False, confidence=has_confidence).with_values(**extras))


def chunk_id(name: str, own: str) -> str:
    """Two documents of a folder may have the same chunk."""
    return hashlib.sha256(f"{printable(name)} {own}".encode()).hexdigest()[:32]


def reading_as_read(document: StoredDocument) -> Reading:
    """The stored one, before any correction, and without the findings that writing it gives anew."""
    result = document.as_read()
    assert isinstance(result, ParseResult)
    read = ((link, document.store.backend.read(name)) for _, link, name in _figures(document, result))
    images = result.images or {link: data_url(data, "image/jpeg") for link, data in read if data}
    warnings = [each for each in result.warnings if each.finding().kind.scope not in ("outputs", "pdf")]
    return reading_of(result.with_values(images=images, warnings=warnings))


def pages_with_lost_figures(document: StoredDocument) -> set[int]:
    result = document.stored and document.stored.result
    assert isinstance(result, ParseResult)
    return {page for page, _, name in _figures(document, result) if not document.store.has(name)}


def _figures(document: StoredDocument, result: ParseResult) -> Iterator[tuple[int, str, str]]:
    """Each one's page, its link, and its name in the store."""
    for info, regions in zip(result.page_info, result.layout_json, strict=True):
        for link in filter(None, (each.image_path for each in regions)):
            # Only its last two steps, so that an edited result cannot name a file elsewhere.
            steps = (each for each in on_disk(link).split("/")[-2:] if each not in ("", ".."))
            yield info.page, link, document.figure_name("/".join(steps))


def _as_text(name: str) -> str:
    """JSON and Markdown can only link to a name that is UTF-8."""
    try:
        return os.fsencode(name).decode()
    except UnicodeDecodeError:
        return with_hash_suffix(as_link(name).replace("%", ""), name)
