"""A PDF's text, as other programs copy it."""

import io
import re
import subprocess

import pypdf
import pypdfium2 as pdfium


def poppler(data, *flags):
    return subprocess.run(
        ["pdftotext", "-cropbox", *flags, "-", "-"], input=data, capture_output=True, check=True
    ).stdout.decode()


def texts(data, password=None):
    """By poppler, PDFium and pypdf."""
    found = (
        poppler(data, "-upw", password or ""),
        " ".join(page.get_textpage().get_text_bounded() for page in pdfium.PdfDocument(data, password=password)),
        " ".join(page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data), password=password).pages),
    )
    return [" ".join(re.sub("[\u202a-\u202e]", "", text).split()) for text in found]
