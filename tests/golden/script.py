"""The article that the scenarios read, and what the scripted engine answers."""

import json

from PIL import Image

from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_image

# Each region of the article: its label, and what the model answers for it.
ARTICLE = [
    ("header", "Annual report"),
    ("doc_title", "Harbour traffic"),
    ("paragraph_title", "## 1 Scope\nand aims"),
    ("text", "Goods worth $5 and $10 came under an inter-"),
    ("text", "national deal, where $ Q = x_1 $ holds.\n• one\n• two"),
    ("display_formula", "\\[ a^2 + b^2 \\]"),
    ("formula_number", "(2.1)"),
    ("table", "<table><tr><td>Port</td><td>1.250,00</td></tr></table>"),
    ("chart", "Tonnes 12"),
    ("figure_title", "Figure 1: Tonnes"),
    ("algorithm", "```python\nif a:\n    b = 1\n```"),
    ("footnote", "1.Without ballast"),
    ("number", "7"),
]
DOCTAGS = (
    "<doctag><page_header><loc_0><loc_0><loc_500><loc_10>Running</page_header>"
    "<title><loc_0><loc_10><loc_500><loc_30>Title</title>"
    "<section_header_level_2><loc_0><loc_30><loc_500><loc_50>1.5 Section</section_header_level_2>"
    "<unordered_list><list_item><loc_0><loc_50><loc_500><loc_99>an item</list_item></unordered_list>"
    "<otsl><loc_0><loc_99><loc_500><loc_300><ched>A & B<lcel><nl><fcel>1<fcel>2<nl>"
    "<caption><loc_0><loc_300><loc_500><loc_320>Table 1</caption></otsl>"
    "<picture><loc_0><loc_320><loc_500><loc_400><logo></picture>stray words"
    "<code><loc_0><loc_400><loc_500><loc_440><_Python_>a = 1</code>"
    "<checkbox_selected><loc_0><loc_440><loc_500><loc_460>Paid</checkbox_selected>"
    "<formula><loc_0><loc_460><loc_500><loc_500>x^2</formula></doctag>"
)
LINES = ["The first paragraph lets the model prove the font.", "The total of 1,250.00 is owed by the harbour."]
REFUSED, CUT_OFF, EMPTY, LONG, SILENT, MARKED_UP = range(900, 906)
MARKUP = (
    "# Dues\n\nA **bold** claim, `code`, 20*30*40 and <name>, for $5 or $10, where $ a_1 $ and \\(b\\) hold. "
    "It is so.\n1. First\n   - inner *stress*\n2. Second\n\n$$\nx = 1\n$$\n\n"
    "| Port | Dues |\n|---|---|\n| Riga | =1+1 |"
)


# The default of the first three releases. With it, a job gives what it gave then.
AS_BEFORE = {"headers_footers": "layout"}


def article():
    page = Image.new("L", (800, 1000), 255)
    for index, (left, top, _, _) in enumerate(article_boxes()):
        page.paste(coded_image(100 + index).crop((0, 100, 400, 150)), (left * 800 // 1000, top + 10))
    return page


def article_boxes():
    """One below the other, but for the formula's number, which is beside its formula."""
    return [
        (500, 75 * index - 75, 1000, 75 * index) if label == "formula_number" else (0, 75 * index, 500, 75 * index + 75)
        for index, (label, _) in enumerate(ARTICLE)
    ]


def answer(question):
    text = read_bars(question)
    code = int(text.split()[1]) if text != "text" else None
    if "response_format" in question.body:
        return json.dumps({"name": text, "total": 1250 if code == 2 else None, "rows": [f"row {code}"]})
    if question.body["messages"][0]["role"] == "system":
        return "(100,70)"
    if question.prompt == "Convert this page to docling.":
        return DOCTAGS
    if code is None:
        return LINES[0] if question.urls else f"You said {question.body['messages'][-1]['content']}"
    special = {
        REFUSED: Reply("too long", status=400),
        CUT_OFF: Reply("the start of", "length"),
        EMPTY: "",
        LONG: "long " * 3000,
        SILENT: Reply(delay=3600),
        MARKED_UP: MARKUP,
    }
    return ARTICLE[code - 100][1] if 100 <= code < 200 else special.get(code, text)
