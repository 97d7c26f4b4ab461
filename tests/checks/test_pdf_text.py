"""A PDF's own text as the witness."""

import io

import pypdfium2 as pdfium
import pytest
from reportlab.lib.utils import ImageReader

from stand_ins.engine import Reply
from stand_ins.fonts import embedded_font, with_a_wrong_map
from stand_ins.pages import data_url, paragraph, pdf, text_image
from tests.printed_page import read
from tests.rig import Rig, codes

LINES = ["The harbour office has sent 38 crates of rope.", "Net 1,380.00 Tax 19 are due from Mrs Tarnwick."]
TEXT = " ".join(LINES)
WHOLE = [(0, 0, 1000, 1000)]


@pytest.fixture(scope="module")
def without_a_reader():
    with Rig(check_ink=True) as rig:
        yield rig


@pytest.fixture(params=["rig", "without_a_reader"])
def either(request):
    return request.getfixturevalue(request.param)


def letter(*more):
    font = embedded_font("LiberationSerif-Regular.ttf")
    return pdf(lambda canvas: [paragraph(canvas, LINES, 100, font), *(paint(canvas) for paint in more)])


def parse(rig, content, text, **fields):
    return read(rig, data_url(content), text, Reply(status=400), boxes=WHOLE, **fields)


def test_a_born_digital_page_is_verified_with_no_second_reader(without_a_reader):
    result = parse(without_a_reader, letter(), TEXT, words=True)
    assert (result["verdict"], result["warnings"]) == ("verified", [])
    assert {each["verdict"] for each in result["layout_json"][0][0]["words"]} == {"confirmed"}


@pytest.mark.parametrize(
    ("wrong", "doubts"),
    [
        (TEXT.replace("1,380", "1,330"), [("number_doubted", "1,330.00", "1,380.00")]),
        (TEXT.replace("Tarnwick", "Tamwick"), [("word_doubted", "Tamwick.", "Tarnwick.")]),
        (TEXT.replace("are due", "are not due"), [("words_without_ink", "not", None)]),
        (
            TEXT.replace("1,380.00 Tax 19", "19 Tax 1,380.00"),
            [("number_doubted", "19", "1,380.00"), ("number_doubted", "1,380.00", "19")],
        ),
    ],
    ids=["a digit", "a name", "a word more", "two numbers exchanged"],
)
def test_what_differs_from_it_is_doubted(either, wrong, doubts):
    result = parse(either, letter(), wrong)
    assert [(each["code"], each["text"], each.get("second_reading")) for each in result["warnings"]] == doubts


def test_a_job_that_names_the_layer_gets_its_own_code(without_a_reader):
    result = parse(without_a_reader, letter(), TEXT.replace("1,380", "1,330"), text_layer="check", check_ink=False)
    assert [(each["code"], each["message"]) for each in result["warnings"]] == [
        ("number_mismatch", "The model read 1,330.00 where the PDF has 1,380.00.")
    ]
    assert "1,330.00" in result["markdown"]


@pytest.mark.parametrize(
    "wrong",
    [lambda each: chr(ord(each) + 1), lambda each: {"3": "8", "8": "3"}.get(each, each)],
    ids=["every character", "two digits"],
)
def test_a_wrong_character_map_never_doubts_a_right_reading(either, request, wrong):
    result = parse(either, with_a_wrong_map(letter(), wrong), TEXT)
    assert (result["markdown"], [each for each in result["warnings"] if each["severity"] != "note"]) == (TEXT, [])
    assert result["verdict"] == ("verified" if "without" not in request.node.name else "unchecked")


def test_the_second_reader_sees_through_a_map_that_is_wrong_only_once(rig):
    content = with_a_wrong_map(letter(), lambda each: {"9": "7"}.get(each, each))
    assert parse(rig, content, TEXT)["verdict"] == "verified"


def with_a_scanned_part(canvas):
    canvas.drawImage(ImageReader(text_image(["Paid 412.60 by card"], (700, 150))), 60, 400, 250, 54)


def test_print_beside_the_text_is_read_by_the_second_reader(rig):
    assert parse(rig, letter(with_a_scanned_part), f"{TEXT}\nPaid 412.60 by card")["verdict"] == "verified"
    assert codes(parse(rig, letter(with_a_scanned_part), TEXT)) == ["number_missing", "ink_without_words"]


def test_without_the_second_reader_such_a_page_is_not_verified(without_a_reader):
    result = parse(without_a_reader, letter(with_a_scanned_part), TEXT)
    assert (result["page_info"][0]["verdict"], codes(result)) == ("unchecked", ["numbers_unchecked"])


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_page_is_turned_upright_by_its_own_text_or_by_the_second_reader(rig, without_a_reader, turn):
    (document := pdfium.PdfDocument(letter()))[0].set_rotation(turn)
    document.save(file := io.BytesIO())
    for worker, content in ((without_a_reader, file.getvalue()), (rig, document[0].render(1.5).to_pil())):
        result = parse(worker, content, TEXT)
        assert (result["page_info"][0]["rotation"], result["verdict"]) == (360 - turn, "verified")
    assert parse(without_a_reader, file.getvalue(), TEXT, rotate=0)["page_info"][0]["rotation"] == 0
