"""Some of a PDF's pages as a PDF of their own. Runs in the pool's processes."""

import io
import re

import pypdfium2 as pdfium

from ocr_worker.rendering.pdf import opened
from ocr_worker.rendering.values import SourceFile


def subset(source: SourceFile, first: int, last: int) -> bytes:
    """`first` and `last` count from 0, and both are included."""
    file = io.BytesIO()
    with source.unchanged() as path, opened(path, source.password) as document:
        with pdfium.PdfDocument.new() as part:
            part.import_pages(document, list(range(first, last + 1)))
            part.save(file)
        if not re.search(rb"/Widget|/OCG", file.getvalue()):
            return file.getvalue()
        # Copied pages leave behind the values that their fields inherit, and which of their layers are hidden.
        for index in reversed(range(len(document))):
            if not first <= index <= last:
                document.del_page(index)
        document.save(file := io.BytesIO())
    return file.getvalue()
