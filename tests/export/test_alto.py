"""ALTO."""

import base64
from xml.etree import ElementTree

import pytest
from lxml import etree
from PIL import Image

from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.pages import coded_pdf, data_url, paragraph, pdf
from stand_ins.printed import is_on, printed_pages, prose

LINES = [" ".join(prose(seed, 9)) for seed in range(3)]
PIXELS, (PRINTED,) = next(printed_pages(pdf(lambda canvas: paragraph(canvas, LINES, 100))))
BLOCKS = [
    ("title", "Steel & Stone"),
    ("section_header_level_1", "1 Costs"),
    ("text", "Paid **in full**: $5, as $x^2$ shows.\x07"),
    ("list_item", "3. Timber"),
    ("list_item", "Oak", 90),
    ("list_item", "4. Nails"),
    ("otsl", "<ched>Item<ched>Price<lcel><nl><ucel><ched>Net<ched>Gross<nl><fcel>Tea<fcel>2.00<fcel>2.14<nl>"),
    ("formula", r"\frac{a}{b} = \sqrt{c}"),
    ("formula", r"\unknown{a}"),
    ("picture", ""),
]
ANSWER = "".join(
    f"<{tag}><loc_{indent[0] if indent else 50}><loc_{40 * row}><loc_450><loc_{40 * row + 30}>{text}</{tag}>"
    for row, (tag, text, *indent) in enumerate(BLOCKS, 1)
)


def file_of(result, ending):
    return base64.b64decode(result["files"][f"document{ending}"].partition(",")[2])


@pytest.fixture
def placed(rig):
    rig.boxes([region(PRINTED.box), region((0, 900, 500, 950), "image")])
    rig.answers(" ".join(LINES))
    return rig.parse(data_url(Image.fromarray(PIXELS)), formats=["hocr", "alto"])


def on_page(box):
    return [1000 * int(edge) / side for edge, side in zip(box, PIXELS.shape[1::-1] * 2, strict=True)]


def test_alto_has_lines_and_words_in_pixels(placed):
    root = ElementTree.fromstring(file_of(placed, ".alto.xml"))
    assert [
        " ".join(each.get("CONTENT", "") for each in line).split() for line in root.iterfind(".//{*}TextLine")
    ] == list(map(str.split, LINES))
    for word, (_, box) in zip(root.iterfind(".//{*}String"), PRINTED.words, strict=True):
        left, top, width, height = (int(word.get(key)) for key in ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
        assert is_on(on_page((left, top, left + width, top + height)), box)


def test_alto_is_valid_also_for_odd_text_and_failed_pages(placed, granite, shared):
    class Local(etree.Resolver):
        def resolve(self, url, _, context):
            return self.resolve_filename(str(shared / "alto" / url.rpartition("/")[2]), context)

    (parser := etree.XMLParser()).resolvers.add(Local())
    schema = etree.XMLSchema(etree.parse(shared / "alto/alto-4-4.xsd", parser))
    granite.reset()
    granite.answers(ANSWER, Reply(status=400))
    odd = granite.parse(data_url(coded_pdf([1, 2])), formats=["alto"], check_ink=False)
    for result in (placed, odd):
        schema.assertValid(etree.fromstring(file_of(result, ".alto.xml")))
