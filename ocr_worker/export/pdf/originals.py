"""The sources as one PDF that text can be added to, with as little changed as can be."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pypdfium2.raw as raw
from pypdf import PdfReader, PdfWriter

from ocr_worker.documents.pdf import opened
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.export.pdf.image_pages import add_image_page
from ocr_worker.export.pdf.update import write_update


@dataclass(frozen=True)
class Draft:
    writer: PdfWriter
    # For a single PDF, whose own bytes are kept. It stays locked, and its signed version stays whole.
    original: PdfReader | None = None
    is_rewritten: bool = False

    def save(self, path: Path) -> bool:
        """Whether the file is another than the source."""
        with path.open("wb") as file:
            if self.original:
                write_update(self.original, self.writer, file)
            else:
                self.writer.write(file)
            return not self.original or self.is_rewritten or file.tell() != self.original.stream.seek(0, io.SEEK_END)


def draft_of(sources: Sequence[SourceFile], options: RenderOptions, *, rewritten: bool) -> Draft:
    """With `rewritten`, PDFium saves each PDF anew first, which mends most damage."""
    if len(sources) == 1 and sources[0].format == "PDF":
        reader = _reader(sources[0], rewritten)
        return Draft(PdfWriter(reader, incremental=True), reader, rewritten)
    writer, password = PdfWriter(), None
    for source in sources:
        if source.format == "PDF":
            writer.append(reader := _reader(source, rewritten))
            password = password or (source.password if reader.is_encrypted else None)
        else:
            for frame in source.frames:
                add_image_page(writer, source, frame, options)
    if password:
        writer.encrypt(password, algorithm="AES-256")
    return Draft(writer)


def _reader(source: SourceFile, rewritten: bool) -> PdfReader:
    with source.unchanged() as path, opened(path, source.password) as document:
        if rewritten or not raw.FPDF_DocumentHasValidCrossReferenceTable(document):
            document.save(file := io.BytesIO())
        else:
            file = io.BytesIO(path.read_bytes())
    reader = PdfReader(file)
    if reader.is_encrypted and not reader.decrypt(""):
        reader.decrypt(source.password or "")
    if len(reader.pages) != len(source.frames):
        raise ValueError("its list of pages is damaged")
    return reader
