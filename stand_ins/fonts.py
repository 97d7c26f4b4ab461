"""The fonts that tests draw with. A machine may have two versions of one, so each is chosen by its version."""

import functools
from pathlib import Path
from unittest import SkipTest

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
