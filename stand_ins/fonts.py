"""The fonts that tests draw with. A machine may have two versions of one, so each is chosen by its version."""

import functools
import io
from pathlib import Path
from unittest import SkipTest

import pypdf
from fontTools.ttLib import TTFont
from PIL import ImageFont
from reportlab.pdfbase import pdfmetrics, ttfonts

_MAJOR_VERSION = 2
_PACKAGES = {"Liberation": "fonts-liberation2", "Noto": "fonts-noto-cjk"}


@functools.cache
def font_path(name):
    """`name` is that of a file of Liberation 2 or of Noto CJK 2. A test that needs a missing one is skipped."""
    for path in sorted(Path("/usr/share/fonts").rglob(name)):
        with TTFont(path, fontNumber=0, lazy=True) as font:
            if int(font["head"].fontRevision) == _MAJOR_VERSION:
                return path
    package = next(each for family, each in _PACKAGES.items() if name.startswith(family))
    raise SkipTest(f"version {_MAJOR_VERSION} of the font {name} is not installed. Debian has it in {package}")


def image_font(name, size, **options):
    return ImageFont.truetype(font_path(name), size, **options)


def embedded_font(name):
    """Its name for reportlab, which then puts it into the PDF. Otherwise PDFium would choose among the machine's."""
    pdfmetrics.registerFont(ttfonts.TTFont(name, font_path(name)))
    return name


def with_a_wrong_map(content, wrong):
    """`wrong` gives for a character the one that the font then claims it to be."""
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(content))
    for font in (each.get_object() for each in writer.pages[0]["/Resources"]["/Font"].values()):
        if "/ToUnicode" in font:
            mapping = font["/ToUnicode"].get_object()
            lines = mapping.get_data().decode().split("\n")
            for code in range(33, 127):
                old = f"<{code:02X}> <{code:04X}>"
                lines = [f"<{code:02X}> <{ord(wrong(chr(code))):04X}>" if each == old else each for each in lines]
            mapping.set_data("\n".join(lines).encode())
    writer.write(file := io.BytesIO())
    before, after = (pypdf.PdfReader(each).pages[0].extract_text() for each in (io.BytesIO(content), file))
    assert before != after
    return file.getvalue()
