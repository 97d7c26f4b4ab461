"""Writes test_input.json: a small invoice, inline, so that the first run needs no other file."""

import base64
import io
import json
from pathlib import Path

from reportlab.pdfgen.canvas import Canvas

ROWS = [
    ("Item", "Quantity", "Price", "Amount"),
    ("Copy paper", "10", "4.50", "45.00"),
    ("Toner", "2", "61.25", "122.50"),
    ("Stapler", "3", "7.00", "21.00"),
]


def invoice() -> bytes:
    canvas = Canvas(file := io.BytesIO(), pagesize=(420, 297), invariant=True)
    canvas.setFont("Helvetica-Bold", 18)
    canvas.drawString(40, 245, "Invoice 2041")
    canvas.setFont("Helvetica", 10)
    canvas.drawString(40, 220, "Office supplies, delivered on 3 March 2026.")
    columns, top = (40, 160, 235, 305, 380), 200
    canvas.grid(columns, [top - 22 * line for line in range(len(ROWS) + 1)])
    for line, row in enumerate(ROWS):
        canvas.setFont("Helvetica" if line else "Helvetica-Bold", 10)
        for left, cell in zip(columns, row, strict=False):
            canvas.drawString(left + 6, top - 15 - 22 * line, cell)
    canvas.drawString(40, 85, "The total of 188.50 EUR is due within 30 days.")
    canvas.save()
    return file.getvalue()


if __name__ == "__main__":
    job = {"input": {"url": "data:application/pdf;base64," + base64.b64encode(invoice()).decode()}}
    (Path(__file__).parents[1] / "test_input.json").write_text(json.dumps(job, indent=2) + "\n")
