"""ALTO."""

from xml.etree import ElementTree

from lxml import etree

from stand_ins.engine import Reply
from stand_ins.pages import coded_pdf, data_url
from stand_ins.printed import is_on
from tests.export.samples import ANSWER, LINES, PRINTED, file_of, on_page, with_placed_words


def test_alto_has_lines_and_words_in_pixels(rig):
    root = ElementTree.fromstring(file_of(with_placed_words(rig), ".alto.xml"))
    assert [
        " ".join(each.get("CONTENT", "") for each in line).split() for line in root.iterfind(".//{*}TextLine")
    ] == list(map(str.split, LINES))
    for word, (_, box) in zip(root.iterfind(".//{*}String"), PRINTED.words, strict=True):
        left, top, width, height = (int(word.get(key)) for key in ("HPOS", "VPOS", "WIDTH", "HEIGHT"))
        assert is_on(on_page((left, top, left + width, top + height)), box)


def test_alto_is_valid_also_for_odd_text_and_failed_pages(rig, granite, shared):
    class Local(etree.Resolver):
        def resolve(self, url, _, context):
            return self.resolve_filename(str(shared / "alto" / url.rpartition("/")[2]), context)

    (parser := etree.XMLParser()).resolvers.add(Local())
    schema = etree.XMLSchema(etree.parse(shared / "alto/alto-4-4.xsd", parser))
    granite.reset()
    granite.answers(ANSWER, Reply(status=400))
    odd = granite.parse(data_url(coded_pdf([1, 2])), formats=["alto"], check_ink=False)
    for result in (with_placed_words(rig), odd):
        schema.assertValid(etree.fromstring(file_of(result, ".alto.xml")))
