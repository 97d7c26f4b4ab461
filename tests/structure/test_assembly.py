"""Pages as one document: heading levels, joined paragraphs, captions, lists and running headers."""

import io
import itertools
import re
from collections import Counter

import pypdfium2 as pdfium
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageFilter

from bench.structure import count_paper
from ocr_worker.client import Client
from ocr_worker.options import ParseFields
from ocr_worker.output.reader import reading_of
from ocr_worker.output.schema import ParseResult
from ocr_worker.output.writer import parse_result
from stand_ins import boxes
from stand_ins.engine import read_bars
from stand_ins.pages import coded_pdf, data_url, paragraph, pdf
from stand_ins.platform import WITH_BOXES
from tests.books import FOOT, LEFT, OPEN, RIGHT, TOP, books, joined, own_words, page
from tests.github_markdown import list_depths, shown


@pytest.mark.parametrize(
    "outline",
    [
        "2 Abstract|2 1 Scope|3 1.1 Aims|4 1.1.1 Ports|2 2. Method|3 Sources|2 References|2 A Proofs|3 A.1 Lemma",
        "2 I. Scope|3 A. Aims|4 1) Ports|3 B. Logs|2 II. Method|3 A. Data|3 C. More|2 V. Results",
        "2 Part One|3 Chapter 1|4 Article 1|5 (a) Ships|4 Article 2|3 Chapter 2|4 Article 3|2 Part Two|2 Annex A",
        "2 第一章 总则|3 第一节 范围|4 第一条 目的|3 第二节 定义|2 第二章 港口|3 一、收费|4 （一）标准|3 二、期限",
        "2 Chapter 1|3 1.1 Aims|4 1.1.1 Ports|2 Chapter 2|3 2.1 Logs",
        "2 ARTICLE I|3 Section 1.01 Terms|3 Section 1.02 Notices|2 ARTICLE II",
        "2 3 Method|3 3.1 Steps|4 1. Count|4 2. Weigh|3 3.2 Logs|2 4 Results",
        "3 3.2 From the middle|4 3.2.1 Of a book|2 4 Results",
    ],
)
def test_levels_follow_the_numbering(outline):
    expected = [(int(each[0]), each[2:]) for each in outline.split("|")]
    result = joined(*([("heading", text), "Some text."] for _, text in expected))
    assert [(each["level"], each["text"]) for each in result["outline"]] == expected
    assert re.findall(r"(?m)^(#+) ", result["markdown"]) == ["#" * level for level, _ in expected]


HEADINGS = [
    ("Harbour report", "Helvetica-Bold", 26, 1),
    ("Shipping", "Helvetica-Bold", 17, 2),
    ("Cargo by type", "Helvetica-Bold", 13, 3),
    ("Grain and timber", "Helvetica", 13, 4),
    ("Ferries", "Helvetica-Bold", 13, 3),
    ("Finance", "Helvetica-Bold", 17, 2),
    ("Dues paid", "Helvetica-Bold", 13, 3),
]


def outline_of(rig, source, found):
    rig.boxes([boxes.region(box, "paragraph_title") for box in found])
    texts = iter(text for text, *_ in HEADINGS)
    rig.engine.answer = lambda _: next(texts)
    return [each["level"] for each in rig.parse(source, structure=True)["outline"]]


@pytest.mark.parametrize("scanned", [False, True])
def test_levels_follow_the_size_and_weight_of_the_print(rig, scanned):
    found = []
    content = pdf(
        lambda canvas: found.extend(
            paragraph(canvas, [text], 110 + 60 * index, font, size)
            for index, (text, font, size, _) in enumerate(HEADINGS)
        )
    )
    if scanned:
        content = pdfium.PdfDocument(content)[0].render(2.1).to_pil().filter(ImageFilter.GaussianBlur(0.6))
    assert outline_of(rig, data_url(content), found) == [level for *_, level in HEADINGS]


def bookmarked_book():
    """Six coded pages, of which the bookmarks give levels that nothing else shows."""

    def mark(code, depth):
        def paint(canvas):
            canvas.bookmarkPage(str(code))
            canvas.addOutlineEntry(f"{code}. Code {code}", str(code), depth)

        return paint

    marks = pdfium.PdfDocument(pdf(*itertools.starmap(mark, enumerate([0, 1, 2, 1, 0, 1], 1)), size=(576, 200)))
    coded = pdfium.PdfDocument(coded_pdf(range(1, 7), ballast=50_000))
    for index in range(6):
        (target := marks[index]).insert_obj(coded.page_as_xobject(index, marks).as_pageobject())
        target.gen_content()
    marks.save(file := io.BytesIO())
    return data_url(file.getvalue())


def test_one_job_a_stream_and_a_split_give_the_same_document(rig, platform):
    def answer(question):
        code = int(read_bars(question).split()[1])
        if "Table" in question.prompt:
            return f"<table><tr><td>Port</td><td>Ships</td></tr><tr><td>Port {code}</td><td>{code}</td></tr></table>"
        return f"{code}. Code {code}" if question.image.width < 1200 else f"and ends here. {OPEN}"

    rig.engine.answer, book = answer, bookmarked_book()
    tall = (0, 200, 1000, 600)
    rig.boxes([boxes.region((0, 200, 700, 600), "paragraph_title"), boxes.region(tall), boxes.region(tall, "table")])
    options = {"structure": True, "tables": True, "chunks": {"max_chars": 150}, "table_format": "markdown"}
    one_job = rig.parse(book, include_raw=False, **options)
    assert [each["level"] for each in one_job["outline"]] == [2, 3, 4, 3, 2, 3]

    chunks = rig.stream({"url": book, "stream": True, **options})
    assert [key for key, _ in itertools.groupby(each["type"] for each in chunks)] == [
        "pages",
        "outline",
        "blocks",
        "tables",
        "chunks",
        "done",
    ]
    streamed = {each["type"]: each[each["type"]] for each in chunks if each["type"] not in ("pages", "done")}
    assert streamed == {key: one_job[key] for key in streamed}
    assert "\n\n".join(block["content"] for block in streamed["blocks"]) == one_job["markdown"]

    platform.start_worker(command=WITH_BOXES, ENGINE_URL=rig.url, LAYOUT_MODEL=rig.folder / "boxes")
    with Client(platform.url) as client:
        assert client.parse(book, **options) | {"timings": {}} == one_job | {"timings": {}}
    assert len(platform.queue.jobs) == 3


def test_a_paragraph_goes_on_past_all_that_floats_and_a_footnote_follows_it():
    result = joined(
        [("paragraph", OPEN, LEFT), ("footnote", "1 A note."), ("page_number", "1", FOOT)],
        [
            ("header", "Report", TOP),
            ("figure", "", RIGHT),
            ("caption", "Figure 1: A map", (520, 310, 900, 330)),
            "the customs.",
        ],
    )
    assert result["markdown"] == f"{OPEN} the customs.\n\n1 A note.\n\nReport\n\nFigure 1: A map"
    first, *_, figure = result["blocks"]
    assert [(each["page"], each["region"]) for each in first["origins"]] == [(1, 0), (2, 3)]
    assert (figure["type"], figure["caption"]) == ("figure", "Figure 1: A map")
    one, two = (result["markdown"][slice(*info["span"])] for info in result["page_info"])
    assert (one.startswith(OPEN), one.endswith("A note."), two.startswith("the customs."), two.endswith("A map")) == (
        True,
    ) * 4
    assert result["layout_json"][0][0]["content"] == OPEN


@pytest.mark.parametrize(
    ("before", "after", "joint"),
    [
        (OPEN, "Bergen.", "of Bergen."),
        (f"{OPEN} inter-", "national ships.", "international"),
        (f"{OPEN} well-", "known ships.", "well-known"),
        (f"{OPEN} Vor-", "sowie Nachteile.", "Vor- sowie"),
        (f"{OPEN} sowohl Ein-", "als auch Ausfuhr.", "Ein- als"),
        (f"{OPEN} Smith et al.", "(2020) as well.", "al. (2020)"),
        ("港口办公室每个工作日上午九点开始办理货物进出口手续并且在节假日", "之前通知。", "日之前"),
        ("تتحقق سلطة الميناء من سجلات جميع السفن التي تصل إلى الميناء في كل يوم من أيام", "الأسبوع.", "أيام الأسبوع"),
        (f"{OPEN} 2*3", "times 4*5.", "2\\*3 times 4\\*5"),
        (f"{OPEN} it.", "New words.", None),
        (f"{OPEN} it.”$^{{3}}$", "New words.", None),
        (OPEN, "The next sentence.", None),
        (OPEN, "a) an item", None),
        ("Bill to: Ada Ltd", "Ship to: Bergen", None),
        ("Ada Ltd, Harbour Road 12, Bergen", "ada@example.com", None),
    ],
)
def test_what_joins_across_a_column_or_a_page(before, after, joint):
    for pages in ([[("paragraph", before, LEFT), ("paragraph", after, RIGHT)]], [[before], [after]]):
        result = joined(*pages)
        assert len(result["blocks"]) == (1 if joint else 2)
        assert (joint or "") in result["markdown"]


def test_nothing_joins_across_a_heading_or_a_missing_page():
    assert len(joined([OPEN], [("heading", "1 Scope"), "the customs."])["blocks"]) == 3
    assert len(joined(page(1, OPEN), page(3, "the customs."))["blocks"]) == 2


def test_items_form_a_list():
    result = joined(["Bring:", "• a log", ("list_item", OPEN)], ["the customs", "• a map", "That is all."])
    assert [block["type"] for block in result["blocks"]] == ["paragraph", "list", "paragraph"]
    assert result["blocks"][1]["content"] == f"- a log\n\n- {OPEN} the customs\n\n- a map"


def test_items_are_nested_by_their_indents():
    items = [
        ("9. Load", 108, 1),
        ("1. Rinse", 150, 2),
        ("• twice", 190, 3),
        ("2. Oil", 150, 2),
        ("10. Press", 100, 1),
        ("• slowly", 150, 2),
        ("11. Bottle", 520, 1),
    ]
    text = joined([("list_item", item, (left, 200, left + 300, 220)) for item, left, _ in items])["markdown"]
    assert list_depths(text) == {item.partition(" ")[2]: depth for item, _, depth in items}
    assert shown(text) == " ".join(item for item, _, _ in items)


def test_a_running_header_is_known_by_repeating_but_a_total_is_not():
    pages = [
        [
            ("paragraph", "Harbour report", TOP),
            f"Text {number}.",
            ("paragraph", f"Total {7 + number}", (100, 900, 300, 920)),
            ("paragraph", f"Page {40 + number}", FOOT),
        ]
        for number in range(4)
    ]
    text = joined(*pages)["markdown"]
    assert (text.count("Harbour report"), text.count("Total"), text.count("Page")) == (1, 4, 0)
    assert joined(*pages, headers_footers="markdown")["markdown"].count("Page") == 4


def test_pages_that_were_read_whole_are_joined_too():
    whole = (0, 0, 1000, 1000)
    result = joined(
        [("page", f"# Report\n\n## 1 Scope\n{OPEN}", whole)],
        [("page", "the customs.\n\n## 1.1 Aims\n\nTable 1: Ships\n\n| Port | Ships |\n|---|---|\n| Oslo | 3 |", whole)],
        tables=True,
    )
    assert [each["level"] for each in result["outline"]] == [1, 2, 3]
    assert f"{OPEN} the customs." in result["markdown"]
    assert [result["tables"][0][key] for key in ("caption", "rows")] == ["Table 1: Ships", [["Oslo", "3"]]]


@given(books(), st.sampled_from(["html", "markdown"]))
def test_every_word_stands_once_and_each_blocks_origins_hold_its_words(book, table_format):
    result = joined(*book, table_format=table_format)
    left_out = " ".join(each["text"] for each in result["left_out"])
    assert own_words(f"{result['markdown']} {left_out}") == own_words(
        " ".join(text for page in book for _, text, _ in page)
    )
    for block in result["blocks"]:
        assert result["markdown"][slice(*block["span"])] == block["content"]
        regions = [book[each["page"] - 1][each["region"]] for each in block["origins"]]
        assert [list(box) for _, _, box in regions] == [each["bbox_2d"] for each in block["origins"]]
        assert own_words(block["content"]) == own_words(" ".join(text for _, text, _ in regions))
    for info, regions in zip(result["page_info"], book, strict=True):
        assert own_words(result["markdown"][slice(*info["span"])]) >= own_words(
            " ".join(text for role, text, _ in regions if role != "header")
        )


@given(books())
def test_without_tables_every_letter_and_digit_stands_once(book):
    book = [[each for each in regions if each[0] not in ("table", "header")] for regions in book]
    printed = "".join(text for regions in book for _, text, _ in regions)
    assert Counter(filter(str.isalnum, joined(*book)["markdown"])) == Counter(filter(str.isalnum, printed))


def test_the_labelled_papers_meet_their_targets(shared):
    counts = sum(map(count_paper, (shared / "structure/papers").glob("*.json")), Counter())
    assert counts["right levels"] >= 0.95 * counts["headings"] > 0
    assert counts["right joins"] >= 0.9 * counts["continued"] > 0
    assert counts["wrong joins"] <= 0.05 * counts["other breaks"]


def test_a_released_result_can_be_joined(shared):
    reading = reading_of(ParseResult.model_validate_json((shared / "structure/report.pdf.json").read_text()))
    result = parse_result(reading, ParseFields(structure=True, tables=True)).as_json()
    assert [each["level"] for each in result["outline"]] == [1, 2, 3, 3, 2, 2]
    assert "after a duplicated manifest" in result["markdown"]
    assert result["tables"][0]["row_pages"] == [2] * 13 + [3] * 3
