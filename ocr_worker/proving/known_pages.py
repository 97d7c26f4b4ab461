"""Pages whose text is known. PDFium draws them in its own fonts, so a plain install can make them anywhere."""

import ctypes
import io
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ocr_worker.model.boxes import Box, box_around

_WIDTH, _HEIGHT, _MARGIN = 612, 792, 72
_DPI = 170
_PROSE = (
    "On 25.11.2026 the company paid 1.250,00 EUR for 3.14 tonnes of steel.",
    "The spare parts cost $5 and $10 on the same day, and the freight 48.",
    "Order 77301 left the harbour at 06:45 and reached the yard by noon.",
    "Nothing was damaged, so the balance of 9,407.62 is due in 30 days.",
)
_LEFT = ("The ferry leaves the north pier", "at 07:20 on working days, and", "takes 35 minutes to the island.")
_RIGHT = ("Bicycles travel for 2.60 each way.", "A season ticket costs 418.00,", "and can be bought on board.")
_LETTER = (
    "We have sent the 12 crates that you ordered on 03.10.2026 by rail.",
    "They weigh 846 kg in all, and should reach your depot on Monday.",
    "The driver will ask for the number 50918, which stands on each label.",
    "Please tell us within 14 days if anything is broken or missing.",
)
AMOUNTS = (
    ("Item", "Quantity", "Price", "Amount"),
    ("Toner", "2", "61.25", "122.50"),
    ("Paper", "14", "4.87", "68.18"),
    ("Shelves", "3", "1,096.30", "3,288.90"),
    ("Refund", "1", "-57.04", "-57.04"),
)
# As LaTeX, with no spaces or braces.
FORMULA = "a^2+b^2=c^2"


@dataclass
class KnownPage:
    # What is drawn, in reading order: text, font, size, and the left end of its baseline from the page's top left.
    texts: list[tuple[str, str, float, float, float]] = field(default_factory=list)
    # The height of each rule across the page.
    rules: list[float] = field(default_factory=list)
    # Each text's box, once the page has been drawn.
    boxes: list[Box] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(each[0] for each in self.texts)

    def write(self, lines: Sequence[str], top: float, left: float = _MARGIN, font: str = "Times-Roman") -> "KnownPage":
        self.texts += [(line, font, 13, left, top + 18 * index) for index, line in enumerate(lines)]
        return self


def _titled(title: str) -> KnownPage:
    return KnownPage([(title, "Helvetica-Bold", 20, _MARGIN, 130)])


def prose() -> KnownPage:
    return _titled("A Report on Steel").write(_PROSE, 175)


def amounts() -> KnownPage:
    page = _titled("Invoice 2041")
    for index, row in enumerate(AMOUNTS):
        for column, cell in enumerate(row):
            page.write([cell], 190 + 28 * index, _MARGIN + 6 + 120 * column, "Helvetica" if index else "Helvetica-Bold")
    page.rules = [172 + 28 * index for index in range(len(AMOUNTS) + 1)]
    return page.write(["Please pay 3,422.54 EUR within two weeks."], 360)


def formula() -> KnownPage:
    page = _titled("Plates").write(["The sides of each plate with a right angle are related by the equation"], 175)
    for index, (letter, sign) in enumerate(zip("abc", "+= ", strict=True)):
        left = 255 + 38 * index
        page.texts += [(letter, "Times-Italic", 16, left, 220), ("2", "Times-Roman", 10, left + 9, 213)]
        page.texts += [(sign, "Times-Roman", 16, left + 21, 220)] * (sign != " ")
    return page.write(["where the last term belongs to the longest side of the plate."], 262)


def two_columns() -> KnownPage:
    return _titled("Crossing the Sound").write(_LEFT, 175).write(_RIGHT, 175, 340)


def letter() -> KnownPage:
    return _titled("Notice of Delivery").write(_LETTER, 175)


def ledger(number: int, lines: int) -> KnownPage:
    """No two are alike, and a model cannot guess their numbers."""
    chance, goods = random.Random(number), ("timber", "copper", "gravel", "canvas", "cement", "barley", "bricks")
    entries = [
        f"Lot {chance.randrange(1000, 10_000)} of {chance.choice(goods)} was weighed at the gate"
        f" and sold for {chance.randrange(1000, 100_000) / 100:.2f} on the same day."
        for _ in range(lines)
    ]
    page = _titled(f"Ledger of Week {number}")
    for start in range(0, lines, 5):
        page.write(entries[start : start + 5], 175 + 22 * start)
    return page


def as_pdf(pages: Sequence[KnownPage]) -> bytes:
    with pdfium.PdfDocument.new() as document:
        for page in pages:
            _draw(document, page)
        document.save(file := io.BytesIO())
    return file.getvalue()


def as_image(page: KnownPage, *, as_turned_scan: bool = False) -> bytes:
    """A turned scan lies on its left side, on grey paper."""
    with pdfium.PdfDocument(as_pdf([page])) as document:
        image = document[0].render(_DPI / 72).to_pil().convert("L")
    if as_turned_scan:
        image = image.point(lambda value: 40 + value * 3 // 4).rotate(90, expand=True)
    image.save(file := io.BytesIO(), "JPEG" if as_turned_scan else "PNG")
    return file.getvalue()


def _draw(document: Any, known: KnownPage) -> None:
    page, known.boxes = document.new_page(_WIDTH, _HEIGHT), []
    for text, font, size, left, baseline in known.texts:
        drawn = raw.FPDFPageObj_NewTextObj(document, font.encode(), size)
        raw.FPDFText_SetText(drawn, (ctypes.c_ushort * (len(text) + 1))(*map(ord, text)))
        raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, left, _HEIGHT - baseline)
        raw.FPDFPageObj_GetBounds(drawn, *(edges := [ctypes.c_float() for _ in range(4)]))
        raw.FPDFPage_InsertObject(page, drawn)
        left, bottom, right, top = (
            1000 * edge.value / side for edge, side in zip(edges, (_WIDTH, _HEIGHT) * 2, strict=True)
        )
        known.boxes.append(box_around([(left, 1000 - top, right, 1000 - bottom)]))
    for top in known.rules:
        rule = raw.FPDFPageObj_CreateNewRect(_MARGIN, _HEIGHT - top, _WIDTH - 2 * _MARGIN, 0.7)
        raw.FPDFPath_SetDrawMode(rule, raw.FPDF_FILLMODE_WINDING, False)
        raw.FPDFPage_InsertObject(page, rule)
    page.gen_content()
    page.close()
