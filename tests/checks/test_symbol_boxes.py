"""Checkboxes that were put into a Word file as symbols of Wingdings."""

import io

import docx
import pypdf
import pytest
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from pypdf.generic import NameObject

from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.libreoffice import saved_as
from stand_ins.pages import data_url

BOXES = [
    ("Wingdings", "A8", "☐ Offers by email"),
    ("Wingdings", "6F", "☐ Calls at home"),
    ("Wingdings", "FE", "☑ Letters twice yearly"),
    ("Wingdings", "FD", "☑ Visits without notice"),
    ("Wingdings 2", "A3", "☐ Sharing with partners"),
    ("Wingdings 2", "52", "☑ Keeping your address"),
    ("Wingdings 2", "54", "☑ Printing its name"),
]
# Here the same codes are a diamond, ≤ and Greek letters.
NO_BOXES = [("Symbol", code, "means something else") for code in ("A8", "A3", "6F", "78", "51", "52", "53", "54")]


@pytest.fixture(scope="module")
def form(libreoffice):
    """A PDF with a page for each size of print, and each of those lines on every page."""
    document = docx.Document()
    for size in (7, 11, 18):
        for index, (font, code, text) in enumerate(BOXES + NO_BOXES):
            paragraph = document.add_paragraph()
            paragraph.paragraph_format.page_break_before = index == 0
            symbol = OxmlElement("w:sym", {qn("w:font"): font, qn("w:char"): f"F0{code}"})
            paragraph.add_run().element.append(symbol)
            paragraph.add_run(" " + text.lstrip("☐☑ "))
            for run in paragraph.runs:
                run.font.size = docx.shared.Pt(size)
    document.save(file := io.BytesIO())
    return saved_as(libreoffice("writer"), "pdf", file.getvalue())


def with_the_font_named(name, content):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(content))
    (font,) = (
        each.get_object()
        for each in writer.pages[0]["/Resources"]["/Font"].values()
        if "OpenSymbol" in each.get_object()["/BaseFont"]
    )
    font[NameObject("/BaseFont")] = font["/FontDescriptor"][NameObject("/FontName")] = NameObject(f"/ABCDEF+{name}")
    writer.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("font", ["OpenSymbol", "Wingdings-Regular"])
@pytest.mark.parametrize("written", ["", "☐ ", "☑ "])
def test_each_box_has_its_true_state_and_no_other_symbol_becomes_one(rig, form, font, written):
    others = [text for *_, text in NO_BOXES]
    answer = "\n\n".join([*(written + text[2:] for *_, text in BOXES), *others])
    rig.boxes([region((0, 0, 1000, 1000))])
    rig.engine.answer = lambda question: answer if question.image.height > 1500 else Reply(status=400)
    result = rig.parse(data_url(with_the_font_named(font, form)))
    assert result["markdown"].split("\n\n") == [*(text for *_, text in BOXES), *others] * 3
