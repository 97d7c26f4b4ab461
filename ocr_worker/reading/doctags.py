"""granite-docling's answers to regions. Unlike docling-core's parser, this keeps cut-off and untagged text."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace

from ocr_worker.documents.values import WHOLE, Box, within
from ocr_worker.reading.recognition import Answer
from ocr_worker.reading.values import Label, Region

_ELEMENT = re.compile(r"<(\w+)>((?:<loc_\d{1,3}>){4})")
_CELL = re.compile(r"<(fcel|ecel|ched|rhed|srow|lcel|ucel|xcel)>")
_MARKUP = re.compile(
    r"</?(?:doctag|(?:un)?ordered_list|list_item|page_(?:break|header|footer)|text|title|paragraph|caption|footnote"
    r"|section_header_level_\d|formula|code|otsl|picture|chart|inline|form|key_value_region|checkbox_(?:un)?selected"
    r"|document_index|reference|(?:key|value|link)_\d+|loc_\d+|_\w[\w+#]*_|end_of_utterance|\|end_of_text\|)>"
)
_LABELS: dict[str, Label] = {"otsl": "table", "formula": "formula", "picture": "image", "chart": "image"}


def regions_of(answer: Answer) -> list[Region]:
    regions = []
    for name, box, start, end in _elements(answer.text):
        label, body = _LABELS.get(name, "text"), answer.text[start:end]
        text = _content(name, body)
        region = Region(label, "table" if name == "otsl" else name, within(box, answer.top, answer.bottom))
        if text:
            regions.append(
                replace(region, status="ok", text=text, source="model", likelihood=answer.likelihood(start, end))
            )
        elif name != "untagged":
            regions.append(replace(region, status="skipped" if label == "image" else "empty"))
    if not answer.whole:
        last = regions.pop() if regions else Region("text", "text", within(WHOLE, answer.top, answer.bottom))
        regions.append(replace(last, status="truncated", source="model"))
    return regions


def _elements(text: str) -> Iterator[tuple[str, Box, int, int]]:
    """Each element's name, box and span. It ends at its closing tag, or where the next one starts."""
    starts = list(_ELEMENT.finditer(text))
    yield "untagged", WHOLE, 0, starts[0].start() if starts else len(text)
    for match, end in zip(starts, [*(each.start() for each in starts[1:]), len(text)], strict=False):
        left, top, right, bottom = (min(1000, 2 * int(value)) for value in re.findall(r"\d+", match[2]))
        box = (min(left, right), min(top, bottom), max(left, right), max(top, bottom))
        closed = text.find(f"</{match[1]}>", match.end(), end)
        yield match[1], box, match.end(), end if closed < 0 else closed
        if closed >= 0:
            yield "untagged", box, closed, end


def _content(name: str, body: str) -> str:
    if _LABELS.get(name) == "image":
        # What kind of picture it is, as in <logo>.
        body = re.sub(r"^(?:<(?!fcel|ecel|ched)\w+>)+", "", body)
    body = _MARKUP.sub("", body).strip()
    return _html_table(body) if _CELL.search(body) else body


def _html_table(otsl: str) -> str:
    """In OTSL a merged cell is followed by lcel to its right, ucel below it, and xcel in between."""
    rows = []
    for line in otsl.split("<nl>"):
        before, *rest = _CELL.split(line)
        cells = [("fcel", before)] * bool(before.strip()) + list(zip(rest[::2], rest[1::2], strict=True))
        if cells:
            rows.append(
                [
                    (kind if not text.strip() or kind in ("ched", "rhed") else "fcel", text.strip())
                    for kind, text in cells
                ]
            )
    markup, covered = [], set()
    for y, row in enumerate(rows):
        markup.append("<tr>")
        for x, (kind, text) in enumerate(row):
            if (x, y) in covered and not text:
                continue
            across = down = 1
            while x + across < len(row) and row[x + across][0] == "lcel":
                across += 1
            while y + down < len(rows) and x < len(rows[y + down]) and rows[y + down][x][0] == "ucel":
                down += 1
            covered |= {(x + right, y + below) for right in range(across) for below in range(down)}
            spans = f' colspan="{across}"' * (across > 1) + f' rowspan="{down}"' * (down > 1)
            tag = "th" if kind in ("ched", "rhed") else "td"
            markup.append(f"<{tag}{spans}>{html.escape(text, quote=False)}</{tag}>")
        markup.append("</tr>")
    return f"<table>{''.join(markup)}</table>"
