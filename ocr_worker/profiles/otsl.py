"""Tables in OTSL, such as `<fcel>Item<fcel>Price<lcel><nl>`, as HTML.

A tag starts a cell, and <nl> ends a row. A merged cell has lcel to its right, ucel below it, and xcel in between.
"""

import html
import re

_CELL = re.compile(r"<(fcel|ecel|ched|rhed|srow|lcel|ucel|xcel)>")
_HEADERS = ("ched", "rhed")
_WRAPPER = re.compile(r"</?otsl>")
_CUT_TAG = re.compile(r"<(?:nl?|[felux](?:c(?:el?)?)?)?$")


def has_cells(text: str) -> bool:
    return bool(_CELL.search(text))


def without_wrapping(text: str, *, is_cut_off: bool) -> str:
    return _WRAPPER.sub("", _CUT_TAG.sub("", text) if is_cut_off else text).strip()


def html_table(otsl: str) -> str:
    rows = _even(list(filter(None, map(_cells, otsl.split("<nl>")))))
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
            tag = "th" if kind in _HEADERS else "td"
            markup.append(f"<{tag}{spans}>{cell_html(text)}</{tag}>")
        markup.append("</tr>")
    return f"<table>{''.join(markup)}</table>"


def cell_html(text: str) -> str:
    return re.sub(r"\n\s*", "<br>", html.escape(text.strip(), quote=False))


def _cells(line: str) -> list[tuple[str, str]]:
    """Each one's tag and text. A cell with text is a filled one, whatever its tag."""
    before, *rest = _CELL.split(line)
    cells = [("fcel", before)] * bool(before.strip()) + list(zip(rest[::2], rest[1::2], strict=True))
    return [(kind if not text.strip() or kind in _HEADERS else "fcel", text.strip()) for kind, text in cells]


def _even(rows: list[list[tuple[str, str]]]) -> list[list[tuple[str, str]]]:
    """At the middle one of the rows' widths, or wider if a cell with text would be cut."""
    filled = max((index + 1 for row in rows for index, (_, text) in enumerate(row) if text), default=0)
    width = max(filled, sorted(map(len, rows))[len(rows) // 2]) if rows else 0
    # One looping row must not make all the others as long.
    if width * len(rows) > 4 * sum(map(len, rows)):
        return rows
    return [row[:width] + [("ecel", "")] * (width - len(row)) for row in rows]
