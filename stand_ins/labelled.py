"""Pages made from the public files in ../shared/structure, in place of a model's reading of them."""

import html
import json

from ocr_worker.model.page import Page
from ocr_worker.model.region import Region

_ROLES = {"text": "paragraph"}
_KINDS = {"table": "table", "formula": "formula", "figure": "image"}


def labelled_paper(path):
    """Its pages, and its labels by page number and region index."""
    paper = json.loads(path.read_text())
    (width, height), regions, labels = paper["page_size"], {}, {}
    for each in paper["regions"]:
        on_page = regions.setdefault(each["page"], [])
        labels[each["page"], len(on_page)] = each
        box = tuple(round(1000 * edge / side) for edge, side in zip(each["box"], (width, height) * 2, strict=True))
        kind = each["kind"]
        on_page.append(
            Region(_KINDS.get(kind, "text"), _ROLES.get(kind, kind), kind, box, status="ok", text=each["text"])
        )
    return [
        Page(number, width, height, regions=tuple(regions.get(number, ()))) for number in range(1, max(regions) + 1)
    ], labels


def ruled_tables(path):
    """Each page's ruled table as HTML, and the lines above it as a paragraph."""
    import pdfplumber

    pages = []
    with pdfplumber.open(path) as document:
        for page in document.pages:

            def region(kind, role, edges, text, size=(page.width, page.height) * 2):
                box = tuple(round(1000 * edge / side) for edge, side in zip(edges, size, strict=True))
                return Region(kind, role, role, box, status="ok", text=text)

            table = page.find_table()
            lines = page.crop((0, 0, page.width, table.bbox[1] - 1), strict=False).extract_text_lines()
            regions = [
                region("text", "paragraph", (line["x0"], line["top"], line["x1"], line["bottom"]), line["text"])
                for line in lines
            ]
            regions.append(region("table", "table", table.bbox, _table_html(table)))
            pages.append(Page(page.page_number, round(page.width), round(page.height), regions=tuple(regions)))
    return pages


def _table_html(table):
    lefts, tops = ({round(cell[axis]) for cell in table.cells} for axis in (0, 1))
    rows = []
    for row, texts in zip(table.rows, table.extract(), strict=True):
        cells = []
        for edges, text in zip(row.cells, texts, strict=True):
            if edges:
                across = sum(round(edges[0]) <= each < round(edges[2]) for each in lefts)
                down = sum(round(edges[1]) <= each < round(edges[3]) for each in tops)
                cells.append(f'<td colspan="{across}" rowspan="{down}">{html.escape(text or "")}</td>')
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return f"<table>{''.join(rows)}</table>"
