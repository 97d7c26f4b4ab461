"""Finding out what a file is, and that it opens. Runs in the pool's processes."""

from dataclasses import replace
from pathlib import Path

from ocr_worker.documents.e_invoices import inspect_xml
from ocr_worker.documents.formats import HEAD_BYTES, identify, pdf_start
from ocr_worker.documents.images import inspect_image
from ocr_worker.documents.pdf import inspect_pdf
from ocr_worker.documents.source import SourceFile, file_stamp


def inspect(path: Path, password: str | None, max_megapixels: float, scratch: Path) -> SourceFile:
    stamp = file_stamp(path)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    file_format = identify(head)
    if file_format == "PDF":
        source = inspect_pdf(path, pdf_start(head), password, scratch)
    elif file_format == "XML":
        source = inspect_xml(path, scratch)
    else:
        source = inspect_image(path, file_format, max_megapixels)
    return replace(source, stamp=stamp) if source.path == path else source
