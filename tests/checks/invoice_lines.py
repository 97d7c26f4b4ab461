"""Four printed lines with numbers, and a scripted reading of them."""

from PIL import Image, ImageDraw

from stand_ins.fonts import image_font
from stand_ins.pages import data_url

LINES = [
    "Invoice INV-20A7 of 11/03/2026",
    "Goods 1,234.50 less -17.25",
    "Refund (86.40) in 3 parts",
    "Total due 1,188.50 EUR",
]
TEXT = "\n".join(LINES)
SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}, "goods": {"type": "number"}}}


def printed(lines=LINES, font="LiberationSans-Regular.ttf", ink="black", paper="white"):
    page = Image.new("RGB", (1000, 600), paper)
    typeface = image_font(font, 30)
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((60, 60 + 56 * row), line, ink, typeface)
    return page


def read(rig, text, page=None, closer="", **fields):
    """`closer` is what the model answers for an enlarged line."""
    rig.engine.answer = lambda question: closer if question.image.height < 130 else text
    return rig.parse(data_url(page or printed()), **{"words": True} | fields)


def doubts(result, code="number_doubted"):
    return [(each.get("text"), each["second_reading"]) for each in result["warnings"] if each["code"] == code]
