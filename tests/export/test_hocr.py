"""hOCR."""

from xml.etree import ElementTree

from stand_ins.printed import is_on
from tests.export.samples import LINES, PIXELS, PRINTED, file_of, on_page, with_placed_words


def test_hocr_has_lines_and_words_in_pixels(rig):
    root = ElementTree.fromstring(file_of(with_placed_words(rig), ".hocr"))
    assert root.find(".//*[@class='ocr_page']").get("title") == "bbox 0 0 {} {}; ppageno 0".format(*PIXELS.shape[1::-1])
    assert [" ".join(word.text for word in line) for line in root.iterfind(".//*[@class='ocr_line']")] == LINES
    for word, (_, box) in zip(root.iterfind(".//*[@class='ocrx_word']"), PRINTED.words, strict=True):
        assert is_on(on_page(word.get("title").split()[1:]), box)
