"""A month's invoices as one two-sided scan, and an engine that knows them but for a few wrong digits."""

import io
import json
import random
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from stand_ins.pages import pdf
from stand_ins.printed import scanned

_MONEY = {"type": ["number", "null"]}
_ITEM = {"description": {"type": "string"}, "quantity": {"type": "integer"}, "price": _MONEY, "amount": _MONEY}
SCHEMA = {
    "type": "object",
    "properties": {
        "invoice_number": {"type": "string"},
        "supplier": {"type": "string"},
        "items": {"type": "array", "items": {"type": "object", "properties": _ITEM}},
        "net": _MONEY,
        "vat": _MONEY,
        "total": _MONEY,
    },
}
RULES = ["items.quantity * items.price = items.amount", "sum(items.amount) = net", "net + vat = total"]
_GOODS = ("Copy paper", "Toner", "Desk lamp", "Envelopes", "Window cleaning", "Coffee beans", "Cable ties", "Shelving")
_SUPPLIERS = ("Harbour Supplies Ltd", "Northgate Office Ltd", "Millstone Services Ltd")
# The printed pages of each invoice. Each begins on a new sheet, which makes 30 pages.
LENGTHS = (1, 2, 1, 3, 1, 1, 2, 3, 1, 4, 1, 2)


@dataclass
class InvoicePage:
    # Each line is a list of texts, one for each column.
    lines: list
    values: dict


def invoice(number, length):
    """Its pages. Only the first has its number, and only the last its totals."""
    chance, pages, net = random.Random(number), [], Decimal(0)
    for index in range(length):
        head = {"invoice_number": f"INV-{number}", "supplier": chance.choice(_SUPPLIERS)} if not index else {}
        lines = [[head["supplier"]], [f"Invoice {head['invoice_number']}"]] if head else [["Continued"]]
        lines.append(["Description", "Quantity", "Price", "Amount"])
        items = []
        for name in chance.sample(_GOODS, 2):
            quantity, price = chance.randint(2, 9), Decimal(chance.randint(500, 9000)) / 100
            lines.append([name, str(quantity), f"{price:.2f}", f"{quantity * price:,.2f}"])
            items.append(
                {"description": name, "quantity": quantity, "price": float(price), "amount": float(quantity * price)}
            )
            net += quantity * price
        totals = {"net": net, "vat": (vat := round(net / 5, 2)), "total": net + vat} if index == length - 1 else {}
        lines += [
            ["", "", name.upper() if name == "vat" else name.title(), f"{value:,.2f}"] for name, value in totals.items()
        ]
        empty = dict.fromkeys(SCHEMA["properties"])
        pages.append(
            InvoicePage(lines, empty | head | {"items": items} | {name: float(each) for name, each in totals.items()})
        )
    return pages


class Stack:
    def __init__(self, lengths=LENGTHS):
        self.invoices = [invoice(1001 + index, length) for index, length in enumerate(lengths)]
        # None is a blank back.
        self.pages = [page for each in self.invoices for page in (*each, *[None] * (len(each) % 2))]
        images = [_scan(page, seed) for seed, page in enumerate(self.pages)]
        images[0].save(file := io.BytesIO(), "PDF", save_all=True, append_images=images[1:], resolution=200, quality=70)
        self.content, self._thumbnails = file.getvalue(), np.array([_thumbnail(each) for each in images])
        # By page number: a printed number, and how the engine reads it.
        self.misread = {}

    def spoil(self, page, true, wrong):
        self.misread[page] = (f"{true:,.2f}", f"{wrong:,.2f}")

    def answer(self, question):
        """For an engine that reads pages whole. Asked about one line, it makes the same mistakes again."""
        if question.image.height < 400:
            return " ".join(wrong for _, wrong in self.misread.values())
        index = int(np.abs(self._thumbnails - _thumbnail(question.image)).sum(axis=(1, 2)).argmin())
        if not (page := self.pages[index]):
            return "{}" if "response_format" in question.body else ""
        true, wrong = self.misread.get(index + 1, ("0.00", "0.00"))
        if "response_format" in question.body:
            swap = {float(true.replace(",", "")): float(wrong.replace(",", ""))}
            return json.dumps(
                json.loads(json.dumps(page.values), parse_float=lambda each: swap.get(float(each), float(each)))
            )
        return "\n".join(" ".join(wrong if each == true else each for each in line if each) for line in page.lines)


def _scan(page, seed):
    def paint(canvas):
        for row, line in enumerate(page.lines if page else ()):
            canvas.setFont("Helvetica-Bold" if len(line) == 1 else "Helvetica", 14 if len(line) == 1 else 11)
            canvas.drawString(70, 720 - 24 * row, line[0])
            for text, right in zip(line[1:], (340, 440, 540), strict=False):
                canvas.drawRightString(right, 720 - 24 * row, text)

    pixels = np.array(pdfium.PdfDocument(pdf(paint))[0].render(200 / 72).to_pil().convert("L"))
    return Image.fromarray(scanned(pixels, [], random.Random(seed).uniform(-1, 1), seed)[0])


def _thumbnail(image):
    levels = np.array(image.convert("L").resize((240, 310), Image.BOX), np.float32)[:130]
    return np.minimum(levels - np.median(levels) + 8, 0)
