import io
import math

import pypdfium2 as pdfium
import pytest
from reportlab.lib.utils import ImageReader

from stand_ins.boxes import region
from stand_ins.pages import data_url, paragraph, pdf, sentence, text_image
from tests.rig import codes

PROOF = ["The first paragraph lets the model prove the font."]
LINES = ["The total of 1,250.00 is owed under the inter-", "national rules of a well-known body of trade."]


def read(rig, paint, *, label="text", proof=PROOF[0], turn=0, **fields):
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
    return rig.parse(data_url(file.getvalue()), **{"text_layer": "use"} | fields)["layout_json"][0][1]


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


def drawn_mark(canvas):
    box = paragraph(canvas, ["Accepted:", LINES[1]], 200)
    canvas.lines(
        [(140 + step, 584 + 5 * math.sin(step), 141 + step, 584 + 5 * math.sin(step + 1)) for step in range(30)]
    )
    return box


@pytest.mark.parametrize("paint", [hidden_over_a_scan, invisible, blacked_out, superscript, drawn_mark])
def test_anything_doubtful_goes_to_the_model(rig, paint):
    second = read(rig, paint)
    assert (second["content"], second["source"]) == ("from the model", "model")


@pytest.mark.parametrize("label", ["table", "display_formula", "algorithm"])
def test_tables_formulas_and_code_go_to_the_model(rig, label):
    assert read(rig, plain, label=label)["source"] == "model"


def test_check_also_covers_regions_with_other_ink(rig):
    rig.answers("costs 1,260.00")
    assert codes(rig.parse(data_url(pdf(drawn_mark)), text_layer="check")) == ["number_mismatch"]


def test_check_warns_where_a_number_differs(rig):
    source = data_url(pdf(lambda canvas: paragraph(canvas, [f"{sentence(1)} costs 1,250.00", "and -3 more"], 90)))
    rig.answers("<table><tr><td colspan='2'>costs 1,250.00</td><td>−3</td></tr></table>")
    assert codes(rig.parse(source, text_layer="check")) == []
    rig.answers("costs 1,260.00 and -3 more")
    result = rig.parse(source, text_layer="check")
    assert result["warnings"] == [
        {
            "code": "number_mismatch",
            "message": "The model read 1,260.00 where the PDF has 1,250.00.",
            "page": 1,
            "region": 0,
        }
    ]
    assert result["markdown"] == "costs 1,260.00 and -3 more"
