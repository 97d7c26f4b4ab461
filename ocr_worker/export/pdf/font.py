"""A font for invisible text in any script. It has one glyph, and a table from its codes to the real characters."""

from pathlib import Path

from pypdf import PdfWriter
from pypdf.generic import IndirectObject

from ocr_worker.documents.pdf_objects import add_object, add_stream

NAME = "InvisibleText"
# In thousandths of the font's size.
WIDTH, SPACE_WIDTH, ASCENT, DESCENT = 500, 100, 800, 200
_BOX_GLYPH, _SPACE_GLYPH = b"\0\1", b"\0\2"
_MOST_CODES = 0xFFFE


class InvisibleFont:
    def __init__(self) -> None:
        # Code 0 is the missing character.
        self._codes = {" ": "0001", "\ufffd": "0002"}

    def encode(self, text: str) -> str:
        """In hexadecimal."""
        for character in text:
            if character not in self._codes and len(self._codes) < _MOST_CODES:
                self._codes[character] = f"{len(self._codes) + 1:04x}"
        return "".join(self._codes.get(character, "0002") for character in text)

    def add_to(self, writer: PdfWriter) -> IndirectObject:
        """After all text has been encoded."""
        program = Path(__file__).with_name("invisible.ttf").read_bytes()
        descriptor = {
            "Type": "/FontDescriptor",
            "FontName": f"/{NAME}",
            "Flags": 4,
            "FontBBox": [0, -DESCENT, WIDTH, ASCENT],
            "ItalicAngle": 0,
            "Ascent": ASCENT,
            "Descent": -DESCENT,
            "CapHeight": ASCENT,
            "StemV": 80,
            "FontFile2": add_stream(writer, program, Length1=len(program)),
        }
        glyphs = {
            "Type": "/Font",
            "Subtype": "/CIDFontType2",
            "BaseFont": f"/{NAME}",
            "CIDSystemInfo": {"Registry": "Adobe", "Ordering": "Identity", "Supplement": 0},
            "FontDescriptor": add_object(writer, descriptor),
            "DW": WIDTH,
            "W": [1, [SPACE_WIDTH]],
            "CIDToGIDMap": add_stream(writer, b"\0\0" + _SPACE_GLYPH + _BOX_GLYPH * (len(self._codes) - 1)),
        }
        font = {
            "Type": "/Font",
            "Subtype": "/Type0",
            "BaseFont": f"/{NAME}",
            "Encoding": "/Identity-H",
            "DescendantFonts": [add_object(writer, glyphs)],
            "ToUnicode": add_stream(writer, self._character_map()),
        }
        return add_object(writer, font)

    def _character_map(self) -> bytes:
        entries = [f"<{code}> <{each.encode('utf-16-be', 'replace').hex()}>" for each, code in self._codes.items()]
        # A section may have 100 entries.
        sections = (entries[start : start + 100] for start in range(0, len(entries), 100))
        lines = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange <0000> <ffff> endcodespacerange",
            *(line for section in sections for line in (f"{len(section)} beginbfchar", *section, "endbfchar")),
            "endcmap CMapName currentdict /CMap defineresource pop end end",
        ]
        return "\n".join(lines).encode()
