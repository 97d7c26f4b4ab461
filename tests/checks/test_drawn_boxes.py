"""Checkboxes that a PDF draws as lines, as a flattened form does."""

import pytest

from stand_ins.boxes import region
from stand_ins.contract import Line
from stand_ins.pages import data_url, pdf
from tests.rig import codes

LABEL = "We may write to you"


def read(rig, paint, written=""):
    rig.boxes([region((0, 100, 1000, 200))])
    rig.engine.answer = lambda question: written + LABEL
    return rig.parse(data_url(pdf(lambda canvas: (Line(canvas, 672).add(LABEL), paint(canvas)))))


def square(canvas):
    canvas.rect(55, 671, 10, 10)


def rounded_and_grey(canvas):
    canvas.setStrokeGray(0.45)
    canvas.roundRect(55, 671, 9, 9, 1.5)


@pytest.mark.parametrize("paint", [square, rounded_and_grey])
@pytest.mark.parametrize("written", ["", "□ ", "☑ "])
def test_an_empty_box_is_unticked_whatever_the_model_wrote(rig, paint, written):
    result = read(rig, paint, written)
    assert (result["markdown"], codes(result)) == (f"☐ {LABEL}", [])


OTHERS = {
    "a cross": lambda canvas: (square(canvas), canvas.lines([(55, 671, 65, 681), (55, 681, 65, 671)])),
    "a tick": lambda canvas: (square(canvas), canvas.lines([(57, 676, 60, 673), (60, 673, 63, 679)])),
    "a stroke from its edge": lambda canvas: (square(canvas), canvas.line(55, 671, 62, 678)),
    "a typed letter": lambda canvas: (square(canvas), Line(canvas, 673.5, size=9, x=57.5).add("x")),
    "a filled square": lambda canvas: canvas.rect(55, 671, 10, 10, fill=1),
    "a circle": lambda canvas: canvas.circle(60, 676, 5),
    "a small bullet": lambda canvas: canvas.rect(60, 674, 4, 4),
    "far from the text": lambda canvas: canvas.rect(400, 671, 10, 10),
}


@pytest.mark.parametrize("name", OTHERS)
def test_anything_else_stays_as_the_model_read_it(rig, name):
    markdown = read(rig, OTHERS[name], "☑ ")["markdown"]
    assert (markdown.startswith("☑"), "☐" in markdown) == (True, False)


def test_an_empty_box_never_takes_the_tick_of_the_box_beside_it(rig):
    def paint(canvas):
        end = Line(canvas, 672).add("Smoker")[2]
        canvas.rect(end + 15, 671, 9, 9)
        canvas.rect(left := end + 39, 671, 9, 9)
        canvas.lines([(left, 671, left + 9, 680), (left, 680, left + 9, 671)])
        Line(canvas, 672, x=left + 11).add("Never")

    rig.boxes([region((0, 100, 1000, 200))])
    rig.answers("Smoker ☐ ☑ Never")
    assert rig.parse(data_url(pdf(paint)))["markdown"] == "Smoker ☐ ☑ Never"


def test_a_square_in_a_charts_legend_is_no_checkbox(rig):
    def paint(canvas):
        Line(canvas, 730).add("Letters by month")
        Line(canvas, 672).add("Sent")
        square(canvas)
        canvas.rect(72, 340, 400, 300, fill=1)

    rig.boxes([region((0, 50, 1000, 95)), region((0, 100, 1000, 600), "chart")])
    rig.answers("Letters by month")
    result = rig.parse(data_url(pdf(paint)))
    assert ("☐" in result["markdown"], result["layout_json"][0][1]["print_in_picture"]) == (False, "Sent")
