"""Print that the text lacks is shown to the model again, and enters the text at its place if both readers agree."""

import numpy as np
import pypdfium2 as pdfium
import pytest

from image_input import decode_data_url
from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.fonts import embedded_font
from stand_ins.marks import NO_PRINT
from stand_ins.pages import data_url, paragraph, pdf
from stand_ins.printed import is_on, table_html
from tests.printed_page import BOX, LINES, TEXT, page_of, read
from tests.rig import codes


def with_a_heading(canvas):
    paragraph(canvas, ["Chapter Two"], 66, "Times-Bold", 16)


def first_and_then(first, *lines):
    """An engine's answers: `first` once, and then whichever of the lines is most like the image in its shape."""
    left = [first]

    def answer(question):
        if left:
            return left.pop()
        ink = np.argwhere(np.asarray(question.image.convert("L")) < 128)
        height, width = np.ptp(ink, axis=0)
        return min(lines, key=lambda each: abs(np.log(0.47 * len(each) * height / width)))

    return answer


def test_print_outside_every_region_is_read_at_its_place(rig):
    def more(canvas):
        paragraph(canvas, ["Signed by the harbour master on behalf of the board"], 400)
        paragraph(canvas, ["Harbour report, page 12 of 30"], 760)

    lines = ["Chapter Two", "Signed by the harbour master on behalf of the board", "Harbour report, page 12 of 30"]
    rig.boxes([region(BOX)])
    rig.engine.answer = first_and_then(TEXT, *lines)
    result = rig.parse(page_of(LINES, with_a_heading, more), include_page_data=True)
    assert (result["markdown"], codes(result)) == ("\n\n".join([lines[0], TEXT, *lines[1:]]), [])
    assert [(each["native_label"], each["role"]) for each in result["layout_json"][0]] == [
        ("stray_text", "paragraph"),
        ("text", "paragraph"),
        ("stray_text", "paragraph"),
        ("stray_text", "footer"),
    ]
    assert result["verdict"] == "verified"


@pytest.mark.parametrize("layout", [True, False])
@pytest.mark.parametrize("lost", [LINES[0], LINES[2], LINES[4], " ".join(LINES[1].split()[3:6])])
def test_lost_words_enter_their_paragraph_where_they_are_printed(rig, lost, layout):
    result = read(rig, page_of(), " ".join(TEXT.replace(lost, "").split()), lost, layout=layout)
    assert (result["markdown"].split(), result["verdict"]) == (TEXT.split(), "verified")
    assert len(rig.engine.questions) == 2


@pytest.mark.parametrize(
    "second_look", ["", "Other words that are not printed there", f"{LINES[2]} and not a penny more"]
)
def test_what_the_model_does_not_read_alike_is_quoted_and_stays_out(rig, second_look):
    text = " ".join(LINES[:2] + LINES[3:])
    result = read(rig, page_of(), text, second_look, Reply(status=400))
    assert result["markdown"] == text
    assert [(each["code"], each["second_reading"]) for each in result["warnings"]] == [("ink_without_words", LINES[2])]


ROWS = [["Item", "Count", "Price"], ["Tarred rope", "4", "36.00"], ["Buoy", "7", "58.10"], ["Brass bell", "2", "91.45"]]


def table_page(rows=ROWS):
    def paint(canvas):
        for down, row in enumerate(rows):
            for left, cell in zip((72, 250, 350), row, strict=True):
                paragraph(canvas, [cell], 100 + 20 * down, left=left) if cell else None

    return data_url(pdf(paint))


def pipes(rows):
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


@pytest.mark.parametrize(("write", "layout"), [(table_html, True), (pipes, False)], ids=["a region", "a whole page"])
@pytest.mark.parametrize(
    ("read_rows", "second_look"),
    [
        (ROWS[:3], "Brass bell 2 91.45"),
        (ROWS[:2] + ROWS[3:], "Buoy 7 58.10"),
        ([row[:2] for row in ROWS], "Price\n36.00\n58.10\n91.45"),
        ([row[::2] for row in ROWS], "Count\n4\n7\n2"),
        ([*ROWS[:2], ["Buoy", "", "58.10"], ROWS[3]], "7"),
        ([*ROWS[:3], ["Brass", "2", "91.45"]], "bell"),
    ],
    ids=["the last row", "a row", "the last column", "a column", "a cell", "a word"],
)
def test_what_a_table_lacks_enters_its_own_cells(rig, write, layout, read_rows, second_look):
    result = read(rig, table_page(), write(read_rows), second_look, label="table", layout=layout)
    assert (result["markdown"].split(), result["verdict"]) == (write(ROWS).split(), "verified")


@pytest.mark.parametrize(
    ("read_rows", "misplaced"),
    [
        ([ROWS[0], ["Tarred rope", "36.00", "4"], *ROWS[2:]], {"36.00", "4"}),
        ([ROWS[0], ["Tarred rope", "4", "58.10"], ["Buoy", "7", "36.00"], ROWS[3]], {"36.00", "58.10"}),
    ],
    ids=["in a row", "in a column"],
)
def test_two_values_that_changed_places_are_doubted(rig, read_rows, misplaced):
    result = read(rig, table_page(), table_html(read_rows), label="table")
    assert {(each["code"], each["text"]) for each in result["warnings"]} == {
        ("cell_misplaced", each) for each in misplaced
    }
    assert result["coverage"]["numbers_confirmed"] == 4


def test_a_debit_under_credit_is_doubted_and_a_second_reading_can_mend_it(rig):
    rows = [["Payee", "Debit", "Credit"], ["Rent", "400.00", ""], ["Wages", "", "950.00"], ["Power", "61.20", ""]]
    wrong = table_html([*rows[:3], ["Power", "", "61.20"]])
    (warning,) = read(rig, table_page(rows), wrong, label="table")["warnings"]
    assert warning["message"] == "The table has 61.20 in column 3, and it is printed in column 2."
    result = read(rig, table_page(rows), wrong, table_html(rows), "", label="table")
    assert (codes(result), result["markdown"]) == (["read_again"], table_html(rows))


def test_a_table_on_its_side_is_shown_to_the_model_upright(rig):
    def paint(canvas):
        paragraph(canvas, LINES, 100)
        canvas.translate(200, 100)
        canvas.rotate(90)
        for down, row in enumerate(ROWS):
            for left, cell in zip((0, 180, 280), row, strict=True):
                canvas.drawString(left, -20 * down, cell)

    rig.boxes([region(BOX), region((290, 450, 450, 890), "table")])
    rig.engine.answer = lambda question: table_html(ROWS) if "Table" in question.prompt else TEXT
    assert rig.parse(data_url(pdf(paint)))["verdict"] == "verified"
    assert [each.image.width > each.image.height for each in rig.engine.questions] == [True, True]


def test_the_print_in_a_picture_is_kept_and_can_be_searched_and_be_evidence(rig):
    page = page_of(LINES, lambda canvas: paragraph(canvas, ["Tarnwick Joinery"], 400, size=20))
    rig.boxes([region(BOX), region((100, 480, 500, 560), "image")])
    rig.engine.answer = lambda question: (
        '{"seller": "Tarnwick Joinery"}' if "response_format" in question.body else TEXT
    )
    result = rig.parse(page)
    assert (result["markdown"], result["verdict"], len(rig.engine.questions)) == (TEXT, "verified", 1)
    assert result["layout_json"][0][1]["print_in_picture"] == "Tarnwick Joinery"
    extracted = rig.run({"url": page, "schema": {"type": "object"}})
    assert extracted["verdict"] == "verified"
    assert is_on(extracted["evidence"]["/seller"]["bbox_2d"], (118, 505, 350, 535))
    scan = data_url(pdfium.PdfDocument(decode_data_url(page))[0].render(1.5).to_pil())
    searchable = pdfium.PdfDocument(decode_data_url(rig.parse(scan, pdf=True)["pdf"]))
    assert "Tarnwick Joinery" in searchable[0].get_textpage().get_text_bounded()


def test_an_answer_that_does_not_fit_stray_print_is_not_taken_for_it(rig):
    result = read(rig, page_of(LINES, with_a_heading), TEXT)
    assert (result["markdown"], codes(result)) == (TEXT, ["unread_ink"])
    assert is_on(result["warnings"][0]["bbox_2d"], (118, 86, 265, 110))


def test_a_page_that_the_model_calls_one_picture_is_read_in_blocks(granite):
    granite.answers(
        "<picture><loc_0><loc_0><loc_500><loc_500></picture>", f"<text><loc_0><loc_0><loc_500><loc_500>{TEXT}</text>"
    )
    result = granite.parse(page_of())
    assert (result["markdown"], [each["label"] for each in result["layout_json"][0]]) == (TEXT, ["image", "text"])


def test_a_heading_that_the_model_calls_a_picture_is_asked_for_as_text(granite):
    def answer(question):
        if question.image.height > 500:
            return f"<text>{''.join(f'<loc_{edge // 2}>' for edge in BOX)}{TEXT}</text>"
        return "Chapter Two" if "OCR" in question.prompt else "<picture><loc_0><loc_0><loc_500><loc_500></picture>"

    granite.engine.answer = answer
    assert granite.parse(page_of(LINES, with_a_heading))["markdown"] == f"Chapter Two\n\n{TEXT}"


def test_a_line_that_the_model_read_but_left_outside_its_box_is_not_doubled(granite):
    answers = {True: f"<text><loc_50><loc_55><loc_450><loc_98>{TEXT}</text>", False: LINES[-1]}
    granite.engine.answer = lambda question: answers[question.image.height > 100]
    assert granite.parse(page_of())["markdown"] == TEXT


@pytest.mark.parametrize("draw", NO_PRINT)
def test_the_model_is_not_asked_about_ink_that_is_no_print(rig, draw):
    content = pdf(lambda canvas: paragraph(canvas, LINES, 100, embedded_font("LiberationSerif-Regular.ttf")))
    page = pdfium.PdfDocument(content)[0].render(200 / 72).to_pil().convert("L")
    draw(page, 1)
    result = read(rig, data_url(page), TEXT, "Powered by TCPDF")
    assert (result["markdown"], codes(result), len(rig.engine.questions)) == (TEXT, [], 1)


def test_each_amount_that_stays_unread_is_named_and_is_asked_for_once(rig):
    def amounts(canvas):
        for top in (300, 400, 500):
            paragraph(canvas, ["0.74"], top, "Helvetica")

    rig.boxes([region(BOX)])
    looping = Reply("1 " * 50, "length")
    rig.engine.answer = lambda question: TEXT if question.image.width > 500 else looping
    result = rig.parse(page_of(LINES, amounts))
    assert (result["markdown"], codes(result), len(rig.engine.questions)) == (TEXT, ["number_missing"] * 3, 4)
    assert [each["bbox_2d"][1] for each in result["warnings"]] == pytest.approx([382, 508, 634], abs=8)
    assert sorted(each.body["max_tokens"] for each in rig.engine.questions)[2] < 150


def test_a_line_that_is_printed_twice_stands_twice(granite):
    page = page_of(LINES[:1], lambda canvas: paragraph(canvas, LINES[:1], 118))
    first = f"<text><loc_55><loc_62><loc_450><loc_73>{LINES[0]}</text>"
    granite.answers(first, LINES[0])
    assert granite.parse(page)["markdown"] == f"{LINES[0]}\n\n{LINES[0]}"
