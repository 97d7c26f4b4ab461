"""The system's fonts for a PDF that does not embed its own.

PDFium finds a CJK font by itself. For any other font it takes an installed one only if the name is the same, and
else a built-in one that has Western European letters alone.
"""

import ctypes
import functools
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

# A piece of a font's name, and the free family whose letters have the same widths.
_SAME_WIDTHS = {
    b"arial": b"Liberation Sans",
    b"helvetica": b"Liberation Sans",
    b"times": b"Liberation Serif",
    b"courier": b"Liberation Mono",
    b"calibri": b"Carlito",
    b"cambria": b"Caladea",
    b"verdana": b"DejaVu Sans",
}
_LEFT_TO_PDFIUM = (
    raw.FXFONT_SYMBOL_CHARSET,
    raw.FXFONT_SHIFTJIS_CHARSET,
    raw.FXFONT_HANGEUL_CHARSET,
    raw.FXFONT_GB2312_CHARSET,
    raw.FXFONT_CHINESEBIG5_CHARSET,
)
_BOLD_FROM = 600


class _SystemFonts(pdfium.PdfSysfontBase):  # type: ignore[misc]
    def MapFont(self, this: Any, weight: int, italic: int, charset: int, pitch: int, face: Any, exact: Any) -> Any:
        found = super().MapFont(this, weight, italic, charset, pitch, face, exact)
        if found or charset in _LEFT_TO_PDFIUM:
            return found
        name = ctypes.string_at(face).lower()
        style = b" Bold" * (weight >= _BOLD_FROM) + b" Italic" * bool(italic)
        families = [*(family for piece, family in _SAME_WIDTHS.items() if piece in name), _general_family(pitch)]
        return next(filter(None, (self.GetFont(this, family + style) for family in families)), None)


def _general_family(pitch: int) -> bytes:
    if pitch & raw.FXFONT_FF_FIXEDPITCH:
        return b"Liberation Mono"
    return b"Liberation Serif" if pitch & raw.FXFONT_FF_ROMAN else b"Liberation Sans"


@functools.cache
def use_system_fonts() -> None:
    """Call this before the process opens its first PDF."""
    _SystemFonts().setup()
