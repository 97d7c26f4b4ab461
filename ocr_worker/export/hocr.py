"""The export of a document's pages as hOCR 1.2."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ocr_worker import __version__
from ocr_worker.export.exports import Export, ExportInput
from ocr_worker.export.word_lines import add, in_pixels, lines_of
from ocr_worker.model.boxes import FULL_BOX, Box
from ocr_worker.model.page import Page

_CLASSES = "ocr_page ocr_carea ocr_par ocr_line ocrx_word ocr_photo"
_START = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html>\n'


def _files(written: ExportInput) -> dict[str, bytes]:
    root = Element("html", xmlns="http://www.w3.org/1999/xhtml")
    head, body = add(root, "head"), add(root, "body")
    add(head, "title", "OCR")
    add(head, "meta", "", **{"http-equiv": "Content-Type", "content": "text/html;charset=utf-8"})
    add(head, "meta", name="ocr-system", content=f"glm-ocr-worker {__version__}")
    add(head, "meta", name="ocr-capabilities", content=_CLASSES)
    for page in written.document.pages:
        _add_page(body, page)
    ElementTree.indent(root, " ")
    # An HTML parser takes <div/> for an opening tag.
    return {".hocr": (_START + ElementTree.tostring(root, "unicode", short_empty_elements=False) + "\n").encode()}


def _add_page(body: Element, page: Page) -> None:
    def bbox(box: Box) -> str:
        return "bbox {} {} {} {}".format(*in_pixels(page, box))

    title = f"{bbox(FULL_BOX)}; ppageno {page.number - 1}"
    sheet = add(body, "div", class_="ocr_page", id=f"page_{page.number}", title=title)
    for index, region in enumerate(page.regions):
        if region.kind == "image":
            add(sheet, "div", class_="ocr_photo", title=bbox(region.box))
        if lines := lines_of(region):
            area = add(sheet, "div", class_="ocr_carea", id=f"block_{page.number}_{index}", title=bbox(region.box))
            paragraph = add(area, "p", class_="ocr_par", title=bbox(region.box))
            for box, words in lines:
                line = add(paragraph, "span", class_="ocr_line", title=bbox(box))
                for word in words:
                    # Readers fail on a word with no box, so it gets that of its line.
                    add(line, "span", word.text, class_="ocrx_word", title=bbox(word.box or box))


EXPORT = Export("hocr", files=_files, media_type="text/vnd.hocr+html", needs_words=True)
