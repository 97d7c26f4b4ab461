"""The real, awkward files in ../shared/documents, against the answers in its SOURCES.md."""

import numpy as np
import pytest

from tests.rig import codes

LETTER, A4 = (612, 792), (595, 842)
# Pages, and the upright size in pixels or the shape in points.
EXPECTED = {
    "exif-6-rotated.jpg": (1, (1800, 1200)),
    "baiona_cmyk.jpg": (1, (640, 682)),
    "typewriter.png": (1, (4000, 2864)),
    "two-page.tif": (2, (612, 792)),
    "webp-test.webp": (1, (2000, 2829)),
    "arrow.heic": (1, (3024, 4032)),
    "rotated_skew.pdf": (1, LETTER),
    "ccitt.pdf": (1, LETTER),
    "poster.pdf": (1, (1800, 3600)),
    "c02-22.pdf": (1, (384, 471)),
    "truetype_font_nomapping.pdf": (1, LETTER),
    "password.pdf": (1, A4),
    "libreoffice-form.pdf": (1, A4),
    "multicolumn.pdf": (3, A4),
    "lincoln_letter.pdf": (1, (1837, 2267)),
    "small_page_size.pdf": (1, (180, 300)),
    "olmo2-pg4.pdf": (1, LETTER),
    "mathfuncs.pdf": (1, (792, 612)),
    "invoice.pdf": (1, LETTER),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_page_count_and_upright_size(rig, shared, name):
    pages, (width, height) = EXPECTED[name]
    result = rig.parse(str(shared / "documents" / name), password="openpassword", layout=False)
    assert [info["status"] for info in result["page_info"]] == ["ok"] * pages
    info = result["page_info"][0]
    if name.endswith(".pdf"):
        assert info["width"] / info["height"] == pytest.approx(width / height, 0.01)
        assert 1600 <= max(info["width"], info["height"]) <= 3500
    else:
        assert (info["width"], info["height"]) == (width, height)


def test_all_four_cardinal_pages_come_out_upright(rig, shared, program):
    program("tesseract")
    (upright,) = rig.seen(str(shared / "documents/cardinal.pdf"), pages=1)
    result = rig.parse(str(shared / "documents/cardinal.pdf"), rotate="auto", layout=False, check_ink=False)
    assert [info["rotation"] for info in result["page_info"]] == [0, 270, 180, 90]
    for question in rig.engine.questions[1:]:
        assert np.abs(np.asarray(question.image.reduce(16), float) - np.asarray(upright.reduce(16))).mean() < 3


def test_a_tinted_blank_scan_never_reaches_the_model(rig, shared):
    result = rig.parse(str(shared / "documents/blank_book_pg1.pdf"))
    assert result["markdown"] == ""
    assert result["page_info"][0]["status"] == "blank"
    assert result["complete"] is True
    assert rig.engine.questions == []


@pytest.mark.parametrize("name", ["truetype_font_nomapping.pdf", "small_page_size.pdf"])
def test_garbled_and_hidden_text_layers_are_distrusted(rig, shared, name):
    result = rig.parse(str(shared / "documents" / name), text_layer="use", check_ink=False)
    assert (result["markdown"], codes(result)) == ("text", ["text_layer_unused"])
