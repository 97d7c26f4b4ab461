"""Generated pages and files."""

import base64
import io
import random
import re

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, RectangleObject
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

WORDS = (  # noqa: SIM905
    "river stone market letter window garden silver paper morning bridge number station yellow company "
    "winter answer people simple travel kitchen harbour forest measure picture village summer engine account"
).split()
_BITS = 12


def sentence(seed, words=9):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def text_image(
    lines=("The quick brown fox jumps",) * 3, size=(800, 600), ink="black", paper="white", mode="RGB", px=28
):
    image = Image.new(mode, size, paper)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(px)
    for index, line in enumerate(lines):
        draw.text((40, 40 + index * 2 * px), line, fill=ink, font=font)
    return image


def file_bytes(image, image_format="PNG", **options):
    image.save(file := io.BytesIO(), image_format, **options)
    return file.getvalue()


def data_url(content, image_format="PNG", **options):
    data = content if isinstance(content, bytes) else file_bytes(content, image_format, **options)
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def from_data_url(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def _bars(code):
    """Left edge and width of each bar. The first is always narrow."""
    return [(40 + 24 * index, 14 if bit == "1" else 5) for index, bit in enumerate(f"{code:0{_BITS + 1}b}")]


def coded_image(code, size=(400, 300)):
    """A page whose bars spell a number, so that a scripted engine can tell which pixels it was sent."""
    image = Image.new("L", size, 255)
    for left, width in _bars(code):
        ImageDraw.Draw(image).rectangle((left, 100, left + width - 1, 160), fill=0)
    return image


def read_code(image):
    dark = np.concatenate(([False], (np.asarray(image.convert("L")) < 100).any(axis=0), [False]))
    widths = np.diff(np.flatnonzero(np.diff(dark)))[::2]
    if len(widths) != _BITS + 1:
        return None
    return int("".join("1" if width > 1.8 * widths[0] else "0" for width in widths), 2)


def pdf(*painters, size=(612, 792), **options):
    """One page for each function, which is given the canvas."""
    canvas = Canvas(file := io.BytesIO(), pagesize=size, invariant=True, **options)
    for paint in painters:
        paint(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def coded_pdf(codes, ballast=0, **options):
    """`ballast` adds about that many bytes to each page, where nobody sees them."""

    def painter(code):
        def paint(canvas):
            for left, width in _bars(code):
                canvas.rect(left, 100, width, 40, stroke=0, fill=1)
            if ballast:
                noise = Image.frombytes("L", (1000, ballast // 1000), random.Random(code).randbytes(ballast))
                canvas.drawImage(ImageReader(noise), -50, -50, 10, 10)

        return paint

    return pdf(*map(painter, codes), size=(576, 200), **options)


def paragraph(canvas, lines, top, font="Times-Roman", size=11, left=72):
    """Draws on a letter page, and returns the box around it from 0 to 1000."""
    canvas.setFont(font, size)
    for index, line in enumerate(lines):
        canvas.drawString(left, 792 - top - size - index * size * 1.3, line)
    width = max(canvas.stringWidth(line, font, size) for line in lines)
    edges = ((left - 3) / 612, (top - 1) / 792, (left + width + 3) / 612, (top + len(lines) * size * 1.3 + 3) / 792)
    return [round(1000 * edge) for edge in edges]


def damage_page(content, number):
    """Point one entry of a generated PDF's page tree at an object that is not there."""
    kids = re.search(rb"/Kids \[(.*?)\]", content, re.DOTALL)
    entry = list(re.finditer(rb"(\d+) 0 R", kids[1]))[number - 1]
    start = kids.start(1) + entry.start(1)
    return content[:start] + b"0" * len(entry[1]) + content[start + len(entry[1]) :]


def raw_pdf(content, resources="", *objects, page="", catalog="", size=(420, 200), contents="4 0 R"):
    """One page, written by hand. The further objects are numbered from 5."""
    bodies = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size[0]} {size[1]}] /Contents {contents}"
        f" /Resources << {resources} >> {page} >>",
        pdf_stream(content),
        *objects,
    ]
    data, offsets = b"%PDF-1.7\n", []
    for number, body in enumerate(bodies, 1):
        offsets.append(len(data))
        data += f"{number} 0 obj\n{body}\nendobj\n".encode("latin-1")
    table = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    count = len(bodies) + 1
    ending = f"trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{len(data)}\n%%EOF\n"
    return data + f"xref\n0 {count}\n0000000000 65535 f \n{table}{ending}".encode()


def inside_a_form(content):
    """Its first page looks the same, but is drawn by a form object with other coordinates, as in a merged PDF."""
    writer = PdfWriter(clone_from=io.BytesIO(content))
    page = writer.pages[0]
    form, outer = DecodedStreamObject(), DecodedStreamObject()
    form.set_data(b"3 0 0 3 6000 0 cm " + page.get_contents().get_data())
    form[NameObject("/Subtype")], form[NameObject("/Resources")] = NameObject("/Form"), page["/Resources"]
    form[NameObject("/BBox")] = RectangleObject((0, 0, 20000, 20000))
    outer.set_data(b"0.33333333 0 0 0.33333333 -2000 0 cm /Page Do")
    forms = DictionaryObject({NameObject("/Page"): writer._add_object(form)})
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/XObject"): forms})
    page[NameObject("/Contents")] = writer._add_object(outer)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def pdf_stream(content, keys=""):
    return f"<< /Length {len(content)} {keys} >>\nstream\n{content}\nendstream"


def pdf_without_its_font(text, font, before="", around=("", "")):
    """One line in a font that the file only names: one of Adobe's CJK fonts, or any other.

    `before` is a line above it, in Helvetica. `around` is drawing code for before and after it.
    """
    if font in ("HeiseiMin-W3", "STSong-Light", "HYSMyeongJo-Medium"):
        pdfmetrics.registerFont(UnicodeCIDFont(font))
        return pdf(
            lambda canvas: (paragraph(canvas, [before], 100, "Helvetica"), paragraph(canvas, [text], 140, font, 16))
        )
    letters = sorted(set(text))
    names = " ".join(f"/uni{ord(letter):04X}" for letter in letters)
    codes = bytes(65 + letters.index(letter) for letter in text).hex()
    return raw_pdf(
        f"BT /H 14 Tf 30 160 Td ({before}) Tj {around[0]} /F 14 Tf 0 -40 Td <{codes}> Tj ET {around[1]}",
        "/Font << /F 5 0 R /H << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>",
        f"<< /Type /Font /Subtype /TrueType /BaseFont /{font} /FirstChar 65 /LastChar {64 + len(letters)}"
        f" /Widths [{'700 ' * len(letters)}] /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [65 {names}] >>"
        f" /FontDescriptor << /FontName /{font} /Flags 32 /StemV 80 /Ascent 900 /Descent -200 >> >>",
    )
