"""Pages whose regions and words are known exactly, because a PDF has them as text."""

import html
import io
import random
import re
from dataclasses import dataclass

import cv2
import numpy as np
import pdfplumber
import pypdfium2 as pdfium
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Frame, Paragraph, Table

from ocr_worker.model.boxes import box_around
from stand_ins.pages import WORDS, pdf

_SHORT_WORDS = "a of to in is it on by we the and for was not are with that from".split()  # noqa: SIM905
_LONG_WORDS = "information particularly responsibility manufacturing understanding".split()  # noqa: SIM905
_EDGES = ("x0", "top", "x1", "bottom")


@dataclass
class PrintedRegion:
    box: tuple
    # Each word's text and box. A word that is broken over two lines has the box of its first part.
    words: list
    # For a table: each row's cells.
    rows: list | None = None

    @property
    def text(self):
        return table_html(self.rows) if self.rows else " ".join(text for text, _ in self.words)


def table_html(rows):
    cells = ("".join(f"<td>{html.escape(cell or '')}</td>" for cell in row) for row in rows)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"


def printed_pages(content, most_pages=4):
    """For each page: its grey pixels at 200 dpi, and its paragraphs and ruled tables."""
    drawn = pdfium.PdfDocument(content)
    with pdfplumber.open(io.BytesIO(content)) as document:
        for index, page in enumerate(document.pages[:most_pages]):
            yield (
                np.array(drawn[index].render(200 / 72).to_pil().convert("L")),
                _regions(page.dedupe_chars(tolerance=2, extra_attrs=())),
            )


def _regions(page):
    def on_page(left, top, right, bottom, margin=0):
        edges = (left - margin, top - margin, right + margin, bottom + margin)
        return tuple(1000 * edge / side for edge, side in zip(edges, (page.width, page.height) * 2, strict=True))

    def region(words, rows=None, edges=None):
        boxes = [on_page(each["x0"], each["top"], each["x1"], each["bottom"]) for each in words]
        around = [on_page(each["x0"], each["top"], each["x1"], each["bottom"], 1.5) for each in words]
        joined = []
        for word, box in zip(words, boxes, strict=True):
            if joined and joined[-1][0].endswith("-") and box[0] < joined[-1][1][0] and word["text"][0].islower():
                joined[-1] = (joined[-1][0][:-1] + word["text"], joined[-1][1])
            else:
                joined.append((word["text"], box))
        return PrintedRegion(box_around([on_page(*edges, 2)] if edges else around), joined, rows)

    words = [
        each
        for each in page.extract_words(x_tolerance_ratio=0.13, use_text_flow=True, keep_blank_chars=False)
        if each["upright"]
    ]
    regions = []
    for table in page.find_tables():
        if len(table.rows) > 2 and len(table.cells) > 1.9 * len(table.rows):
            cells = [cell for row in table.rows for cell in row.cells if cell]
            inside = [word for cell in cells for word in words if _is_inside(word, cell)]
            rows = [
                [" ".join(word["text"] for word in words if _is_inside(word, cell)) for cell in row.cells if cell]
                for row in table.rows
            ]
            # A frame around prose is no table.
            is_table = sum(map(any, rows)) > 2 and all(len(cell) < 300 for row in rows for cell in row)
            if (
                is_table
                and _is_true_text(inside, words)
                and len(inside) == sum(_is_inside(word, table.bbox) for word in words)
            ):
                words = [word for word in words if not _is_inside(word, table.bbox)]
                regions.append(region(inside, rows, table.bbox))
    joined = ([word for line in lines for word in line] for lines in paragraphs(words))
    return regions + [region(each) for each in joined if _is_true_text(each, words)]


def _is_true_text(paragraph, all_words):
    """Its characters are known and stored in reading order, and its box holds no other words."""
    edges = [pick(word[key] for word in paragraph) for pick, key in zip((min, min, max, max), _EDGES, strict=True)]
    is_alone = sum(_is_inside(word, edges) for word in all_words) == len(paragraph)
    text = "".join(word["text"] for word in paragraph)
    return is_alone and any(map(str.isalnum, text)) and not re.search(r"\(cid:|[\u0590-\u06ff\ufb1d-\ufeff]", text)


def _is_inside(word, edges):
    x, y = (word["x0"] + word["x1"]) / 2, (word["top"] + word["bottom"]) / 2
    return edges[0] <= x < edges[2] and edges[1] <= y < edges[3]


def paragraphs(words):
    """Each is a list of lines of pdfplumber's words."""
    lines = []
    for word in words:
        last, size = lines[-1][-1] if lines else None, word["height"]
        if last and abs(word["bottom"] - last["bottom"]) < 0.6 * size and -1 < word["x0"] - last["x1"] < 2 * size:
            lines[-1].append(word)
        else:
            lines.append([word])
    found = []
    for before, line in zip([None, *lines], lines, strict=False):
        size = line[0]["height"]
        goes_on = (
            before
            and 0.8 * size < line[0]["bottom"] - before[0]["bottom"] < 1.6 * size
            and abs(size - before[0]["height"]) < 0.1 * size
            and -4 * size < line[0]["x0"] - before[0]["x0"] < 0.6 * size
        )
        if goes_on:
            found[-1].append(line)
        else:
            found.append([line])
    return found


def scanned(pixels, regions, degrees=1.5, seed=0):
    """The page turned, blurred and with grain, on grey paper; and its regions where they then are."""
    height, width = pixels.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    turned = cv2.GaussianBlur(cv2.warpAffine(pixels, turn, (width, height), borderValue=255), (0, 0), 0.9)
    grain = np.random.default_rng(seed).normal(0, 7, pixels.shape)

    def moved(box):
        corners = np.array([(x * width / 1000, y * height / 1000, 1) for x in box[::2] for y in box[1::2]])
        points = corners @ turn.T * 1000 / (width, height)
        return (*points.min(axis=0).tolist(), *points.max(axis=0).tolist())

    return (30 + 0.78 * turned + grain).clip(0, 255).astype(np.uint8), [
        PrintedRegion(box_around([moved(each.box)]), [(text, moved(box)) for text, box in each.words], each.rows)
        for each in regions
    ]


def spoiled(region, fault, other_words, seed):
    """The region's text with 6 to 12 words "invented" or "dropped", or with a table's row dropped."""
    chance, words = random.Random(seed), [text for text, _ in region.words]
    if region.rows:
        index = chance.choice([index for index, row in enumerate(region.rows) if any(row)][1:])
        return table_html(region.rows[:index] + region.rows[index + 1 :])
    count = chance.randint(6, 12)
    if fault == "invented":
        start, source = chance.randint(0, len(words)), chance.randrange(len(other_words) - count)
        return " ".join([*words[:start], *other_words[source : source + count], *words[start:]])
    count = min(count, len(words) - 2)
    start = chance.randint(0, len(words) - count)
    return " ".join(words[:start] + words[start + count :])


def is_on(box, true_box):
    """Each box holds the other's middle."""
    return box is not None and all(
        outer[0] <= (inner[0] + inner[2]) / 2 <= outer[2] and outer[1] - 1 <= (inner[1] + inner[3]) / 2 <= outer[3] + 1
        for inner, outer in ((box, true_box), (true_box, box))
    )


def prose(seed, count):
    """Words of all lengths, with capitals, numbers and punctuation."""
    chance, words = random.Random(seed), []
    while len(words) < count:
        word = chance.choice([*chance.choices([WORDS, _SHORT_WORDS, _LONG_WORDS], (4, 5, 1))[0]])
        word = f"{chance.randint(1, 3000)}" if chance.random() < 0.03 else word
        word = word.capitalize() if not words or words[-1].endswith(".") else word
        words.append(word + chance.choices(["", ",", "."], (85, 8, 7))[0])
    return words


def article(seed, font="Times-Roman", size=10, *, justified=True, leading=1.2, table=True):
    """A PDF page with a title, two columns of paragraphs and a ruled table."""
    chance = random.Random(seed)
    style = ParagraphStyle("", fontName=font, fontSize=size, leading=size * leading, alignment=4 * justified)
    style.spaceAfter = size

    def paint(canvas):
        canvas.setFont(font, 18)
        canvas.drawString(54, 740, " ".join(prose(seed, 5)))
        if table:
            rows = [
                [
                    " ".join(prose(seed + row, chance.randint(1, 3))),
                    f"{chance.randint(1, 99)}",
                    f"{chance.random() * 9000:,.2f}",
                ]
                for row in range(7)
            ]
            grid = Table(rows, style=[("GRID", (0, 0), (-1, -1), 0.5, "black"), ("FONT", (0, 0), (-1, -1), font, size)])
            grid.wrapOn(canvas, 500, 200)
            grid.drawOn(canvas, 60, 50)
        for left in (48, 312):
            texts = [" ".join(prose(chance.random(), chance.randint(12, 90))) for _ in range(20)]
            Frame(left, 220 if table else 50, 252, 500 if table else 670).addFromList(
                [Paragraph(text, style) for text in texts], canvas
            )

    return pdf(paint)
