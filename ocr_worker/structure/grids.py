"""A table region's text as a grid, with its header rows found."""

import html
import re
from collections.abc import Sequence

from ocr_worker.model.document import Part
from ocr_worker.model.table import Cell, Origin, Row, Table, spread
from ocr_worker.structure.mixed_text import pipe_rows, verbatim_stretches

_INLINE_TAGS = "br|sup|sub|b|i|u|s|em|strong|del|p|span|div|ul|ol|li"
_TABLE_TAGS = "table|thead|tbody|tfoot|tr|td|th|caption|colgroup|col"
_TAG_END = r"(?:\s+[\w-]+=[^<>]*)?\s*/?>"
# A renderer would hide "<customer name>", so a < that starts none of these is text.
NOT_A_TAG = re.compile(rf"<(?!/?(?:{_TABLE_TAGS}|{_INLINE_TAGS}){_TAG_END})", re.IGNORECASE)
_TOKEN = re.compile(
    rf"\s*(?:<(td|th|caption)(\s[^<>]*)?>((?:[^<]++|<(?!/?(?:{_TABLE_TAGS})\b))*+)</\1>"
    r"|<(/?(?:table|thead|tbody|tfoot|tr|colgroup|col))(?:\s[^<>]*)?/?>)",
    re.IGNORECASE,
)
_SPAN = re.compile(r"(col|row)span\s*=\s*[\"']?(\d{1,9})", re.IGNORECASE)
_NUMERIC = re.compile(r"[-+−–(<>~≈]?\s?[$€£¥]?\s?\d[\d\s.,:/'’-]*(?:[%$€£¥]|[A-Z]{3})?\)?\*?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_MOST_COLUMNS, _MOST_HEADER_ROWS = 500, 6


def read_table(part: Part) -> Table | None:
    """None for a table that is cut off, nested or otherwise not a plain grid."""
    text = part.region.text.strip()
    pipes = not text.startswith("<") and any(match["pipes"] == text for match in verbatim_stretches(text))
    parsed = _from_pipes(text) if pipes else _from_html(text)
    if parsed is None or not any(parsed[0]) or part.region.status != "ok":
        return None
    cells, marked, title = parsed
    left, top, right, bottom = part.region.box
    edges = [top + (bottom - top) * index // len(cells) for index in range(len(cells) + 1)]
    rows = [
        Row(tuple(row), (Origin(part.page, part.index, (left, edges[index], right, edges[index + 1])),))
        for index, row in enumerate(cells)
    ]
    grid = spread(rows)
    if (width := max(map(len, grid))) > _MOST_COLUMNS:
        return None
    count = _past_rowspans(rows, marked or _guess_header_rows(rows, grid, width))
    return Table(tuple(rows[:count]), tuple(rows[count:]), width, title, bool(marked))


def is_numeric(text: str) -> bool:
    """An amount, a count or a date."""
    return bool(_NUMERIC.fullmatch(text))


def cell_of(content: str, colspan: int = 1, rowspan: int = 1) -> Cell:
    """`content` is HTML."""
    text = content = " ".join(content.split())
    if "<" in content:
        text = content = NOT_A_TAG.sub("&lt;", content)
        # Without its mark, 10<sup>2</sup> would be 102.
        text = re.sub(r"<sup>", "^", re.sub(r"\s*<(?:br|/p|/div|/li)\b[^>]*>\s*", "\n", text, flags=re.IGNORECASE))
        text = re.sub(r"<[^>]*>", "", text).strip()
    return Cell(content, html.unescape(text) if "&" in text else text, colspan, rowspan)


def _from_pipes(text: str) -> tuple[list[list[Cell]], int, str]:
    header, _, *body = pipe_rows(text)
    rows = [header, *body] if any(header) else body
    return [[cell_of(each.replace("&", "&amp;")) for each in row] for row in rows], int(any(header)), ""


def _from_html(text: str) -> tuple[list[list[Cell]], int, str] | None:
    """The rows, how many of the first are marked as the header, and the caption."""
    rows: list[list[Cell]] = []
    marked, title, in_head, in_row, all_th, position, tags = 0, "", False, False, True, 0, []
    for token in _TOKEN.finditer(text):
        if token.start() != position:
            return None
        position, (name, attributes, content, tag) = token.end(), token.groups()
        if name == "td" and in_row and not attributes:
            # Nearly every cell is of this kind.
            rows[-1].append(cell_of(content))
            all_th = all_th and not content.strip()
        elif tag is None and name.lower() == "caption":
            title = f"{title} {cell_of(content).text}".strip()
        elif tag is None:
            spans = (
                {kind.lower(): max(1, int(count)) for kind, count in _SPAN.findall(attributes)} if attributes else {}
            )
            if not in_row or spans.get("col", 1) > _MOST_COLUMNS:
                return None
            rows[-1].append(cell_of(content, spans.get("col", 1), spans.get("row", 1)))
            all_th = all_th and (name.lower() == "th" or not content.strip())
        elif (tag := tag.lower()) == "tr":
            rows.append([])
            in_row = all_th = True
        elif tag == "/tr":
            marked += (
                in_row and marked == len(rows) - 1 and (in_head or (all_th and any(each.text for each in rows[-1])))
            )
            in_row = False
        else:
            in_head = tag == "thead"
            tags.append(tag)
    is_one_table = position == len(text) and tags[:1] == ["table"] and tags[-1] == "/table" and tags.count("table") == 1
    return (rows, marked, title) if is_one_table else None


def _guess_header_rows(rows: Sequence[Row], grid: Sequence[Sequence[str]], width: int) -> int:
    """Any titles across the table, then a row of labels, then the labels under each one that spans columns."""

    def is_labels(index: int) -> bool:
        texts = grid[index]
        are_words = all(not is_numeric(each) or _YEAR.fullmatch(each) for each in texts)
        # "Name:" and its value are a row of a form.
        return are_words and 2 * sum(map(bool, texts)) >= width and not any(each.endswith(":") for each in texts)

    count, last = 0, min(len(rows) - 1, _MOST_HEADER_ROWS)
    while count < last and width > 1 and [cell.colspan for cell in rows[count].cells] == [width]:
        count += 1
    has_numbers = any(is_numeric(each) for texts in grid[count + 1 : count + 20] for each in texts)
    # Two columns of words are as likely to be names with their values.
    if count == last or not is_labels(count) or (width < 3 and not has_numbers):
        return 0
    count += 1
    while count < last and any(cell.colspan > 1 for cell in rows[count - 1].cells) and is_labels(count):
        count += 1
    return count


def _past_rowspans(rows: Sequence[Row], count: int) -> int:
    """A header cannot end inside one of its own cells."""
    index = 0
    while index < min(count, len(rows)):
        count = max([count, *(index + cell.rowspan for cell in rows[index].cells)])
        index += 1
    return min(count, len(rows))
