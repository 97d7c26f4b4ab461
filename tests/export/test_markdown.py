"""What a reader of the rendered Markdown sees. The renderer is GitHub's own."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.model.page import Page
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import ParseFields
from ocr_worker.output.writer import parse_result
from stand_ins import boxes
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_image, coded_pdf, data_url, sentence, text_image
from tests.github_markdown import as_html, shown
from tests.rig import codes
from tests.texts import markdown, region

PRINTED = [
    "Write <customer name> on the card.",
    "Box size 20*30*40 cm",
    "10~20 kg or 30~40 kg",
    "> 65 years: half the dose",
    "# of units: 12",
    "3. Oktober 2026\n5. November 2026",
    "03. Mai",
    "~~~~~~~~\nThank you",
    "* 19% VAT",
    "* Prices include tax",
    "- 45.00\n+ 12.00",
    "__init__ and C:\\*.txt on \\\\server",
    "[1]: Smith, and [2](a)",
    "Mail <ada@example.com> &copy; 2026",
    "``Quoted'' and ``again''",
    "Signed\n________\n***",
    "1) first\n12.",
    "a | b\n-|- c",
]


@pytest.mark.parametrize("text", PRINTED)
def test_what_was_printed_is_shown(text):
    assert shown(markdown(text)) == " ".join(text.split())


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("A **bold** and *slanted* ~~word~~", "<strong>bold</strong> and <em>slanted</em> <del>word</del>"),
        ("**Total:** 2*3*4", "<strong>Total:</strong> 2*3*4"),
        ("m<sup>2</sup> <name>", "m<sup>2</sup> &lt;name&gt;"),
        ("Call `a*b*c`", "<code>a*b*c</code>"),
        ("1. One\n   - inner\n2. Two", "<ul>\n<li>inner</li>\n</ul>\n</li>\n<li>\n<p>Two"),
        ("* one\n* two", "<li>\n<p>two"),
        ("Text\n## Part", "<h2>Part</h2>"),
        ("| a |\n|---|\n| 2*3*4 | <kept> |", "<td>2*3*4</td>\n<td>&lt;kept&gt;</td>"),
        ("See <table><tr><td><name> *a*\n\n*b*", "<p>See</p>\n<table><tr><td>&lt;name> *a*\n*b*</table>"),
    ],
)
def test_the_markup_that_the_model_means_is_kept(text, html):
    assert html in as_html(markdown(text))


PIECES = [
    *"*_~`#>-+=|<&;[]()\\!:./ \n\n",
    "**",
    "~~",
    "```",
    "---",
    "    ",
    "1. ",
    "2. ",
    "7.",
    "10",
    "a",
    "Word",
    "范",
]
PIECES += ["<b", "<x>", "&amp;", "](", "• ", "- ", "* ", "a-"]
REGIONS = st.lists(
    st.tuples(
        st.sampled_from(["text", "text", "footnote", "paragraph_title", "page"]),
        st.lists(st.sampled_from(PIECES), max_size=10).map("".join),
    ),
    max_size=3,
)


@given(REGIONS)
def test_every_character_of_a_text_layer_is_shown(regions):
    page = Page(1, regions=tuple(replace(region(*each), source="text_layer") for each in regions))
    text = parse_result(Reading((page,), Summary(1, "model")), ParseFields()).markdown
    # A dash or a star may have become a bullet, and a hyphen may have been mended.
    printed = "\n".join(text for _, text in regions)
    may_change = r"(?m:^\s*[-*](?=\s))|\s|•|-(?=\s*[a-z])"
    seen, wanted = (re.sub(r"\s|•", "", each) for each in (shown(text), printed))
    assert is_in_order(re.sub(may_change, "", printed), seen), text
    assert is_in_order(seen, wanted), text


@given(REGIONS)
def test_every_letter_digit_and_sign_of_the_models_text_is_shown(regions):
    """Less the characters that it may mean as markup."""
    seen, printed = shown(markdown(*regions)), "".join(text for _, text in regions)
    assert re.sub(r"[\s•*~`#|:\\-]", "", seen) == re.sub(r"[\s•*~`#|:\\-]", "", printed) or "```" in printed


def is_in_order(some, all_of_them):
    rest = iter(all_of_them)
    return all(each in rest for each in some)


def test_numbers_that_do_not_count_on_keep_their_value_across_regions_pages_and_chunks(rig):
    assert markdown("1. One", "2. Two", "5. November") == "1. One\n\n2. Two\n\n5\\. November"
    rig.engine.answer = lambda question: f"{read_bars(question).split()[1]}. Mai"
    source = data_url(coded_pdf([3, 4, 9]))
    text = rig.parse(source)["markdown"]
    assert shown(text) == "3. Mai 4. Mai 9. Mai"
    pages = [
        page
        for chunk in rig.stream({"url": source, "stream": True})
        if chunk["type"] == "pages"
        for page in chunk["pages"]
    ]
    assert [text[slice(*page["span"])] for page in pages] == [page["markdown"] for page in pages]


@pytest.mark.parametrize(
    ("label", "answer", "expected", "warnings"),
    [
        ("text", "```markdown\nTotal **12**\n```", "Total **12**", []),
        ("text", "```md\nCode:\n```c\nint a;\n```\n```", "Code:\n\n```c\nint a;\n```", []),
        ("paragraph_title", "```markdown\nReport\n```", "## Report", []),
        ("table", "```html\n<table><tr><td>1</td></tr></table>\n```", "<table><tr><td>1</td></tr></table>", []),
        ("display_formula", "```latex\nx\n```", "$$\nx\n$$", []),
        ("text", "```html\n<p>\n```", "```html\n<p>\n```", []),
        ("text", "```markdown\n\n```", "", ["region_empty"]),
        ("text", "```\n```", "", ["region_empty"]),
    ],
)
def test_a_fence_that_only_names_the_answers_form_goes(rig, label, answer, expected, warnings):
    rig.boxes([boxes.region((0, 0, 1000, 1000), label)])
    rig.answers(answer)
    result = rig.parse(data_url(coded_image(1)))
    assert (result["markdown"], codes(result)) == (expected, warnings)


def test_a_table_read_in_halves_has_one_header(rig):
    rig.boxes([boxes.region((0, 0, 1000, 1000), "table")])
    half = "<table><thead><tr><th>a</th></tr></thead><tbody><tr><td>b</td></tr></tbody></table>"
    rig.answers(Reply("<table>", "length"), half)
    text = rig.parse(data_url(text_image([sentence(line, 6) for line in range(9)])))["markdown"]
    assert text == half.replace("</tbody>", "<tr><th>a</th></tr><tr><td>b</td></tr></tbody>")


def test_a_formula_takes_only_the_number_on_its_own_line(rig):
    rig.boxes(
        [
            boxes.region((0, 50, 700, 180), "display_formula"),
            boxes.region((0, 270, 200, 300), "formula_number"),
            boxes.region((200, 250, 1000, 330), "display_formula"),
        ]
    )
    rig.engine.answer = lambda question: "x" if "Formula" in question.prompt else "(2)"
    assert rig.parse(data_url(text_image()))["markdown"] == "$$\nx\n$$\n\n$$\n\\tag{2} x\n$$"


def test_the_public_cases(rig, shared):
    for case in json.loads((shared / "cases/expected.json").read_text())["markdown"]:
        rig.boxes([boxes.region((0, 0, 1000, 1000), case["label"])])
        rig.answers(case["answer"])
        result = rig.parse(data_url(coded_image(1)), check_ink=False)
        assert shown(result["markdown"]) == " ".join(case["right"].split())
        assert codes(result) == ([case["warning"]] if "warning" in case else [])
