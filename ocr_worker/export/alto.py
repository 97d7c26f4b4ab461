"""The export of a document's pages as ALTO 4.4."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ocr_worker import __version__
from ocr_worker.export.exports import Export, ExportInput
from ocr_worker.export.word_lines import add, in_pixels, lines_of
from ocr_worker.markup.scripts import has_no_spaces
from ocr_worker.model.boxes import FULL_BOX, Box
from ocr_worker.model.page import Page


def _files(written: ExportInput) -> dict[str, bytes]:
    root = Element("alto", xmlns="http://www.loc.gov/standards/alto/ns-v4#", SCHEMAVERSION="4.4")
    description = add(root, "Description")
    add(description, "MeasurementUnit", "pixel")
    software = add(add(description, "Processing", ID="reading"), "processingSoftware")
    add(software, "softwareName", "glm-ocr-worker")
    add(software, "softwareVersion", __version__)
    layout = add(root, "Layout")
    for page in written.document.pages:
        _add_page(layout, page)
    ElementTree.indent(root, " ")
    return {".alto.xml": ElementTree.tostring(root, "UTF-8", xml_declaration=True) + b"\n"}


def _add_page(layout: Element, page: Page) -> None:
    def placed(parent: Element, tag: str, box: Box | None, **attributes: object) -> Element:
        if box:
            left, top, right, bottom = in_pixels(page, box)
            attributes |= {"HPOS": left, "VPOS": top, "WIDTH": right - left, "HEIGHT": bottom - top}
        return add(parent, tag, "", **attributes)

    about = {"ID": f"page_{page.number}", "PHYSICAL_IMG_NR": page.number, "WIDTH": page.width, "HEIGHT": page.height}
    about |= {"PRINTED_IMG_NR": page.label} if page.label else {}
    about |= {} if page.fully_read else {"QUALITY": "Damaged", "QUALITY_DETAIL": f"The reading is {page.status}."}
    space = placed(add(layout, "Page", "", **about), "PrintSpace", FULL_BOX)
    for index, region in enumerate(page.regions):
        if region.kind == "image":
            placed(space, "Illustration", region.box, ID=f"picture_{page.number}_{index}")
        if lines := lines_of(region):
            block = placed(space, "TextBlock", region.box, ID=f"block_{page.number}_{index}")
            for box, words in lines:
                line = placed(block, "TextLine", box)
                for position, word in enumerate(words):
                    if position and not (has_no_spaces(words[position - 1].text[-1]) and has_no_spaces(word.text[0])):
                        add(line, "SP")
                    placed(line, "String", word.box, CONTENT=word.text)


EXPORT = Export("alto", files=_files, media_type="application/xml", needs_words=True)
