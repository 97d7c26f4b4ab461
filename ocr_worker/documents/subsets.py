"""Some of a document's pages as a file of their own, with nothing compressed again. Runs in the pool's processes."""

import contextlib
import io
import re

import pypdfium2 as pdfium
import tifftools

from ocr_worker.documents.pdf import opened, shared_document
from ocr_worker.documents.source import SourceFile, file_stamp
from ocr_worker.runtime.kept_open import kept_open

CUT_FORMATS = ("PDF", "TIFF")


def subset(source: SourceFile, first: int, last: int) -> bytes:
    """`first` and `last` count from 0, and both are included."""
    return (_pdf_subset if source.format == "PDF" else _tiff_subset)(source, first, last)


def _pdf_subset(source: SourceFile, first: int, last: int) -> bytes:
    with shared_document(source, last - first + 1) as document, pdfium.PdfDocument.new() as part:
        part.import_pages(document, list(range(first, last + 1)))
        part.save(file := io.BytesIO())
    if not re.search(rb"/Widget|/OCG", file.getvalue()):
        return file.getvalue()
    # Copied pages leave behind the values that their fields inherit, and which of their layers are hidden.
    with source.unchanged() as path, opened(path, source.password) as document:
        for index in reversed(range(len(document))):
            if not first <= index <= last:
                document.del_page(index)
        document.save(file := io.BytesIO())
    return file.getvalue()


def _tiff_subset(source: SourceFile, first: int, last: int) -> bytes:
    with (
        source.unchanged() as path,
        kept_open((path, file_stamp(path)), lambda: contextlib.nullcontext(tifftools.read_tiff(path)), 0) as tiff,
    ):
        by_offset = {directory["offset"]: directory for directory in tiff["ifds"]}
        tifftools.write_tiff([by_offset[frame] for frame in source.frames[first : last + 1]], file := io.BytesIO())
    return file.getvalue()
