"""Where each cell of a text's tables stands: in the text itself, in its grid, and among the text's words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ocr_worker.markup.stretches import verbatim_stretches
from ocr_worker.markup.words import printed_words

_HTML_ROW = re.compile(r"<tr\b[^<>]*>.*?</tr>", re.DOTALL)
_HTML_CELL = re.compile(r"<t[dh]\b(?P<attributes>[^<>]*)>(?P<content>.*?)</t[dh]>", re.DOTALL)
_PIPE_ROW = re.compile(r"^ *\|.*\| *$", re.MULTILINE)
_PIPE_CELL = re.compile(r"\|(?P<attributes>)(?P<content>(?:\\\||[^|])*)(?=\|)")
_MOST_SPANNED = 100
Span = tuple[int, int]


class WrittenCell(NamedTuple):
    rows: range
    columns: range
    # Their indexes among the text's printed words.
    words: range
    # In the text: with its markup, and without.
    span: Span
    content: Span


class WrittenTable(NamedTuple):
    is_html: bool
    span: Span
    row_spans: list[Span]
    cells: list[WrittenCell]


def written_tables(text: str) -> list[WrittenTable]:
    """None of them if the text's words cannot be counted off cell by cell."""
    tables, count, position = [], 0, 0
    for stretch in (each for each in verbatim_stretches(text) if each.kind in ("html", "pipes")):
        row_pattern, cell_pattern = (_HTML_ROW, _HTML_CELL) if stretch.kind == "html" else (_PIPE_ROW, _PIPE_CELL)
        rows = [each.span() for each in row_pattern.finditer(text, stretch.start, stretch.end)]
        count, position, cells = count + len(printed_words(text[position : stretch.start])), stretch.start, []
        for match, down, across in _on_the_grid([list(cell_pattern.finditer(text, *each)) for each in rows]):
            # Between two cells of HTML, a caption may stand.
            count += len(printed_words(text[position : match.start()])) if stretch.kind == "html" else 0
            own = match["content"] if stretch.kind == "html" else f"|{match['content']}|"
            words, position = range(count, count := count + len(printed_words(own))), match.end()
            cells.append(WrittenCell(down, across, words, match.span(), match.span("content")))
        position = position if stretch.kind == "html" else stretch.end
        tables += [WrittenTable(stretch.kind == "html", (stretch.start, stretch.end), rows, cells)] * bool(cells)
    return tables if tables and count + len(printed_words(text[position:])) == len(printed_words(text)) else []


def _on_the_grid(rows: list[list[re.Match[str]]]) -> Iterator[tuple[re.Match[str], range, range]]:
    # By column: the first row that no cell from above covers.
    free_from: dict[int, int] = {}
    for row, matches in enumerate(rows):
        column = 0
        for match in matches:
            while free_from.get(column, 0) > row:
                column += 1
            down, across = (_span(name, match["attributes"]) for name in ("rowspan", "colspan"))
            yield match, range(row, row + down), range(column, column + across)
            free_from |= dict.fromkeys(range(column, column := column + across), row + down)


def _span(name: str, attributes: str) -> int:
    found = re.search(rf"{name}\W*(\d{{1,9}})", attributes) if attributes else None
    return min(_MOST_SPANNED, max(1, int(found[1]))) if found else 1
