"""Print outside every region is read, as a region of its own."""

import pypdfium2 as pdfium
import pytest

from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.marks import NO_PRINT
from stand_ins.pages import data_url, paragraph, pdf
from stand_ins.printed import is_on
from tests.printed_page import BOX, LINES, TEXT, page_of, read
from tests.rig import codes


def with_a_heading(canvas):
    paragraph(canvas, ["Chapter Two"], 66, "Times-Bold", 16)


def test_print_outside_every_region_is_read_at_its_place(rig):
    def more(canvas):
        paragraph(canvas, ["Signed by the harbour master"], 400)
        paragraph(canvas, ["Page 12 of 30"], 760)

    answers = {1: "Page 12 of 30", 2: "Chapter Two", 4: "Signed by the harbour master"}
    rig.boxes([region(BOX)])
    rig.engine.answer = lambda question: answers.get(
        {8: 1, 7: 1, 9: 2, 10: 2, 14: 4, 13: 4}.get(question.image.width // 28), TEXT
    )
    result = rig.parse(page_of(LINES, with_a_heading, more))
    assert (result["markdown"], codes(result)) == (f"Chapter Two\n\n{TEXT}\n\nSigned by the harbour master", [])
    assert [each["native_label"] for each in result["layout_json"][0]] == [
        "stray_text",
        "text",
        "stray_text",
        "stray_text",
    ]
    assert result["layout_json"][0][-1]["content"] == "Page 12 of 30"


@pytest.mark.parametrize("picture", [(0, 400, 150, 700), (330, 400, 900, 700)], ids=["on the left", "on the right"])
def test_a_word_that_a_pictures_box_cuts_is_read_whole(rig, picture):
    boxes = []
    page = page_of(LINES, lambda canvas: boxes.append(paragraph(canvas, ["Harbourside developments"], 400, size=14)))
    rig.boxes([region(BOX), region(picture, "image")])
    rig.engine.answer = lambda question: TEXT if question.image.height > 100 else "Harbourside developments"
    (stray,) = [each for each in rig.parse(page)["layout_json"][0] if each["native_label"] == "stray_text"]
    assert stray["bbox_2d"][::2] == pytest.approx(boxes[0][::2], abs=6)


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


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("draw", NO_PRINT)
def test_the_model_is_not_asked_about_ink_that_is_no_print(rig, fonts, draw, seed):
    page = (
        pdfium.PdfDocument(pdf(lambda canvas: paragraph(canvas, LINES, 100)))[0].render(200 / 72).to_pil().convert("L")
    )
    draw(page, seed)
    result = read(rig, data_url(page), TEXT, "Powered by TCPDF")
    assert (result["markdown"], codes(result), len(rig.engine.questions)) == (TEXT, [], 1)


def test_all_that_stays_unread_gives_one_warning_and_is_asked_for_once(rig):
    def amounts(canvas):
        for top in (300, 400, 500):
            paragraph(canvas, ["0.74"], top, "Helvetica")

    rig.boxes([region(BOX)])
    looping = Reply("1 " * 50, "length")
    rig.engine.answer = lambda question: TEXT if question.image.width > 500 else looping
    result = rig.parse(page_of(LINES, amounts))
    assert (result["markdown"], codes(result), len(rig.engine.questions)) == (TEXT, ["unread_ink"], 4)
    assert result["warnings"][0]["bbox_2d"][1::2] == pytest.approx([378, 650], abs=8)
    assert sorted(each.body["max_tokens"] for each in rig.engine.questions)[2] < 150


def test_a_line_that_is_printed_twice_stands_twice(granite):
    page = page_of(LINES[:1], lambda canvas: paragraph(canvas, LINES[:1], 118))
    first = f"<text><loc_55><loc_62><loc_450><loc_73>{LINES[0]}</text>"
    granite.answers(first, LINES[0])
    assert granite.parse(page)["markdown"] == f"{LINES[0]}\n\n{LINES[0]}"
