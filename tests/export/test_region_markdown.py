import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.texts import LABELS, TEXTS, markdown


@pytest.mark.parametrize(
    "text",
    [
        "3.14 is pi",
        "25.12.2026",
        "1.250,00 EUR",
        "U.S. law",
        "7.4.1 采用",
        "2.E5 units",
        "(1)2",
        "(s)he",
        "·5 per cent",
        "Costs $5 and $10 today",
        "Costs $ 5 and $ 10 today",
        "5 $ or 10 $ each",
        "Pay 5$ for item_a and 6$ for the rest",
        "Part $ no_7 $12",
        "-5 degrees",
        "\\theta = 1",
        "Name: ________",
        "```python\nif a:\n    b = '$ x $'\n\n* c\n```",
        "| a | b |\n|---|---|\n| 1 | 2 |",
        "Use `$ a $` and `b`• c",
        "snake_case_name, 2 * 3 * 4, x < y > z, R&D, [1] (a), C:\\dir, a*",
        "Name:____ Date:____",
        "Let $a_1 * b_1 * c$ and \\(x_1\\) hold",
        "Chapter one" + " ." * 1230 + " 7",
        "<table>" + "<tr><td></td></tr>\n" * 60 + "<tr><td>Total</td></tr></table>\n\nA note.",
    ],
)
def test_text_that_needs_no_markup_is_unchanged(text):
    assert markdown(text) == text


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ([("doc_title", "#1 Best")], "# #1 Best"),
        ([("paragraph_title", "### Scope\nand aims")], "## Scope and aims"),
        (["• one", "A paragraph.", "·two"], "- one\n\nA paragraph.\n\n- two"),
        (["1.Scope\n(a)范围"], "1. Scope\n\n(a) 范围"),
        (["Put $ Q = x_1 $ and $ d $ ."], "Put $Q = x_1$ and $d$ ."),
        ([("display_formula", "\\theta = 1")], "$$\n\\theta = 1\n$$"),
        ([("display_formula", "\\[ a \\]"), ("formula_number", "(2.1)")], "$$\na \\tag{2.1}\n$$"),
        ([("formula_number", "（3）"), ("display_formula", "$$a$$")], "$$\n\\tag{3} a\n$$"),
        ([("display_formula", "$$a$$ or $$b$$"), ("formula_number", "(4)")], "$$a$$ or $$b$$\n\n(4)"),
        (["Text", ("formula_number", "(5)")], "Text\n\n(5)"),
        (["a well-", "known fact"], "a well-known fact"),
        (["pre-", "and post-war"], "pre- and post-war"),
        (["an inter-", "national deal"], "an international deal"),
        (["Vertrag: der Ver-", "trag gilt"], "Vertrag: der Vertrag gilt"),
        (["pages 10-", "a dozen"], "pages 10-\n\na dozen"),
        (["```c\nint a;", "After."], "```c\nint a;\n```\n\nAfter."),
        ([("table", "<table><tr><td>cut</t"), "After."], "<table><tr><td>cut&lt;/t</table>\n\nAfter."),
        (["See ![chart](page=0) here"], "See !\\[chart](page=0) here"),
    ],
)
def test_markup_is_tidied(regions, expected):
    assert markdown(*regions) == expected


@given(st.lists(st.tuples(LABELS, TEXTS), max_size=5))
def test_every_letter_and_digit_is_kept_in_order_and_no_number_is_split(regions):
    # The only markup that we add and that has letters.
    result = markdown(*regions).replace("\\tag{", "{").replace("</table>", "").replace("&lt;", "<")
    written = "\n".join(text for _, text in regions)
    assert list(filter(str.isalnum, result)) == list(filter(str.isalnum, written))
    number = r"\d+(?:[.,]\d+)*"
    assert re.findall(number, result) == re.findall(number, written)
