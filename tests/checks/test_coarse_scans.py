"""Print that was scanned too coarsely to show a decimal mark, with the real second reader."""

from collections import Counter

import pytest
from PIL import Image, ImageDraw, ImageFilter
from reportlab.lib.utils import ImageReader

from stand_ins.fonts import image_font
from stand_ins.pages import data_url, file_bytes, inside_a_form, pdf
from tests.checks.invoice_lines import printed

AMOUNTS = [f"{1 + each % 9}.{1 + each * 3 % 7}" for each in range(48)]


def coarse_scan():
    page = Image.new("L", (300, 300), 230)
    for index, amount in enumerate(AMOUNTS):
        place = (30 + 65 * (index % 4), 20 + 22 * (index // 4))
        ImageDraw.Draw(page).text(place, amount, 40, image_font("LiberationSerif-Regular.ttf", 9))
    return page.filter(ImageFilter.GaussianBlur(0.6))


def whole(canvas):
    canvas.drawImage(ImageReader(coarse_scan()), 0, 0, 300, 300)


def in_two_bands(canvas):
    for top in (0, 150):
        canvas.drawImage(ImageReader(coarse_scan().crop((0, top, 300, top + 150))), 0, 150 - top, 300, 150)


def with_a_logo(canvas):
    whole(canvas)
    canvas.drawImage(ImageReader(Image.new("L", (200, 200), 200)), 275, 5, 20, 20)


FILES = {
    "a PNG": lambda: file_bytes(coarse_scan()),
    "a PDF": lambda: pdf(whole, size=(300, 300)),
    "two bands": lambda: pdf(in_two_bands, size=(300, 300)),
    "with a logo": lambda: pdf(with_a_logo, size=(300, 300)),
    "in a corner of its page": lambda: pdf(whole),
    "inside a form": lambda: inside_a_form(pdf(whole, size=(300, 300))),
}


@pytest.mark.parametrize("name", FILES)
def test_no_number_is_confirmed_without_its_mark_however_a_pdf_enlarges_the_scan(rig, name):
    rig.answers(" ".join(AMOUNTS).replace(".", ""), "")
    result = rig.parse(data_url(FILES[name]()), words=True)
    verdicts = Counter(word["number"] for word in result["layout_json"][0][0]["words"])
    assert (verdicts["confirmed"], verdicts.total()) == (0, 48)


@pytest.mark.parametrize("place", [(0, 0, 612, 792), (0, 0, 612, 400)], ids=["its paper", "beside it"])
def test_another_picture_that_is_coarse_does_not_make_sharp_print_coarse(rig, place):
    def paint(canvas):
        canvas.drawImage(ImageReader(Image.new("L", (61, 79), 255)), *place)
        canvas.drawImage(ImageReader(printed(["We sent 24 crates"])), 50, 500, 360, 216)

    rig.answers("We sent 24 crates")
    assert rig.parse(data_url(pdf(paint)))["verdict"] == "verified"
