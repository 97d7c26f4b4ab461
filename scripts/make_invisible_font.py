"""Prints the font of a searchable PDF's invisible text: ocr_worker/export/pdf/invisible.ttf.

Every character is drawn with its one glyph, a box. Some viewers take a highlight's size from the glyph's outline.
"""

import io
import sys

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from ocr_worker.export.pdf.font import ASCENT, DESCENT, NAME, WIDTH

box = TTGlyphPen(None)
box.moveTo((0, -DESCENT))
for corner in ((0, ASCENT), (WIDTH, ASCENT), (WIDTH, -DESCENT)):
    box.lineTo(corner)
box.closePath()
glyphs = {".notdef": TTGlyphPen(None).glyph(), "box": box.glyph(), "space": TTGlyphPen(None).glyph()}
font = FontBuilder(1000)
font.setupGlyphOrder(list(glyphs))
font.setupCharacterMap({32: "space"})
font.setupGlyf(glyphs)
font.setupHorizontalMetrics(dict.fromkeys(glyphs, (WIDTH, 0)))
font.setupHorizontalHeader(ascent=ASCENT, descent=-DESCENT)
font.setupNameTable({"familyName": NAME, "styleName": "Regular", "psName": NAME}, mac=False)
font.setupOS2(fsType=0)
font.setupPost(keepGlyphNames=False)
font.save(file := io.BytesIO())
sys.stdout.buffer.write(file.getvalue())
