"""Pages whose true text is known, as scans and as PDFs: public tables and invoices, receipts and statements."""

import csv
import html
import io
import json
import subprocess
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np
import pdfplumber
import pypdfium2 as pdfium
from PIL import Image

from ocr_worker.model.boxes import box_around, holds_middle
from stand_ins.marks import specks
from stand_ins.printed import PrintedRegion, article, paragraphs, scanned
from stand_ins.receipts import receipt_halves, unlabelled_writing
from stand_ins.statements import statement


@dataclass
class TrueRegion:
    box: tuple
    # Its lines of text. For a table, its rows of cells, each with its text and its spans.
    rows: list
    kind: str = "text"

    @property
    def text(self):
        if self.kind != "table":
            return "\n".join(self.rows)
        cell = '<td colspan="{1}" rowspan="{2}">{0}</td>'.format
        rows = ("".join(cell(html.escape(text), *spans) for text, *spans in row) for row in self.rows)
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


@dataclass
class TruePage:
    name: str
    content: bytes
    regions: list
    # Each word with its box, where they are known.
    words: list
    # Handwriting and stamps, which the true text leaves out.
    unlabelled: tuple = ()


def born_digital(shared, half):
    """Half 0 was tuned on, and half 1 was kept apart. Up to three pages with tables from each file, and invoices."""
    for path in sorted((shared / "tables").glob("*.pdf"))[half::2]:
        tables = _labelled_tables(path.with_name(f"{path.stem}-str.xml"))
        yield from (_pdf_page(path, index, tables[index]) for index in sorted(tables)[:3])
    for path in sorted((shared / "invoices/electronic").glob("*.pdf"))[half::2]:
        yield _pdf_page(path, 0, [])


def reports(shared):
    """Pages full of numbers, on which no rule was tuned."""
    for name, count in (("schools", 2), ("mednine", 4), ("report", 3)):
        yield from (_pdf_page(shared / f"structure/{name}.pdf", index, []) for index in range(count))


def prose_files(shared, half):
    """Reports and papers, as each file with its pages. A table whose cells are not labelled counts as prose."""
    papers = ("documents/multicolumn", "documents/olmo2-pg4", "olmocr-sample/pdfs/multi_column_miss")
    others = [
        *(shared / f"{each}.pdf" for each in papers),
        *sorted(shared.glob("olmocr-sample/pdfs/headers*/*.pdf"))[:2],
    ]
    for path in [*sorted((shared / "tables").glob("*.pdf")), *others][half::2]:
        labels = path.with_name(f"{path.stem}-str.xml")
        tables = _labelled_tables(labels) if labels.exists() else {}
        yield path, [_pdf_page(path, index, tables.get(index, [])) for index in range(len(pdfium.PdfDocument(path)))]


def as_scan(page, dpi=200):
    """Skewed, blurred, with grain, and saved as a JPEG."""
    pixels = np.array(pdfium.PdfDocument(page.content)[0].render(dpi / 72).to_pil().convert("L"))
    regions = [PrintedRegion(each.box, []) for each in page.regions] + [PrintedRegion((0, 0, 1, 1), page.words)]
    pixels, (*moved, words) = scanned(pixels, regions, (0.8, -1.2, 0.3)[len(page.words) % 3])
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=60)
    regions = [TrueRegion(new.box, old.rows, old.kind) for old, new in zip(page.regions, moved, strict=True)]
    return TruePage(page.name, file.getvalue(), regions, words.words)


def receipts(shared, half):
    truth = json.loads((shared / "receipts/truth.json").read_text())
    for name in receipt_halves(shared / "receipts")[half]:
        regions = [
            TrueRegion(tuple(each["bbox_2d"]), [" ".join(phrase["text"] for phrase in line) for line in each["lines"]])
            for each in truth[name]["regions"]
        ]
        yield TruePage(name, (shared / f"receipts/{name}.jpg").read_bytes(), regions, [], unlabelled_writing(name))


def statements(half):
    for seed in range(half, 20, 2):
        content, printed = statement(seed)
        regions = [
            TrueRegion(each.box, [[(cell, 1, 1) for cell in row] for row in each.rows], "table")
            if each.rows
            else TrueRegion(each.box, [each.text])
            for each in printed
        ]
        yield TruePage(f"statement {seed}", content, regions, [])


def dense_pdf(folder):
    """Two columns of 8-point print, and a table."""
    (path := folder / "dense.pdf").write_bytes(article(0, size=8))
    return _pdf_page(path, 0, [])


def speckled(page, seed):
    specks(image := Image.open(io.BytesIO(page.content)), seed)
    image.save(file := io.BytesIO(), "PNG")
    return replace(page, content=file.getvalue())


def tesseracts_words(page):
    """Its lines, each a list of words with their boxes."""
    command = ["tesseract", "stdin", "stdout", "--psm", "6", "tsv"]
    table = subprocess.run(command, input=page.content, capture_output=True, check=True, env={"OMP_THREAD_LIMIT": "1"})
    size, lines = Image.open(io.BytesIO(page.content)).size * 2, {}
    for row in csv.DictReader(table.stdout.decode().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE):
        left, top, width, height = (int(row[each]) for each in ("left", "top", "width", "height"))
        box = box_around([1000 * np.array((left, top, left + width, top + height)) / size])
        if text := (row["text"] or "").strip():
            lines.setdefault((row["block_num"], row["par_num"], row["line_num"]), []).append((text, box))
    return list(lines.values())


def _labelled_tables(path):
    """By the page's index: each table's edges in points from the bottom left, and its cells by row and column."""
    tables = {}
    for region in ElementTree.parse(path).iter("region"):
        cells, edges = {}, []
        for cell in region.iter("cell"):
            row, column = int(cell.get("start-row")), int(cell.get("start-col"))
            spans = int(cell.get("end-col", column)) - column + 1, int(cell.get("end-row", row)) - row + 1
            edges.append([float(cell.find("bounding-box").get(each)) for each in ("x1", "y1", "x2", "y2")])
            cells[row, column] = (edges[-1], *spans)
        tables.setdefault(int(region.get("page")) - 1, []).append(cells)
    return tables


def _pdf_page(path, index, tables):
    (alone := pdfium.PdfDocument.new()).import_pages(pdfium.PdfDocument(path), [index])
    alone.save(file := io.BytesIO())
    with pdfplumber.open(path) as document:
        page = document.pages[index].dedupe_chars(tolerance=0.5, extra_attrs=())
        words, pictures = page.extract_words(x_tolerance_ratio=0.13, use_text_flow=True), page.images
        curves = page.curves

    def box_of(*things, margin=0):
        edges = [[each[side] for side in ("x0", "top", "x1", "bottom")] for each in things]
        spread = np.array([*np.min(edges, axis=0)[:2] - margin, *np.max(edges, axis=0)[2:] + margin])
        return box_around([1000 * spread / ((page.width, page.height) * 2)])

    # The pictures beside the tables are charts, and those on the invoices are logos.
    regions, left = (
        [TrueRegion(box_of(each), [], "chart" if tables else "image") for each in pictures if each["width"] > 20],
        list(words),
    )
    # A chart that is drawn with curves, its labels too.
    regions += [TrueRegion(box_of(*curves), [], "chart")] if len(curves) > 20 else []
    for cells in tables:
        rows, covered, inside = [], set(), []
        for row in range(min(each[0] for each in cells), max(each[0] for each in cells) + 1):
            rows.append([])
            for column in range(min(each[1] for each in cells), max(each[1] for each in cells) + 1):
                if (row, column) in covered:
                    continue
                (x1, y1, x2, y2), across, down = cells.get((row, column), ((0, 0, 0, 0), 1, 1))
                edges = (x1 - 1, page.height - y2 - 1, x2 + 1, page.height - y1 + 1)
                own = [
                    each for each in left if holds_middle(edges, [each[side] for side in ("x0", "top", "x1", "bottom")])
                ]
                covered |= {(row + below, column + beside) for below in range(down) for beside in range(across)}
                rows[-1].append((" ".join(each["text"] for each in own), across, down))
                inside, left = inside + own, [each for each in left if each not in own]
        regions.append(TrueRegion(box_of(*inside, margin=3), rows, "table"))
    for lines in paragraphs(left):
        texts = [" ".join(each["text"] for each in line) for line in lines]
        regions.append(TrueRegion(box_of(*(each for line in lines for each in line), margin=2), texts))
    return TruePage(
        f"{path.stem} {index + 1}", file.getvalue(), regions, [(each["text"], box_of(each)) for each in words]
    )
