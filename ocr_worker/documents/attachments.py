"""Saving the files that a PDF holds, as a portfolio does. Runs in the pool's processes."""

from pathlib import Path

import pypdfium2 as pdfium

from ocr_worker.documents.pdf import opened
from ocr_worker.documents.source import SourceFile
from ocr_worker.errors import CorruptDocument


def attachment_names(source: SourceFile) -> list[str]:
    with source.unchanged() as path, opened(path, source.password) as document:
        return [document.get_attachment(index).get_name() for index in range(document.count_attachments())]


def save_attachment(source: SourceFile, index: int, target: Path) -> None:
    with source.unchanged() as path, opened(path, source.password) as document:
        try:
            target.write_bytes(document.get_attachment(index).get_data())
        except pdfium.PdfiumError:
            raise CorruptDocument("it is damaged inside its PDF. Export that again.") from None
