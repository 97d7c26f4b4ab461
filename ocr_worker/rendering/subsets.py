"""Some of a PDF's pages as a PDF of their own. Runs in the pool's processes."""

import io

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ocr_worker.rendering.pdf import opened
from ocr_worker.rendering.values import SourceFile


def subset(source: SourceFile, first: int, last: int) -> bytes:
    """`first` and `last` count from 0, and both are included."""
    file = io.BytesIO()
    with opened(source.path, source.password) as document:
        with pdfium.PdfDocument.new() as part:
            part.import_pages(document, list(range(first, last + 1)))
            part.save(file)
        if document.get_formtype() == raw.FORMTYPE_NONE and b"/OCG" not in file.getvalue():
            return file.getvalue()
        # Copied pages leave behind the form that fills their fields, and which of their layers are hidden.
        for index in reversed(range(len(document))):
            if not first <= index <= last:
                document.del_page(index)
        document.save(file := io.BytesIO())
    return file.getvalue()
