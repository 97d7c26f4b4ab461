"""hOCR."""

import base64
from xml.etree import ElementTree

import pytest
from PIL import Image

from stand_ins.boxes import region
from stand_ins.pages import data_url, paragraph, pdf
from stand_ins.printed import is_on, printed_pages, prose

LINES = [" ".join(prose(seed, 9)) for seed in range(3)]
PIXELS, (PRINTED,) = next(printed_pages(pdf(lambda canvas: paragraph(canvas, LINES, 100))))


def file_of(result, ending):
    return base64.b64decode(result["files"][f"document{ending}"].partition(",")[2])


@pytest.fixture
def placed(rig):
    rig.boxes([region(PRINTED.box), region((0, 900, 500, 950), "image")])
    rig.answers(" ".join(LINES))
    return rig.parse(data_url(Image.fromarray(PIXELS)), formats=["hocr", "alto"])


def on_page(box):
    return [1000 * int(edge) / side for edge, side in zip(box, PIXELS.shape[1::-1] * 2, strict=True)]


def test_hocr_has_lines_and_words_in_pixels(placed):
    root = ElementTree.fromstring(file_of(placed, ".hocr"))
    assert root.find(".//*[@class='ocr_page']").get("title") == "bbox 0 0 {} {}; ppageno 0".format(*PIXELS.shape[1::-1])
    assert [" ".join(word.text for word in line) for line in root.iterfind(".//*[@class='ocr_line']")] == LINES
    for word, (_, box) in zip(root.iterfind(".//*[@class='ocrx_word']"), PRINTED.words, strict=True):
        assert is_on(on_page(word.get("title").split()[1:]), box)
