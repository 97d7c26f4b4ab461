"""Invoices and statements with their true values, and an engine that knows each page by its picture."""

import copy
import datetime
import io
import json
import random
from dataclasses import dataclass, field

import numpy as np
import pypdfium2 as pdfium
from PIL import Image

from stand_ins.pages import pdf
from stand_ins.printed import scanned, table_html

_GOODS = ("Copy paper", "Toner", "Desk lamp", "Envelopes", "Window cleaning", "Coffee beans", "Cable ties", "Shelving")
_PAYEES = ("Card payment", "Harbour Supplies", "Rent", "Transfer", "Electricity", "Refund", "Office chairs")


@dataclass
class Sheet:
    """One page: lines of text, a table whose first row is its header, and more lines. A tab leads to the right edge."""

    above: list
    table: list = field(default_factory=list)
    below: list = field(default_factory=list)
    # What the model answers for the schema.
    values: dict = field(default_factory=dict)

    def text(self, form="html"):
        rows = {
            "html": [table_html(self.table)] * bool(self.table),
            "pipes": [
                f"| {' | '.join(row)} |"
                for row in (*self.table[:1], *([["---"] * len(each) for each in self.table[:1]]), *self.table[1:])
            ],
            "lines": [" ".join(filter(None, row)) for row in self.table],
        }[form]
        return "\n\n".join("\n".join(each) for each in (self.above, rows, self.below) if each).replace("\t", " ")

    def paint(self, canvas):
        canvas.setFont("Helvetica", 11)
        top = 740
        for line in (*self.above, "", *self.table, "", *self.below):
            if isinstance(line, str):
                label, _, right = line.partition("\t")
                canvas.drawString(330 if right else 60, top, label)
                canvas.drawRightString(552, top, right)
            else:
                # Texts stand at the left, and numbers at the right.
                texts = 2 if self.table[0][0] == "Date" else 1
                for index, cell in enumerate(line):
                    if index < texts:
                        canvas.drawString(60 + 80 * index, top, cell)
                    else:
                        canvas.drawRightString(552 - 85 * (len(line) - 1 - index), top, cell)
            top -= 22


def as_pdf(sheets):
    return pdf(*(each.paint for each in sheets))


def as_scan(sheets, seed=0):
    pages = (np.array(each.render(200 / 72).to_pil().convert("L")) for each in pdfium.PdfDocument(as_pdf(sheets)))
    first, *others = (Image.fromarray(scanned(each, [], random.Random(seed).uniform(-1, 1), seed)[0]) for each in pages)
    first.save(file := io.BytesIO(), "PDF", save_all=True, append_images=others, resolution=200, quality=70)
    return file.getvalue()


def invoice(number, seller="Harbour Supplies Ltd", pages=1, date="17/11/2026", due="17/12/2026", title="Invoice"):
    """Each page but the last ends with the amount carried forward, which the model takes for the total."""
    chance, sheets, net, sign = random.Random(number), [], 0, -1 if title == "Credit note" else 1
    for index in range(pages):
        items = [
            {"description": name, "quantity": chance.randint(2, 9), "price": chance.randint(500, 9000) / 100}
            for name in chance.sample(_GOODS, 3)
        ]
        items = [each | {"amount": round(sign * each["quantity"] * each["price"], 2)} for each in items]
        rows = [
            [each["description"], str(each["quantity"]), f"{each['price']:.2f}", f"{each['amount']:,.2f}"]
            for each in items
        ]
        net = round(net + sum(each["amount"] for each in items), 2)
        values = {"invoice_number": f"INV-{number}", "seller": seller, "items": items, "total": net}
        above, below = [seller, f"{title} no: INV-{number}"], [f"Carried forward\t{net:,.2f}"]
        if not index:
            above += [
                "To: Northgate Office Ltd",
                f"Date: {date}",
                *[f"Due date: {due}"] * bool(due),
                "Order 77413, in EUR",
            ]
            values |= {
                "date": _iso(date),
                "due_date": due and _iso(due),
                "buyer": "Northgate Office Ltd",
                "currency": "EUR",
            }
            values["is_credit_note"] = sign < 0
        if index == pages - 1:
            values |= {"net": net, "vat": (vat := round(net / 5, 2)), "total": round(net + vat, 2)}
            below = [
                f"{name}\t{values[key]:,.2f}" for name, key in (("Net", "net"), ("VAT", "vat"), ("Total", "total"))
            ]
        sheets.append(Sheet(above, [["Description", "Quantity", "Price", "Amount"], *rows], below, values))
    return sheets


def bank_statement(seed, pages=3, rows=8):
    """An even seed has columns for money out and in, and an odd one a signed amount. Every third prints no years."""
    chance, sheets, day = random.Random(seed), [], datetime.date(2026, 11, 1)
    balance, account = chance.randint(300_000, 900_000) / 100, str(chance.randrange(10**7, 10**8))
    for index in range(pages):
        values = {"account": account, "opening_balance": balance, "transactions": []}
        above = [f"Account number: {account}", f"{'Brought forward' if index else 'Opening balance'}\t{balance:,.2f}"]
        if not index:
            above[:0] = ["Millstone Bank", "Period: 01/11/2026 to 30/11/2026"]
            values |= {"bank": "Millstone Bank", "start_date": "2026-11-01", "end_date": "2026-11-30"}
        table = [["Date", "Details", *(["Amount"] if seed % 2 else ["Out", "In"]), "Balance"]]
        for _ in range(rows):
            change, day = (
                chance.choice([-1, -1, 1]) * chance.randint(100, 60_000) / 100,
                day + datetime.timedelta(chance.random() < 0.7),
            )
            balance, name = round(balance + change, 2), chance.choice(_PAYEES)
            own = (
                {"amount": change}
                if seed % 2
                else {"debit": -change if change < 0 else None, "credit": change if change > 0 else None}
            )
            values["transactions"].append({"date": day.isoformat(), "description": name, **own, "balance": balance})
            amounts = ("" if each is None else f"{each:,.2f}" for each in (*own.values(), balance))
            table.append([f"{day:%d %b}" if seed % 3 == 2 else f"{day:%d/%m/%Y}", name, *amounts])
        last = "Closing balance" if index == pages - 1 else "Carried forward"
        sheets.append(Sheet(above, table, [f"{last}\t{balance:,.2f}"], values | {"closing_balance": balance}))
    return sheets


class Reader:
    """For an engine that reads pages whole. It gives each known page's true text, and the values of its sheet."""

    def __init__(self, form="html"):
        self._form, self._sheets, self._thumbnails = form, [], []

    def knows(self, sheets, content=None):
        """Returns the file. The sheets' values may be changed afterwards."""
        content = content or as_pdf(sheets)
        self._thumbnails += [_thumbnail(each.render(200 / 72).to_pil()) for each in pdfium.PdfDocument(content)]
        self._sheets += sheets
        return content

    def __call__(self, question):
        if question.image.height < question.image.width:
            return ""
        own = _thumbnail(question.image)
        # Of equal pages, the one that it learnt last.
        sheet = min(
            reversed(list(zip(self._sheets, self._thumbnails, strict=True))),
            key=lambda each: np.abs(each[1] - own).sum(),
        )[0]
        if "response_format" not in question.body:
            return sheet.text(self._form)
        return json.dumps(filled(sheet.values, question.body["response_format"]["json_schema"]["schema"]))


def filled(values, schema):
    """With just the schema's fields, as a model that is held to it answers."""
    schema = next(iter(schema.get("anyOf", ())), schema)
    if "items" in schema:
        return [filled(each, schema["items"]) for each in values or ()]
    if "properties" in schema:
        return {name: filled((values or {}).get(name), each) for name, each in schema["properties"].items()}
    return copy.deepcopy(values)


def _thumbnail(image):
    levels = np.array(image.convert("L").resize((425, 550), Image.BOX), np.float32)
    return np.minimum(levels - np.median(levels) + 8, 0)


def _iso(date):
    day, month, year = date.replace(".", "/").split("/")
    return f"{year}-{month}-{day}"
