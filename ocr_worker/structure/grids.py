"""A table region's text as a grid, with its header rows found."""

import html
import re
from collections.abc import Sequence

from selectolax.lexbor import LexborHTMLParser, LexborNode

from ocr_worker.markup.marks import as_plain, has_marks
from ocr_worker.markup.stretches import pipe_rows, verbatim_stretches
from ocr_worker.model.document import Part
from ocr_worker.model.table import Cell, Origin, Row, Table, spread
from ocr_worker.structure.data_text import has_amount, has_tick, is_numeric

_INLINE_TAGS = "br|sup|sub|b|i|u|s|em|strong|del|ins|p|span|div|ul|ol|li"
_TABLE_TAGS = "table|thead|tbody|tfoot|tr|td|th|caption|colgroup|col"
# A renderer would hide "<customer name>", so a < that starts none of these is text.
NOT_A_TAG = re.compile(rf"<(?!/?(?:{_TABLE_TAGS}|{_INLINE_TAGS})(?:\s+[\w-]+=[^<>]*)?\s*/?>)", re.IGNORECASE)
# What stands before and after each element's text in a plain cell. Without it, 10<sup>2</sup> would be 102.
_IN_PLAIN_TEXT = {
    **dict.fromkeys(("br", "p", "div", "li"), ("\n", "\n")),
    **dict.fromkeys(("del", "s"), (" ~~", "~~ ")),
    "sup": ("^", ""),
}
_YEAR_OR_DATE = re.compile(r"(?:19|20)\d\d(?:[/–-]\d\d(?:\d\d)?)?|\d\d?[./]\d\d?[./]\d{4}|\d{4}-\d\d-\d\d")
_MOST_COLUMNS, _MOST_HEADER_ROWS = 500, 6
# Spans and short rows may make a grid this large, plus so many places for each of its cells.
_FREE_PLACES, _PLACES_PER_CELL = 2000, 20
# How many rows below a row show whether it is a header.
_ROWS_COMPARED = 20

# The rows, how many of the first are marked as the header, and the caption.
_Parsed = tuple[list[list[Cell]], int, str]


def read_table(part: Part) -> Table | None:
    """None for a table that is cut off, nested or otherwise not a plain grid."""
    text = part.region.marked_text.strip()
    pipes = not text.startswith("<") and [each[:2] for each in verbatim_stretches(text)] == [("pipes", text)]
    parsed = _from_pipes(text) if pipes else _from_html(text)
    if parsed is None or not any(parsed[0]) or part.region.status != "ok":
        return None
    cells, header_rows, title = parsed
    most_places = _FREE_PLACES + _PLACES_PER_CELL * sum(map(len, cells))
    if sum(cell.colspan * cell.rowspan for row in cells for cell in row) > most_places:
        return None
    left, top, right, bottom = part.region.box
    edges = [top + (bottom - top) * index // len(cells) for index in range(len(cells) + 1)]
    rows = [
        Row(tuple(row), (Origin(part.page, part.index, (left, edges[index], right, edges[index + 1])),))
        for index, row in enumerate(cells)
    ]
    grid = spread(rows)
    if (width := max(map(len, grid))) > _MOST_COLUMNS or width * len(rows) > most_places:
        return None
    count = _past_rowspans(rows, header_rows or _guess_header_rows(rows, grid, width))
    count = 0 if any(map(_is_data, grid[:count])) else count
    return Table(tuple(rows[:count]), tuple(rows[count:]), width, title)


def is_labels(texts: Sequence[str]) -> bool:
    """Whether the cells could name columns: words, and years or dates after the first."""
    return not any(
        is_numeric(text) and not (index and _YEAR_OR_DATE.fullmatch(text)) for index, text in enumerate(texts)
    )


def cell_of(content: str) -> Cell:
    """`content` is HTML."""
    parsed = _from_html(f"<table><tr><td>{content}</td></tr></table>") if "<" in content else None
    if parsed and [len(row) for row in parsed[0]] == [1]:
        return parsed[0][0][0]
    text = " ".join(html.unescape(content).split())
    return _with_plain_text(Cell(html.escape(text, quote=False), text))


def _with_plain_text(cell: Cell) -> Cell:
    return cell._replace(text=as_plain(cell.text), marked=cell.text) if has_marks(cell.text) else cell


def _is_data(texts: Sequence[str]) -> bool:
    return any(has_tick(text) or (is_numeric(text) and has_amount(text)) for text in texts)


def _from_pipes(text: str) -> _Parsed:
    header, _, *body = pipe_rows(text)
    rows = [header, *body] if any(header) else body
    return [[cell_of(each.replace("&", "&amp;")) for each in row] for row in rows], int(any(header)), ""


def _from_html(text: str) -> _Parsed | None:
    # The parser would drop a NUL.
    text = text.replace("\0", "\ufffd")
    if text[-8:].lower() != "</table>" or not (body := LexborHTMLParser(NOT_A_TAG.sub("&lt;", text)).body):
        return None
    # The parser moves text that stands in no cell out of the table.
    outside = [node for node in body.iter(include_text=True) if node.text().strip()]
    if len(tables := body.css("table")) != 1 or any(node != tables[0] for node in outside):
        return None
    nodes, rows, header_rows = body.css("tr"), list[list[Cell]](), 0
    for node in nodes:
        cells = [cell for cell in node.iter() if cell.tag in ("td", "th")]
        rows.append([_cell(cell, rows_left=len(nodes) - len(rows)) for cell in cells])
        if header_rows == len(rows) - 1:
            tags = {each.tag for each, cell in zip(cells, rows[-1], strict=True) if cell.text}
            header_rows += tags == {"th"} or (node.parent is not None and node.parent.tag == "thead")
    return rows, header_rows, as_plain(" ".join(" ".join(map(_plain_text, body.css("caption"))).split()))


def _cell(node: LexborNode, rows_left: int) -> Cell:
    content = " ".join((node.inner_html or "").replace("&nbsp;", " ").split())
    if "<" in content:
        text = "\n".join(filter(None, (" ".join(line.split()) for line in _plain_text(node).split("\n"))))
    else:
        text = html.unescape(content) if "&" in content else content
    if not (attributes := node.attributes):
        return _with_plain_text(Cell(content, text))
    colspan, rowspan = (re.match(r"\s*(\d{1,9})", attributes.get(name) or "") for name in ("colspan", "rowspan"))
    across, down = (max(1, int(each[1])) if each else 1 for each in (colspan, rowspan))
    return _with_plain_text(Cell(content, text, across, min(down, rows_left)))


def _plain_text(node: LexborNode) -> str:
    pieces: list[str] = []
    # A stack, because a model that loops can nest its tags deeper than Python can recurse.
    waiting: list[LexborNode | str] = [node]
    while waiting:
        if isinstance(each := waiting.pop(), str):
            pieces.append(each)
        elif each.is_text_node:
            pieces.append(each.text().replace("\n", " "))
        else:
            follows_a_digit = each.tag == "sub" and bool(pieces) and pieces[-1][-1:].isdigit()
            before, after = ("_", "") if follows_a_digit else _IN_PLAIN_TEXT.get(each.tag or "", ("", ""))
            waiting += [after, *reversed(list(each.iter(include_text=True))), before]
    return "".join(pieces)


def _guess_header_rows(rows: Sequence[Row], grid: Sequence[Sequence[str]], width: int) -> int:
    """Any titles across the table, then a row of labels, then the labels under each one that spans columns."""

    def names_columns(texts: Sequence[str]) -> bool:
        # "Name:" and its value are a row of a form.
        return is_labels(texts) and 2 * sum(map(bool, texts)) >= width and not any(each.endswith(":") for each in texts)

    # One row alone may be a header at the foot of its page.
    count, last = 0, min(max(1, len(rows) - 1), _MOST_HEADER_ROWS)
    while count < last and width > 1 and [cell.colspan for cell in rows[count].cells] == [width]:
        count += 1
    if count == last or not names_columns(grid[count]):
        return 0
    # Two columns are as likely to be names with their values, unless one of them holds nothing but numbers.
    columns = zip(*grid[count + 1 : count + _ROWS_COMPARED], strict=False)
    if width < 3 and not any(any(each) and all(map(is_numeric, filter(None, each))) for each in columns):
        return 0
    count += 1
    while count < last and any(cell.colspan > 1 for cell in rows[count - 1].cells) and names_columns(grid[count]):
        count += 1
    return count


def _past_rowspans(rows: Sequence[Row], count: int) -> int:
    """A header cannot end inside one of its own cells."""
    index = 0
    while index < count:
        count = max([count, *(index + cell.rowspan for cell in rows[index].cells)])
        index += 1
    return count
