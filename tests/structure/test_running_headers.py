"""Joining pages leaves out only exact repeats, page numbers and "continued", and lists them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.structure import assembly
from stand_ins.boxes import region
from stand_ins.engine import read_bars
from stand_ins.pages import coded_image, coded_pdf, data_url, text_image
from tests.books import ABOVE, FIRST, FOOT, HEAD, OPEN, SECOND, TOP, books, html, joined, table
from tests.rig import codes


def left_out(result):
    return [(each["text"], each["reason"], each["page"]) for each in result["left_out"]]


def with_margin_lines(texts, role, box):
    return joined(*([(role, text, box), "Some text."] for text in texts))


@pytest.mark.parametrize("role", ["paragraph", "heading", "header", "page_number"])
@pytest.mark.parametrize("box", [TOP, FOOT], ids=["top", "foot"])
@pytest.mark.parametrize(
    "texts",
    [
        [f"Northwind Traders Invoice No. {number}" for number in (1001, 1002, 1003)],
        [f"Northwind Traders Invoice No. {number}" for number in (1, 2, 3)],
        [f"Statement of earnings for the tax year {year}" for year in (2022, 2023)],
        ["2021", "2022", "2023"],
        ["Balance due: 250.00", "Balance due: -250.00"],
        ["49.00", "4,900"],
        ["Total due: 49.00"] * 4,
        ["Total 49"] * 3,
        ["Paid € 12"] * 3,
        ["I agree ☑ Yes ☐ No"] * 3,
        ["Maria Schmidt", "Mario Schmidt", "Marta Schmidt"],
        ["Account 1001", "Account 2002", "Account 1001"],
    ],
    ids=lambda texts: texts[-1],
)
def test_a_margin_line_with_data_or_a_difference_stays_on_every_page(texts, box, role):
    result = with_margin_lines(texts, role, box)
    assert [line.lstrip("# ") for line in result["markdown"].split("\n\n") if line != "Some text."] == texts
    assert result["left_out"] == []


@pytest.mark.parametrize("role", ["paragraph", "heading"])
def test_titles_that_alternate_all_stay(role):
    assert with_margin_lines(["Results", "Risks"] * 3, role, TOP)["left_out"] == []


@pytest.mark.parametrize(
    ("role", "texts", "kept", "reason"),
    [
        ("paragraph", ["Harbour report"] * 3, 1, "footer"),
        ("paragraph", [f"Harbour report, page {number} of 3" for number in (1, 2, 3)], 1, "footer"),
        ("footer", ["Harbour report"] * 3, 1, "footer"),
        ("footer", ["Harbour report 2026"] * 3, 1, "footer"),
        ("footer", ["A. Author", "The title"] * 2, 2, "footer"),
        ("footer", ["112 The title", "The title 113", "114 The title", "The title 115", "116 The title"], 1, "footer"),
        ("paragraph", ["- 4 -", "- 5 -", "- 6 -"], 0, "page_number"),
        ("paragraph", ["Seite 1 von 2", "Seite 2 von 2"], 0, "page_number"),
        ("page_number", ["xiv", "447"], 0, "page_number"),
    ],
)
def test_repeats_and_page_numbers_are_left_out_and_listed(role, texts, kept, reason):
    result = with_margin_lines(texts, role, FOOT)
    assert [line for line in result["markdown"].split("\n\n") if line != "Some text."] == texts[:kept]
    assert left_out(result) == [(text, reason, page) for page, text in enumerate(texts, 1)][kept:]
    assert {each["region"] for each in result["left_out"]} == {0}


def markdown_of(pages, **options):
    return joined(*pages, **options)["markdown"].split("\n\n")


both_ways = pytest.mark.parametrize("structure", [False, True], ids=["page by page", "structure"])


@both_ways
@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("header", "Tarnwick Joinery Ltd"),
        ("header", "Privileged and confidential"),
        ("footer", "VAT no. GB 123 4567 89, 12 Quay Street"),
        ("footer", "Total due: 1,284.50"),
        ("footer", "Invoice 7 - Page 1 of 1"),
        ("header", "250"),
        ("page_number", "40718"),
        ("page_number", "2026"),
        ("page_number", "Copy"),
        ("footer", "XL"),
    ],
)
def test_a_label_alone_leaves_nothing_out(role, text, structure):
    assert markdown_of([[(role, text, TOP), "Some text."]], structure=structure) == [text, "Some text."]


@both_ways
@pytest.mark.parametrize(
    ("headers", "kept"),
    [
        (["The Harbour Book"] * 6, ["The Harbour Book"]),
        (["The Harbour Book", "Chapter 3: Dues"] * 3, ["The Harbour Book", "Chapter 3: Dues"]),
        (["212 The Book", "Dues 213", "214 The Book", "Dues 215"], ["212 The Book", "Dues 213"]),
        ([f"Lease, page {number} of 3" for number in (1, 2, 3)], ["Lease, page 1 of 3"]),
        (["Invoice 101", "Invoice 102", "Invoice 103"], None),
        (["Account 1001", "Account 2002", "Account 1001"], None),
        (["Total 49.00"] * 3, None),
    ],
    ids=lambda texts: texts[0] if texts else "all",
)
def test_a_running_header_stands_once(headers, kept, structure):
    lines = markdown_of([[("header", each, TOP), "Some text."] for each in headers], structure=structure)
    assert [each for each in lines if each != "Some text."] == (kept or headers)


@both_ways
def test_a_page_has_one_number_and_any_other_is_data(structure):
    pages = [
        [("header", f"Invoice {number}", TOP), ("header", "45", ABOVE), "Some text.", ("footer", str(number), FOOT)]
        for number in (1, 2)
    ]
    lines = markdown_of(pages, structure=structure)
    assert lines == ["Invoice 1", "45", "Some text.", "Invoice 2", "45", "Some text."]


@both_ways
def test_layout_still_leaves_out_what_is_labelled(structure):
    pages = [[("header", "Harbour report", TOP), "Some text."]] * 2
    assert markdown_of(pages, structure=structure, headers_footers="layout") == ["Some text."] * 2


def test_a_stream_has_the_same_headers_as_a_whole_result(rig):
    rig.boxes([region((0, 0, 1000, 100), "header"), region((0, 0, 1000, 1000))])
    rig.engine.answer = lambda question: "Harbour report" if question.image.height < 200 else read_bars(question)
    page = coded_image(1, (800, 1000))
    page.paste(text_image(["Harbour report"], (800, 100), mode="L"))
    job = {"urls": [data_url(page)] * 3, "check_ink": False}
    streamed = [
        page["markdown"]
        for each in rig.stream(job | {"stream": True})
        if each["type"] == "pages"
        for page in each["pages"]
    ]
    assert "\n\n".join(streamed) == rig.run(job)["markdown"]
    assert [each.count("Harbour report") for each in streamed] == [1, 0, 0]


def test_a_footer_that_stands_once_parts_neither_a_table_nor_a_paragraph():
    footer = ("footer", "Registered in Leith, no. 4411", FOOT)
    assert len(joined([table(HEAD, *FIRST), footer], [table(HEAD, *SECOND), footer], tables=True)["tables"]) == 1
    assert joined([OPEN, footer], ["the customs.", footer])["markdown"] == f"{OPEN} the customs.\n\n{footer[1]}"


def test_what_a_joined_table_repeats_is_listed():
    result = joined(
        [("caption", "Table 1: Traffic", ABOVE), table(HEAD, *FIRST), "Continued on next page"],
        [("caption", "Table 1 (continued)", ABOVE), table(HEAD, *SECOND)],
        [("caption", "Table 1: Traffic", ABOVE), table("Brest|7|5.50")],
        structure=False,
        tables=True,
    )
    assert left_out(result) == [
        ("Continued on next page", "continued", 1),
        ("Table 1 (continued)", "continued", 2),
        ("Port | Ships | Dues", "repeated_header", 2),
        ("Table 1: Traffic", "repeated_caption", 3),
    ]


def test_a_stream_lists_what_was_left_out(rig):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    rig.engine.answer = lambda question: html(HEAD, f"{read_bars(question)}|1|2.50")
    chunks = rig.stream({"url": data_url(coded_pdf([1, 2])), "tables": True, "stream": True})
    (listed,) = [each["left_out"] for each in chunks if each["type"] == "left_out"]
    assert listed == [{"text": "Port | Ships | Dues", "reason": "repeated_header", "page": 2, "region": 0}]


# The text around a difference, and two ways to fill it in.
DIFFERENCES = [
    ("Balance {}500.00", "-", "+"),
    ("Fee {}", "1.50", "150"),
    ("Invoice No. 100{}", "1", "2"),
    ("Tax year 202{}", "2", "3"),
    ("Mari{} Schmidt", "a", "o"),
    ("Total of all {}ports by sea", "Im", "Ex"),
    ("Consent {}", "☑", "☐"),
    ("Grade A{}", "+", "-"),
    ("Plot 7{}", "a", "A"),
]


@given(
    st.sampled_from(DIFFERENCES),
    st.lists(st.booleans(), min_size=2, max_size=6),
    st.sampled_from(["top", "foot", "header", "footer", "title", "caption", "first row", "marked row", "last row"]),
)
def test_pages_that_differ_by_one_sign_digit_letter_or_tick_keep_every_difference(difference, choices, place):
    form, *fillings = difference
    texts = [form.format(fillings[choice]) for choice in choices]

    def page(number, text):
        rows = [f"Oslo {number}|3|1.50", f"Riga {number}|4|2.50"]
        marked = f"<table><tr><th>Port</th><th>Ships</th><th>{text}</th></tr>{html(*rows).removeprefix('<table>')}"
        return {
            "top": [("paragraph", text, TOP), table(HEAD, *rows)],
            "foot": [table(HEAD, *rows), ("paragraph", text, FOOT)],
            "header": [("header", text, TOP), table(HEAD, *rows)],
            "footer": [table(HEAD, *rows), ("footer", text, FOOT)],
            "title": [("title", text, TOP), table(HEAD, *rows)],
            "caption": [("caption", text, ABOVE), table(HEAD, *rows)],
            "first row": [table(f"Port|Ships|{text}", *rows)],
            "marked row": [("table", marked, table()[2])],
            "last row": [table(HEAD, *rows, f"Cork|5|{text}")],
        }[place]

    result = joined(*(page(number, text) for number, text in enumerate(texts)), tables=True)
    assert codes(result) == []
    for index, (text, info) in enumerate(zip(texts, result["page_info"], strict=True)):
        if text not in texts[:index] and len(set(texts)) > 1:
            assert text in result["markdown"][slice(*info["span"])] or text in str(result["blocks"][0]["caption"])
        if index and text != texts[index - 1] and place != "last row" and text not in texts[:index]:
            assert not any({index, index + 1} <= set(each["row_pages"]) for each in result["tables"])
    for each in result["left_out"]:
        text = texts[each["page"] - 1]
        assert text not in each["text"] or texts.count(text) > 1


@given(books(), st.sampled_from(["html", "markdown"]), st.booleans())
def test_the_audit_passes_whatever_is_joined(book, table_format, structure):
    assert "pages_unjoined" not in codes(joined(*book, table_format=table_format, structure=structure))


@pytest.mark.parametrize(
    "faulty",
    [
        lambda blocks: blocks[1:],
        lambda blocks: [*blocks, blocks[0]],
        lambda blocks: [
            assembly.replace(each, table=each.table and assembly.replace(each.table, header=())) for each in blocks
        ],
    ],
    ids=["a lost paragraph", "a doubled one", "a lost header"],
)
def test_if_joining_changes_a_word_the_pages_come_unjoined_with_a_warning(monkeypatch, faulty):
    monkeypatch.setattr(assembly, "form_lists", faulty)
    result = joined(
        ["Refund +500.00", table(HEAD, *FIRST)], [("header", "Report", TOP), table(HEAD, *SECOND)], tables=True
    )
    assert codes(result) == ["pages_unjoined"]
    assert [block["type"] for block in result["blocks"]] == ["paragraph", "table", "header", "table"]
    assert [each["header"] for each in result["tables"]] == [[HEAD.split("|")]] * 2
    assert result["left_out"] == []


CELLS = st.lists(
    st.sampled_from(
        [
            "a",
            "B",
            "12",
            "-",
            "-1.50",
            ":",
            "&",
            "&amp;",
            "&lt;",
            "&nbsp;",
            "R&D",
            "&copy",
            "<",
            ">",
            "<x>",
            "<br>",
            "<b>c</b>",
            "<sup>2</sup>",
            "<sub>2</sub>",
            "<del>9</del>",
            "<p>d</p>",
            "$x_1^2$",
            "\\",
            "*",
            "☑",
            "范",
            " ",
            "\n",
            "\xa0",
            "(continued)",
        ]
    ),
    max_size=4,
).map("".join)


@given(st.lists(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3), min_size=1, max_size=3), st.booleans())
def test_the_audit_passes_whatever_a_cell_holds(pages, as_pipes):
    def markup(rows):
        lines = ["|".join(row) for row in [("Port", "Dues"), *rows]]
        if not as_pipes:
            return html(*lines)
        first, *others = (f"| {line} |".replace("\n", " ").replace("\\|", "\\ |") for line in lines)
        return "\n".join([first, "|---|:-:|", *others])

    assert "pages_unjoined" not in codes(joined(*([("table", markup(rows), table()[2])] for rows in pages)))
