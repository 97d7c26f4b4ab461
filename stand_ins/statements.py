"""Generated statements and tables of amounts, spoilt as scans, with their true text."""

import io
import random

import numpy as np
import pypdfium2 as pdfium
from PIL import Image
from reportlab.platypus import Table

from ocr_worker.model.boxes import box_around
from stand_ins.pages import pdf
from stand_ins.printed import PrintedRegion, scanned

_PAYEES = ("Card payment", "Harbour Supplies", "Rent", "Transfer to savings", "Electricity", "Refund", "Office chairs")
_LOOKS = (
    [("GRID", (0, 0), (-1, -1), 0.5, "black")],
    [("LINEBELOW", (0, 0), (-1, 0), 1, "black"), ("LINEABOVE", (0, -1), (-1, -1), 1, "black")],
    [("ROWBACKGROUNDS", (0, 0), (-1, -1), ("#dddddd", "white"))],
    [("BACKGROUND", (0, -3), (-1, -1), "#203050"), ("TEXTCOLOR", (0, -3), (-1, -1), "white")],
    [("BACKGROUND", (0, 0), (-1, -1), "#222222"), ("TEXTCOLOR", (0, 0), (-1, -1), "white")],
)


def statement(seed, rows=14):
    """A JPEG of a page with two lines and a table, and those regions. The seed chooses its font, look and damage."""
    chance = random.Random(seed)
    font, size = chance.choice(["Helvetica", "Times-Roman", "Courier", "Helvetica-Bold"]), chance.choice([8, 9, 10])
    marks, negative = chance.choice([",.", ",.", ".,"]), chance.choice(["-{}", "({})", "{}-"])

    def amount(value):
        spelled = f"{abs(value):,.2f}".translate(str.maketrans(",.", marks))
        return negative.format(spelled) if value < 0 else spelled

    cells, balance = [["Date", "Reference", "Details", "Qty", "Amount", "Balance"]], chance.uniform(100, 9000)
    for _ in range(rows):
        balance += (change := chance.choice([-1, 1]) * 10 ** chance.uniform(0, 3.6))
        code = f"INV-{chance.randint(10, 99)}{chance.choice('ACKMRX')}{chance.randint(0, 9)}"
        date = f"{chance.randint(1, 28):02}/{chance.randint(1, 12):02}/2026"
        cells.append([date, code, chance.choice(_PAYEES), str(chance.randint(1, 30)), amount(change), amount(balance)])
    lines = [
        f"Statement {chance.randint(1, 99)} for account {chance.randrange(10**7, 10**8)}",
        f"Please pay {amount(abs(balance))} within {chance.choice([7, 14, 30])} days to avoid a fee",
    ]
    regions = []

    def add(left, bottom, width, height, words=(), table=None):
        edges = ((left - 3) / 612, (789 - bottom - height) / 792, (left + width + 3) / 612, (795 - bottom) / 792)
        box = box_around([[1000 * each for each in edges]])
        regions.append(PrintedRegion(box, [(word, box) for word in words], table))

    def paint(canvas):
        canvas.setFont(font, size + 1)
        for line, bottom in zip(lines, (730, 700), strict=True):
            canvas.drawString(54, bottom, line)
            add(54, bottom - 2, canvas.stringWidth(line), size + 1, line.split())
        style = [("FONT", (0, 0), (-1, -1), font, size), ("ALIGN", (3, 0), (-1, -1), "RIGHT")]
        table = Table(cells, style=style + _LOOKS[seed // 2 % len(_LOOKS)])
        width, height = table.wrapOn(canvas, 520, 600)
        table.drawOn(canvas, 54, 660 - height)
        add(54, 660 - height, width, height, table=cells)

    page = np.array(pdfium.PdfDocument(pdf(paint))[0].render(200 / 72).to_pil().convert("L"))
    page, moved = scanned(page, regions, chance.uniform(-2, 2), seed)
    Image.fromarray(page).save(file := io.BytesIO(), "JPEG", quality=60)
    return file.getvalue(), moved
