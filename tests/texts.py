"""Regions made from text alone, and what the worker makes of them."""

from hypothesis import strategies as st

from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.profiles.choice import role_of_any_label
from ocr_worker.tasks.extract.in_the_print import compare_values
from tests.books import joined

MARKUP = [
    "$",
    "$$",
    "\\[",
    "\\]",
    "\\(",
    "\\t",
    "#",
    "# ",
    "```",
    "`",
    "|",
    "•",
    "·",
    "* ",
    "-",
    "\n",
    " ",
    "(",
    ")",
    ".",
    ",",
    "![",
    "](",
    "<table>",
    "<img",
]
TEXTS = st.lists(
    st.sampled_from([*MARKUP, "1", "25", "3.14", "1,000", "a", "and", "Word", "inter", "national", "范"])
    | st.text(max_size=3),
    max_size=14,
).map("".join)
LABELS = st.sampled_from(
    [
        "text",
        "text",
        "doc_title",
        "paragraph_title",
        "display_formula",
        "formula_number",
        "table",
        "code",
        "list_item",
        "footnote",
    ]
)


def region(label, text):
    kind, outline = {"display_formula": "formula", "table": "table"}.get(label, "text"), ((0, 0), (9, 0), (9, 9))
    return Region(kind, role_of_any_label(label), label, (0, 0, 9, 9), outline, status="ok", text=text)


def markdown(*regions):
    """Each region is its text, or its native label and its text."""
    page = Page(
        1, regions=tuple(region(*each) if isinstance(each, tuple) else region("text", each) for each in regions)
    )
    return joined(page, structure=False)["markdown"]


def stands(value, text):
    return compare_values([value], [Page(1, regions=(region("text", text),))], {}, {}, ()).evidence["/0"] is not None
