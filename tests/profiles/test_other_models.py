"""LightOnOCR-3, PaddleOCR-VL and MiniCPM-OCR, with scripted answers in their own formats."""

import base64
import io

import pypdfium2 as pdfium
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.model.answer import Answer
from ocr_worker.profiles.choice import all_profiles
from ocr_worker.reading.regions import WHOLE_PAGE
from stand_ins import boxes
from stand_ins.engine import Reply
from stand_ins.pages import coded_image, data_url, text_image
from tests.rig import Rig, codes, column_of_codes

IMAGE = data_url(coded_image(1))
NAMES = {
    "lighton": "lightonai/LightOnOCR-3-0.8B",
    "paddle": "PaddlePaddle/PaddleOCR-VL-1.6",
    "minicpm": "openbmb/MiniCPM-OCR-1.0",
}
CHART = [["Year", "Sales"], ["2025", "41"], ["2026", "58"]]
CHART_HTML = "<table>\n  <thead><tr><th>Year</th><th>Sales</th></tr></thead>\n  <tr><td>2025</td><td>41</td></tr>\n"
CHART_HTML += "  <tr><td>2026</td><td>58</td></tr>\n</table>"


@pytest.fixture(scope="module")
def rigs():
    with (
        Rig(model_name=NAMES["lighton"]) as a,
        Rig(model_name=NAMES["paddle"]) as b,
        Rig(model_name=NAMES["minicpm"]) as c,
    ):
        yield dict(zip(NAMES, (a, b, c), strict=True))


def read(rigs, name, answer, label="text", **fields):
    (rig := rigs[name]).reset()
    rig.boxes([boxes.region((0, 0, 1000, 1000), label)])
    rig.answers(answer)
    return rig.parse(IMAGE, **{"check_ink": False} | fields)


def regions_of(answer, finish="stop"):
    found = all_profiles()["lightonocr"].parse_regions(Answer(answer, finish))
    return [(each.native_label, each.box, each.text) for each in found]


@pytest.mark.parametrize(
    ("name", "prompts", "image_format"),
    [
        ("paddle", ["OCR:", "Table Recognition:", *["Formula Recognition:"] * 2, "Chart Recognition:"], "JPEG"),
        (
            "minicpm",
            ["Text Recognition:", "Table Recognition:", "Formula Recognition:", "Text Recognition:", "Chart to Table:"],
            "PNG",
        ),
    ],
)
def test_each_region_gets_its_models_own_prompt(rigs, name, prompts, image_format):
    (rig := rigs[name]).reset()
    page, found = column_of_codes(range(6))
    labels = ("text", "table", "display_formula", "inline_formula", "chart", "seal")
    rig.boxes([boxes.region(each["bbox_2d"], label) for each, label in zip(found, labels, strict=True)])
    rig.engine.answer = lambda question: question.prompt
    result = rig.parse(page, check_ink=False, include_page_data=True)
    assert [each.get("text", each["content"]) for each in result["layout_json"][0]] == [*prompts, "Seal Recognition:"]
    assert {(each.image.format, each.body["temperature"]) for each in rig.engine.questions} == {(image_format, 0)}
    assert not any("repetition_penalty" in each.body for each in rig.engine.questions)


@pytest.mark.parametrize("name", ["paddle", "minicpm"])
@pytest.mark.parametrize(
    ("answer", "rows"),
    [
        (
            "<fcel>Item<fcel>Price<lcel><nl><ucel><fcel>Net<fcel>Gross<nl><fcel>Tea<fcel>2.00<ecel><nl>",
            [["Item", "Price", "Price"], ["Item", "Net", "Gross"], ["Tea", "2.00", ""]],
        ),
        ("<otsl><fcel>a<fcel>b<nl><fcel>c<nl><fcel>d<fcel>e<ecel><ecel></otsl>", [["a", "b"], ["c", ""], ["d", "e"]]),
        ("<fcel>a<nl><fcel>b<nl><fcel>c<ecel><fcel>d", [["a", "", ""], ["b", "", ""], ["c", "", "d"]]),
        ("<fcel>R&amp;D &copy<fcel>x < 3<nl><fcel>two\nlines<fcel>$5", [["R&D &copy", "x < 3"], ["two\nlines", "$5"]]),
    ],
)
def test_otsl_becomes_a_grid(rigs, name, answer, rows):
    (table,) = read(rigs, name, answer, "table", tables=True)["tables"]
    assert table["header"] + table["rows"] == rows


@pytest.mark.parametrize("name", ["paddle", "minicpm"])
def test_a_cut_off_table_keeps_its_cells_and_says_so(rigs, name):
    result = read(rigs, name, Reply("<fcel>a<fcel>1.50<nl><fcel>b<fc", "length"), "table")
    assert "<td>1.50</td></tr><tr><td>b</td>" in result["markdown"]
    assert result["complete"] is False


@pytest.mark.parametrize(
    ("answer", "label", "markdown"),
    [
        (r"Let \( x_1 \) be small.", "text", "Let $x_1$ be small."),
        (r"It costs $5 or $10, with \(x^2\).", "text", r"It costs \$5 or \$10, with \(x^2\)."),
        (r"\[ a=b \]", "display_formula", "$$\na=b\n$$"),
        ("\\[a\\]\n\\[b\\]", "display_formula", "$$a$$\n$$b$$"),
        ("<think>\n\n</think>\n\nPlain", "text", "Plain"),
    ],
)
def test_formulas_get_dollar_signs_and_prices_keep_theirs(rigs, answer, label, markdown):
    assert read(rigs, "paddle", answer, label)["markdown"].replace("\\$", "$") == markdown.replace("\\$", "$")


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("paddle", "Year | Sales\n2025 | 41\n2026 | 58"),
        ("minicpm", "<fcel>Year<fcel>Sales<nl><fcel>2025<fcel>41<nl><fcel>2026<fcel>58<nl>"),
        ("lighton", f"![text](0,0,1000,480) Sales rose again\n![chart](0,500,1000,1000)\n{CHART_HTML}"),
    ],
)
def test_a_chart_is_a_table_of_estimates_and_no_print(rigs, name, answer):
    (rig := rigs[name]).reset()
    page = text_image(["Sales rose again"], (600, 300), px=40)
    page.paste(0, (100, 200, 160, 280))
    page.paste(0, (300, 170, 360, 280))
    rig.boxes([boxes.region((0, 0, 1000, 480)), boxes.region((0, 500, 1000, 1000), "chart")])
    rig.engine.answer = lambda question: answer if question.prompt.startswith(("Chart", "gr")) else "Sales rose again"
    result = rig.parse(data_url(page), tables=True, chunks=True, pdf=True, words=True, figures=True, formats=["text"])
    (table,), chart = result["tables"], result["layout_json"][0][1]
    assert (table["header"] + table["rows"], table["estimate"]) == (CHART, True)
    assert (chart["estimate"], chart["words"], chart.get("ink")) == (True, [], None)
    assert "*The model's estimate from the picture:*\n\n<table>" in result["markdown"]
    assert result["chunks"][-1]["estimate"] is True
    assert b"estimate from the picture:\n\nYear\tSales" in base64.b64decode(
        result["files"]["document.txt"].split(",")[1]
    )
    assert codes(result) == []
    pdf = pdfium.PdfDocument(io.BytesIO(base64.b64decode(result["pdf"].split(",")[1])))
    assert pdf[0].get_textpage().get_text_range().split() == ["Sales", "rose", "again"]


def test_minicpms_mark_for_an_absent_field_is_no_value(rigs):
    (rig := rigs["minicpm"]).reset()
    rig.answers('{"number": "7", "vat": "###"}')
    assert rig.run({"url": IMAGE, "schema": {"number": "", "vat": ""}, "evidence": False})["data"] == {
        "number": "7",
        "vat": "",
    }


def test_lighton_is_asked_only_as_it_was_trained(rigs):
    (rig := rigs["lighton"]).reset()
    for layout in (True, False):
        rig.parse(data_url(coded_image(1).resize((1500, 1000))), check_ink=False, layout=layout)
    grounded, plain = rig.engine.questions
    assert (grounded.prompt, grounded.image.format, grounded.image.size) == ("grounding", "PNG", (1500, 1000))
    assert (grounded.body["temperature"], grounded.body["max_tokens"]) == (0.1, 12288)
    assert [part["type"] for part in plain.body["messages"][0]["content"]] == ["image_url"]
    assert "not trained to extract" in rig.run({"url": IMAGE, "schema": {"a": ""}})["error"]


def test_lightons_blocks_become_a_document(rigs):
    answer = (
        "</think>\n![page_header](0,0,900,30) Acme\n"
        "![title]( 0, 50, 900, 90 )\n# Report\n\n![title](0,100,900,130) ### Costs\n"
        "![text](0,140,450,300) It is\n![text+](500,400,900,500) Paris that costs \\$5, or \\$10 if \\$x_1\\$ holds.\n"
        "![code](0,510,900,560)\nprint(1)\n![formula](0,570,900,600) a=b\n![image](0,610,900,800) A red barn.\n"
        "![stamp](0,810,900,900) Paid"
    )
    assert read(rigs, "lighton", answer, structure=True)["markdown"].split("\n\n") == [
        "Acme",
        "# Report",
        "## Costs",
        "It is Paris that costs \\$5, or \\$10 if $x_1$ holds.",
        "```\nprint(1)\n```",
        "$$\na=b\n$$",
        "*The model's estimate from the picture:*",
        "A red barn.",
        "Paid",
    ]


@pytest.mark.parametrize(
    ("answer", "finish", "expected"),
    [
        (
            "![text](9,9,1,1) a ![text](1,1,2000,5) b",
            "stop",
            [("text", (1, 1, 9, 9), "a"), ("text", (1, 1, 1000, 5), "b")],
        ),
        (
            "first\n![text](5,5,5,5) a",
            "stop",
            [("untagged", (0, 0, 1000, 1000), "first"), ("text", (0, 0, 1000, 1000), "a")],
        ),
        ("![text](1,1,9,9) a\n![tab", "length", [("text", (1, 1, 9, 9), "a")]),
        ("![text](1,1,9,9) a\n![table](1, 2", "length", [("text", (1, 1, 9, 9), "a")]),
        (
            "![code](1,1,9,9)\n```\n![text](1,2,3,4)\n```",
            "stop",
            [("code", (1, 1, 9, 9), "```\n![text](1,2,3,4)\n```")],
        ),
        (
            "![code](1,1,9,9)\n```\na\n![text](1,2,3,4) b",
            "stop",
            [("code", (1, 1, 9, 9), "```\na"), ("text", (1, 2, 3, 4), "b")],
        ),
        (
            "![text](1,1,9,9) US\\$ 4, \\$word\\$ `\\$x\\$`",
            "stop",
            [("text", (1, 1, 9, 9), "US\\$ 4, \\$word\\$ `\\$x\\$`")],
        ),
        (
            "![table](1,1,9,9) <table><td>\\$5</td></table>",
            "stop",
            [("table", (1, 1, 9, 9), "<table><td>$5</td></table>")],
        ),
    ],
)
def test_lightons_odd_answers(answer, finish, expected):
    assert regions_of(answer, finish) == expected


PIECES = [
    "![text](1,2,30,40)",
    "![title+](9,9,9,9)",
    "![chart](0,0,5,5)",
    "![",
    "```",
    "`",
    "\n",
    "\\$",
    "$",
    "# ",
    "|",
    "\\(",
    "\\)",
]
PIECES += ["<fcel>", "<lcel>", "<ucel>", "<xcel>", "<ecel>", "<nl>", "<table>", " ", "Q", "Q", "Q"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.sampled_from(["stop", "length"]))
def test_no_answer_loses_a_letter(text, finish):
    assert sum(each[2].count("Q") for each in regions_of(text, finish)) >= text.count("Q") - text.rpartition("![")[
        2
    ].count("Q") * (finish == "length")
    for name in ("paddleocr-vl", "minicpm-ocr"):
        assert all_profiles()[name].parse_text(Answer(text, finish), WHOLE_PAGE).count("Q") == text.count("Q")
