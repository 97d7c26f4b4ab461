"""A table's cells, with the real second reader and a scripted vision model."""

import itertools
import json

import pytest
from PIL import Image, ImageDraw

from stand_ins.boxes import region
from stand_ins.fonts import image_font
from stand_ins.pages import data_url
from stand_ins.printed import table_html
from stand_ins.statements import statement
from tests.checks.invoice_lines import SCHEMA, printed, read
from tests.rig import codes


def cell_of_two_lines(first, second):
    page = printed([])
    draw, font = ImageDraw.Draw(page), image_font("LiberationSans-Regular.ttf", 30)
    for left, top, text in [
        *((60, 60, "Harbour fees"), (600, 60, "Amount"), (60, 140, "Berth and power")),
        *((600, 140, first), (600, 178, second), (60, 260, "Fresh water"), (600, 260, "28.40")),
    ]:
        draw.text((left, top), text, "black", font)
    return page


HTML_TABLE = (
    "<table><tr><td>Harbour fees</td><td>Amount</td></tr><tr><td>Berth and power</td><td>{}</td></tr>"
    "<tr><td>Fresh water</td><td>28.40</td></tr></table>"
)
PIPE_TABLE = "| Harbour fees | Amount |\n|---|---|\n| Berth and power | {} |\n| Fresh water | 28.40 |"


@pytest.mark.parametrize("table", [HTML_TABLE, PIPE_TABLE], ids=["html", "pipes"])
@pytest.mark.parametrize(
    ("first", "second"),
    [("310.00", "58.90"), ("ModelX3", "9B"), ("Box of 100", "x5"), ("310", "4"), ("Berth", "Power")],
)
def test_the_lines_of_a_cell_that_the_model_ran_together_are_parted(rig, table, first, second):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    result = read(
        rig,
        table.format(first + second),
        cell_of_two_lines(first, second),
        closer=first,
        check_ink=False,
        check_numbers=True,
    )
    assert result["markdown"] == table.format(f"{first}<br>{second}")
    assert codes(result) == ["number_corrected"]
    assert result["layout_json"][0][0]["numbers"] == "confirmed"


@pytest.mark.parametrize(("first", "second"), [("AB-2026-", "0042"), ("water", "proof")])
def test_a_word_that_goes_on_in_the_next_line_of_its_cell_stays_whole(rig, first, second):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    text = HTML_TABLE.format(first + second)
    assert (
        read(rig, text, cell_of_two_lines(first, second), closer=first, check_ink=False, check_numbers=True)["markdown"]
        == text
    )


def test_each_amount_of_a_parted_cell_is_evidence(rig):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    data = json.dumps({"goods": 310.0, "total": 58.9})
    rig.engine.answer = lambda question: (
        data if "response_format" in question.body else HTML_TABLE.format("310.0058.90")
    )
    result = rig.run({"url": data_url(cell_of_two_lines("310.00", "58.90")), "schema": SCHEMA})
    goods, total = (result["evidence"][each]["bbox_2d"] for each in ("/goods", "/total"))
    assert goods[3] <= total[1] + 5
    assert "no_evidence" not in codes(result)


def test_a_mended_cell_keeps_its_tables_markup(rig):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    table = (
        '<table><tr><td colspan="8">Boxes of paper</td><td>{}</td></tr><tr><td>Total</td><td>18.00</td></tr></table>'
    )
    result = read(rig, table.format(8), printed(["Boxes of paper          3", "Total          18.00"]), closer="3")
    assert result["markdown"] == table.format(3)


def test_a_table_whose_rows_are_its_columns_is_doubted_as_a_whole(rig):
    content, regions = statement(0, rows=5)
    rig.boxes([region(each.box, "table" if each.rows else "header") for each in regions])
    rig.answers(table_html(list(zip(*regions[-1].rows, strict=True))))
    result = rig.parse(data_url(content), headers_footers="skip")
    assert (codes(result), result["coverage"]["numbers_confirmed"]) == (["cell_misplaced"], 0)


def test_a_row_that_is_shifted_into_a_column_of_its_own_is_flagged(rig):
    rows = [("Charges", "2,220.00"), ("Tax", "133.20"), ("Insurance", "1,776.00"), ("Balance", "577.20")]
    page = Image.new("L", (1000, 400), 255)
    for (row, cells), column in itertools.product(enumerate(rows), (0, 1)):
        place = (60 + 600 * column, 60 + 70 * row)
        ImageDraw.Draw(page).text(place, cells[column], 0, image_font("LiberationSans-Regular.ttf", 30))
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    result = read(rig, table_html([("", *rows[0]), *((*each, "") for each in rows[1:])]), page)
    assert [each["text"] for each in result["warnings"] if each["code"] == "cell_misplaced"] == ["2,220.00"]
