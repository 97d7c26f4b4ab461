"""The Word file."""

import io

import docx
import pytest

from ocr_worker.export.word.equations import equation
from stand_ins.libreoffice import saved_as
from stand_ins.pages import coded_image, data_url
from tests.export.samples import ANSWER, file_of


@pytest.fixture
def word_result(granite):
    granite.reset()
    granite.answers(ANSWER)
    return granite.parse(data_url(coded_image(1).resize((800, 1000))), formats=["docx"], check_ink=False)


def test_a_word_file_has_real_headings_lists_tables_pictures_and_equations(word_result):
    document = docx.Document(io.BytesIO(file_of(word_result, ".docx")))
    title, heading, text, *items = document.paragraphs[:6]
    assert [(each.style.name, each.text) for each in (title, heading)] == [
        ("Heading 1", "Steel & Stone"),
        ("Heading 2", "1 Costs"),
    ]
    assert [(each.text, each.bold) for each in text.runs][:3] == [
        ("Paid ", None),
        ("in full", True),
        (": $5, as ", None),
    ]
    assert [(each.text, each._p.pPr.numPr.ilvl.val) for each in items] == [("Timber", 0), ("Oak", 1), ("Nails", 0)]
    (table,) = document.tables
    assert [[cell.text for cell in row.cells] for row in table.rows] == [
        ["Item", "Price", "Price"],
        ["Item", "Net", "Gross"],
        ["Tea", "2.00", "2.14"],
    ]
    assert [len(document.element.xpath(path)) for path in ("//m:oMath", "//m:f", "//m:rad", "//w:tblHeader")] == [
        2,
        1,
        1,
        2,
    ]
    assert r"\unknown{a}" in [each.text for each in document.paragraphs]
    assert len(document.inline_shapes) == 1
    assert "![" not in word_result["markdown"]


@pytest.mark.long
def test_libreoffice_shows_the_numbers_that_were_printed(word_result, libreoffice):
    text = saved_as(libreoffice("writer"), "txt", file_of(word_result, ".docx")).decode()
    assert "3. Timber ◦ Oak 4. Nails" in " ".join(text.split())


@pytest.mark.parametrize(
    "latex",
    [
        r"\sum_{i=1}^{n} x_i",
        r"\begin{pmatrix} a & b \\ c & d \end{pmatrix}",
        r"\begin{aligned} a &= b \\ c &< d \end{aligned}",
        r"\underbrace{a+b}_{c}",
        r"\vec{v} \cdot \hat{n}",
        r"\int_0^\infty e^{-x}\,dx",
    ],
)
def test_common_formulas_become_equations(latex):
    assert equation(latex) is not None
