"""`fast`: the model reads only what the witness is unsure of."""

import pypdfium2 as pdfium
import pytest

from stand_ins.boxes import region
from stand_ins.contract import Line
from stand_ins.fonts import embedded_font, with_a_wrong_map
from stand_ins.pages import data_url, paragraph, pdf
from stand_ins.replay import recorded
from tests.rig import codes

FIRST = ["The harbour office opens at nine on each working day."]
PLAIN = ["The total of 1,250.00 is owed under the inter-", "national rules of the well-known body of trade."]
TEXT = "The total of 1,250.00 is owed under the international rules of the well-known body of trade."
BOXES = [(100, 90, 900, 130), (100, 240, 900, 310)]


def as_pdf(lines=PLAIN, more=lambda canvas: None):
    font = embedded_font("LiberationSerif-Regular.ttf")
    return pdf(lambda canvas: [paragraph(canvas, FIRST, 80, font), paragraph(canvas, lines, 200, font), more(canvas)])


def page(lines=PLAIN, more=lambda canvas: None, *, is_a_scan=True):
    content = as_pdf(lines, more)
    return data_url(pdfium.PdfDocument(content)[0].render(2.3).to_pil() if is_a_scan else content)


def read(rig, source, boxes=BOXES, label="text", **fields):
    rig.boxes([region(boxes[0]), *(region(each, label) for each in boxes[1:])])
    rig.answers(FIRST[0])
    return rig.parse(source, fast=True, **fields)


@pytest.mark.parametrize("check_ink", [True, False])
def test_scanned_prose_needs_no_model_and_is_unchecked(rig, check_ink):
    result = read(rig, page(), check_ink=check_ink)
    assert (result["markdown"], rig.engine.questions) == (f"{FIRST[0]}\n\n{TEXT}", [])
    assert [each["source"] for each in result["layout_json"][0]] == ["second_reader"] * 2
    assert (result["verdict"], result["coverage"]["words_confirmed"], codes(result)) == ("unchecked", 0, [])


def test_its_words_have_boxes_and_none_is_confirmed(rig):
    words = read(rig, page(), words=True)["layout_json"][0][1]["words"]
    assert {(bool(each["bbox_2d"]), each["verdict"]) for each in words} == {(True, "unchecked")}


@pytest.mark.parametrize("check_ink", [True, False])
def test_a_pdfs_own_text_needs_no_model_once_the_second_reader_has_proved_its_font(rig, check_ink):
    result = read(rig, page(is_a_scan=False), check_ink=check_ink)
    assert [each["source"] for each in result["layout_json"][0]] == ["text_layer"] * 2
    assert (result["markdown"], rig.engine.questions) == (f"{FIRST[0]}\n\n{TEXT}", [])
    assert result["verdict"] == "verified" or not check_ink


@pytest.mark.parametrize(("shown", "claimed"), [("5", "8"), (",", "."), ("l", "t")])
def test_one_character_that_a_font_maps_wrongly_is_never_taken(rig, shown, claimed):
    content = with_a_wrong_map(as_pdf(), lambda each: claimed if each == shown else each)
    rig.boxes(list(map(region, BOXES)))
    rig.answers(TEXT)
    result = rig.parse(data_url(content), fast=True)
    assert [each["source"] for each in result["layout_json"][0]] == ["text_layer", "model"]
    assert (result["markdown"], result["verdict"]) == (f"{FIRST[0]}\n\n{TEXT}", "verified")


def raised(canvas):
    line = Line(canvas, 552, size=11)
    line.add("The hall has 40 m")
    line.add("2", raised=True)


def blot(canvas):
    canvas.circle(140, 584, 6, stroke=0, fill=1)


def scrawl(canvas):
    canvas.bezier(400, 560, 410, 600, 420, 540, 430, 585)


@pytest.mark.parametrize(
    "source",
    [
        lambda: page(["Настоящий договор составлен в двух экземплярах."]),
        lambda: page(["The energy is given by E = m + 2 for each of them."]),
        lambda: page(
            ["Rope                                        12.50", "Buoy                                        30.00"]
        ),
        *(lambda more=more: page(more=more) for more in (raised, blot, scrawl)),
    ],
    ids=["another script", "a formula", "columns", "a raised digit", "a blot", "a scrawl"],
)
def test_anything_but_sure_prose_goes_to_the_model(rig, source):
    first, second, *_ = read(rig, source(), check_ink=False)["layout_json"][0]
    assert (first["source"], second["source"]) == ("second_reader", "model")


def test_a_table_goes_to_the_model(rig):
    assert read(rig, page(), label="table", check_ink=False)["layout_json"][0][1]["source"] == "model"


def test_a_line_that_runs_through_two_regions_is_in_neither(rig):
    result = read(rig, page(), [BOXES[0], (100, 240, 300, 310), (300, 240, 900, 310)], check_ink=False)
    assert [each["source"] for each in result["layout_json"][0]] == ["second_reader", "model", "model"]


def test_without_regions_it_says_that_it_saved_nothing(rig):
    assert codes(read(rig, page(), layout=False, check_ink=False)) == ["text_layer_unused"]


def test_handwriting_goes_to_the_model(rig, shared):
    _, recorded_regions = recorded(shared / "replay", "handwritten")
    rig.boxes([box for box, _ in recorded_regions])
    rig.answers("text")
    result = rig.parse(str(shared / "replay/handwritten.png"), fast=True, check_ink=False)
    assert {each["source"] for each in result["layout_json"][0]} == {"model"}
