"""Pages made from roles, texts and boxes, and joined into one document."""

import itertools
import re
from collections import Counter

from hypothesis import strategies as st

from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import ParseFields
from ocr_worker.output.writer import parse_result

KINDS = {"table": "table", "formula": "formula", "figure": "image"}
LEFT, RIGHT, TOP, FOOT = (100, 600, 480, 860), (520, 140, 900, 300), (100, 20, 900, 50), (100, 950, 900, 970)
OPEN = "The returns of every harbour master are checked against the logs of the pilots and of"
HEAD, FIRST, SECOND = "Port|Ships|Dues", ["Oslo|3|1.50", "Riga|4|2.50"], ["Cork|5|3.50", "Kiel|6|4.50"]
ABOVE, TALL = (100, 135, 500, 150), (100, 160, 900, 860)


def page(number, *regions):
    """Each region is its text, or its role and its text, or those and its box."""
    made = []
    for index, each in enumerate(regions):
        role, text, *box = ("paragraph", each) if isinstance(each, str) else each
        box = box[0] if box else (100, 140 + 40 * index, 900, 170 + 40 * index)
        made.append(Region(KINDS.get(role, "text"), role, role, box, status="ok", text=text, source="model"))
    return Page(number, 1700, 2200, regions=tuple(made))


def joined(*pages, **options):
    pages = [each if isinstance(each, Page) else page(number, *each) for number, each in enumerate(pages, 1)]
    return parse_result(
        Reading(tuple(pages), Summary(len(pages), "model")),
        ParseFields(**{"include_raw": False, "structure": True} | options),
    ).as_json()


@st.composite
def books(draw):
    """Pages in which every word is its own, so that each can be counted."""
    words = (f"w{number}x" for number in itertools.count())

    def text(most):
        return " ".join(itertools.islice(words, draw(st.integers(1, most))))

    def content(role):
        if role == "table":
            spans = st.sampled_from(["", "", "", "", ' colspan="2"', ' rowspan="2"'])
            grid = [
                [(draw(spans), draw(st.sampled_from(["", "7", text(2)]))) for _ in "ab"]
                for _ in range(draw(st.integers(1, 4)))
            ]
            rows = "".join(f"<tr>{''.join(f'<td{span}>{cell}</td>' for span, cell in row)}</tr>" for row in grid)
            return f"<table>{rows}{draw(st.sampled_from(['</table>'] * 5 + ['']))}"
        start = draw(st.sampled_from(["", "", "", "1.1 ", "• ", "2. ", "Table 1: ", "A"]))
        return (
            start
            + text(30 if role == "paragraph" else 3)
            + draw(st.sampled_from(["", "", ".", "-", ". Next $a + b$ one."]))
        )

    roles = st.sampled_from(
        ["paragraph"] * 4
        + ["table"] * 2
        + ["heading", "caption", "figure", "footnote", "list_item", "formula", "code", "header"]
    )
    places = st.sampled_from([LEFT, RIGHT, (100, 140, 900, 860), (100, 870, 480, 890)])
    return [
        [(role := draw(roles), content(role), draw(places)) for _ in range(draw(st.integers(0, 4)))]
        for _ in range(draw(st.integers(1, 4)))
    ]


def own_words(text):
    return Counter(re.findall(r"w\d+x", text))


def html(*rows):
    return "<table>" + "".join(f"<tr><td>{'</td><td>'.join(row.split('|'))}</td></tr>" for row in rows) + "</table>"


def table(*rows, box=TALL):
    return "table", html(*rows), box
