import io
import json
import math

import pypdfium2 as pdfium
import pytest
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from stand_ins.boxes import region
from stand_ins.pages import data_url, inside_a_form, paragraph, pdf, text_image
from tests.rig import codes

# There is no second reader here, so the model must prove each character.
PROOF = ["The first paragraph: a busy, well-known clerk quoted AB-7-IN-TO. Please pay 1,250.46 or 9 more."]
LINES = ["The total of 1,250.00 is owed under the inter-", "national rules of a well-known body of trade."]


def read(rig, paint, *, label="text", proof=PROOF[0], turn=0, saved=bytes, **fields):
    """A page with a first paragraph that the model reads as `proof`, and a second that `paint` draws."""
    found = []

    def page(canvas):
        if turn:
            canvas.translate(792, 0)
            canvas.rotate(turn)
        found.append(paragraph(canvas, PROOF, 80))
        found.append(paint(canvas))

    document = pdfium.PdfDocument(pdf(page, size=(792, 612) if turn else (612, 792)))
    document[0].set_rotation(turn)
    document.save(file := io.BytesIO())
    rig.boxes([region(found[0]), region(found[1], label)])
    rig.engine.answer = lambda question: proof if question.image.height < 70 else "from the model"
    return rig.parse(data_url(saved(file.getvalue())), **{"text_layer": "use"} | fields)["layout_json"][0][1]


def plain(canvas):
    return paragraph(canvas, LINES, 200)


@pytest.mark.parametrize("turn", [0, 90])
def test_plain_text_comes_from_the_pdf_once_its_font_is_proved(rig, turn):
    second = read(rig, plain, turn=turn)
    assert (
        second["content"]
        == "The total of 1,250.00 is owed under the international rules of a well-known body of trade."
    )
    assert (second["source"], len(rig.engine.questions)) == ("text_layer", 1)


def test_a_font_whose_letters_are_not_what_it_shows_is_never_used(rig):
    assert read(rig, plain, proof="Uif gjstu qbsbhsbqi mfut uif npefm qspwf")["source"] == "model"


def test_a_character_that_has_not_been_proved_goes_to_the_model(rig):
    assert read(rig, lambda canvas: paragraph(canvas, ["The total is 1,258.00", LINES[1]], 200))["source"] == "model"


def test_a_character_that_the_model_reads_as_another_is_not_proved(rig):
    assert read(rig, plain, proof=PROOF[0].replace("5", "3"))["source"] == "model"


def test_a_few_characters_in_another_font_need_their_own_proof(rig):
    def paint(canvas):
        box = paragraph(canvas, ["The total is", LINES[1]], 200)
        left = 72 + canvas.stringWidth("The total is ")
        canvas.setFont("Times-Bold", 11)
        canvas.drawString(left, 581, "250")
        return box

    assert read(rig, paint)["source"] == "model"


def hidden_over_a_scan(canvas):
    canvas.drawImage(ImageReader(text_image(LINES, (700, 150))), 60, 555, 250, 45)
    return plain(canvas)


def invisible(canvas):
    text = canvas.beginText(72, 575)
    text.setTextRenderMode(3)
    text.textOut("Words that nobody sees")
    box = plain(canvas)
    canvas.drawText(text)
    return box


def blacked_out(canvas):
    box = plain(canvas)
    canvas.setFillColorRGB(1, 1, 1)
    canvas.rect(125, 578, 42, 13, stroke=0, fill=1)
    return box


def superscript(canvas):
    box = paragraph(canvas, ["The area is 10", LINES[1]], 200)
    canvas.setFont("Times-Roman", 7)
    canvas.drawString(137, 585, "2")
    return box


def struck_out(canvas):
    box = plain(canvas)
    canvas.setLineWidth(0.4)
    canvas.line(125, 584, 165, 584)
    return box


def drawn_mark(canvas):
    box = paragraph(canvas, ["Accepted:", LINES[1]], 200)
    canvas.lines(
        [(140 + step, 584 + 5 * math.sin(step), 141 + step, 584 + 5 * math.sin(step + 1)) for step in range(30)]
    )
    return box


@pytest.mark.parametrize("paint", [hidden_over_a_scan, invisible, blacked_out, superscript, drawn_mark, struck_out])
def test_anything_doubtful_goes_to_the_model(rig, paint):
    second = read(rig, paint)
    assert (second["content"], second["source"]) == ("from the model", "model")


def test_a_form_object_hides_no_picture_behind_its_text(rig):
    def on_a_pale_picture(canvas):
        canvas.drawImage(ImageReader(text_image([], (700, 150))), 60, 555, 250, 45)
        return plain(canvas)

    sources = [read(rig, each, saved=inside_a_form)["source"] for each in (plain, on_a_pale_picture)]
    assert sources == ["text_layer", "model"]


def test_a_raised_digit_stays_raised(rig):
    def paint(canvas):
        paragraph(canvas, ["The area is 10"], 200)
        left = 72 + canvas.stringWidth("The area is 10")
        canvas.setFont("Times-Roman", 7)
        canvas.drawString(left, 585, "2")
        return (100, 240, 900, 310)

    second = read(rig, paint)
    assert (second["content"], second["source"]) == ("The area is 10²", "text_layer")


@pytest.mark.parametrize("label", ["table", "display_formula", "algorithm"])
def test_tables_formulas_and_code_go_to_the_model(rig, label):
    assert read(rig, plain, label=label)["source"] == "model"


def thin_bar(canvas):
    box = plain(canvas)
    canvas.rect(125, 581, 42, 6, stroke=0, fill=1)
    return box


def one_digit_whited_out(canvas):
    box = plain(canvas)
    canvas.setFillColorRGB(1, 1, 1)
    canvas.rect(72 + canvas.stringWidth("The total of 1,2"), 579, 5.5, 12, stroke=0, fill=1)
    return box


def overprinted(canvas):
    box = one_digit_whited_out(canvas)
    canvas.setFillColorRGB(0, 0, 0)
    canvas.drawString(72 + canvas.stringWidth("The total of 1,2"), 581, "9")
    return box


@pytest.mark.parametrize("paint", [thin_bar, one_digit_whited_out, overprinted, blacked_out])
def test_covered_text_is_neither_used_nor_quoted(rig, paint):
    assert read(rig, paint)["source"] == "model"
    rig.boxes([region((0, 0, 1000, 1000))])
    rig.answers(" ".join(LINES).replace("1,250.00", "1,290.00"))
    assert "1,250" not in json.dumps(rig.parse(data_url(pdf(paint)), text_layer="check", check_ink=True, words=True))


def test_underlined_text_on_a_tint_is_trusted(rig):
    def paint(canvas):
        canvas.setFillGray(0.85)
        canvas.rect(0, 500, 612, 150, stroke=0, fill=1)
        canvas.setFillGray(0)
        canvas.line(72, 579, 290, 579)
        return plain(canvas)

    rig.answers(" ".join(LINES).replace("1,250", "1,260"))
    assert codes(rig.parse(data_url(pdf(paint)), text_layer="check", check_ink=False)) == ["number_mismatch"]


def test_words_with_a_gap_and_no_space_go_to_the_model(rig):
    def paint(canvas):
        box, left = paragraph(canvas, ["", LINES[1]], 200), 72
        for word in ["the", "total", "is", "owed"]:
            canvas.drawString(left, 581, word)
            left += canvas.stringWidth(word) + gap
        return box

    for gap in (1.7, 2, 2.4, 3):  # noqa: B007
        second = read(rig, paint)
        assert second["source"] == "model" or second["content"].startswith("the total is owed"), second


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [("AB-2026-", "4471", "AB-2026-4471"), ("7-IN-", "TO", "7-IN-TO"), ("a -", "b", "a - b")],
)
def test_a_code_that_a_line_breaks_stays_one_word(rig, end, start, joined):
    lines = [f"Please quote the order number {end}", f"{start} in each letter that you send."]
    assert joined in read(rig, lambda canvas: paragraph(canvas, lines, 200))["content"]


def test_chinese_lines_join_with_no_space(rig, fonts):
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    proof, lines, found = (
        "港口办公室每个工作日上午九点开始办理货物进出口手续。",
        ["请提前准备好所有的", "单据和证明文件。"],
        [],
    )
    source = pdf(
        lambda canvas: found.extend(
            paragraph(canvas, each, top, "STSong-Light") for each, top in (([proof], 80), (lines, 200))
        )
    )
    rig.boxes(list(map(region, found)))
    rig.answers(proof)
    assert rig.parse(data_url(source), text_layer="use")["markdown"] == f"{proof}\n\n{''.join(lines)}"


def test_a_font_is_proved_for_one_file_only(rig):
    found = []
    files = [
        pdf(lambda canvas, line=line: found.append(paragraph(canvas, [line], 80)))
        for line in (PROOF[0], PROOF[0].upper()[:30])
    ]
    rig.boxes([region(found[0])])
    rig.answers(PROOF[0])
    result = rig.run({"urls": list(map(data_url, files)), "text_layer": "use"})
    assert [page[0]["source"] for page in result["layout_json"]] == ["model", "model"]
