"""Plain lines of text as a PDF, for a document that has no pages of its own."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from pypdf import PdfWriter
from pypdf.generic import NameObject

from ocr_worker.documents.pdf_objects import add_stream, pdf_object

_A4, _MARGIN, _SIZE, _LEADING = (595, 842), 48, 9, 13
_COLUMNS, _LINES = 92, 57
# A font has so many codes beside those of ASCII.
_FREE_CODES = 128


def typed_pages(lines: Iterable[str]) -> bytes:
    """The font is not embedded, so each character is drawn with whatever system font has it."""
    writer = PdfWriter()
    for own in _pages(lines):
        others = _beyond_ascii(own)
        codes = {each: 128 + index for index, each in enumerate(others)}
        shown = (bytes(codes.get(each) or ord(each) for each in line).hex() for line in own)
        start = f"BT /F {_SIZE} Tf {_LEADING} TL {_MARGIN} {_A4[1] - _MARGIN} Td "
        page = writer.add_blank_page(*_A4)
        page[NameObject("/Contents")] = add_stream(
            writer, f"{start}{''.join(f'<{each}> Tj T* ' for each in shown)}ET".encode()
        )
        font = {
            "Type": "/Font",
            "Subtype": "/TrueType",
            "BaseFont": "/LiberationMono",
            "FirstChar": 0,
            "LastChar": 255,
            "Widths": [600] * 256,
            "FontDescriptor": {"Type": "/FontDescriptor", "FontName": "/LiberationMono", "Flags": 33},
            "Encoding": {
                "BaseEncoding": "/WinAnsiEncoding",
                "Differences": [128, *(f"/u{ord(each):04X}" for each in others)],
            },
        }
        page[NameObject("/Resources")] = pdf_object({"Font": {"F": font}})
    writer.write(file := io.BytesIO())
    return file.getvalue()


def _pages(lines: Iterable[str]) -> Iterator[list[str]]:
    page: list[str] = []
    for line in lines:
        indent = " " * min(_COLUMNS // 2, len(line) - len(line.lstrip()) + 4)
        for piece in textwrap.wrap(line, _COLUMNS, subsequent_indent=indent, break_on_hyphens=False):
            if len(page) == _LINES or len(_beyond_ascii([*page, piece])) > _FREE_CODES:
                yield page
                page = []
            page.append(piece)
    yield page


def _beyond_ascii(lines: Sequence[str]) -> list[str]:
    return sorted({each for line in lines if not line.isascii() for each in line if not each.isascii()})
