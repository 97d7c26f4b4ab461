"""DOCX, hOCR and ALTO, page labels, and what spreadsheets do with text."""

import base64
import csv
import io
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import docx
import openpyxl
import pypdf
import pytest
from lxml import etree
from openpyxl.utils.escape import unescape
from PIL import Image

from ocr_worker.client import Client
from ocr_worker.export.spreadsheets import csv_file
from ocr_worker.export.word.equations import equation
from ocr_worker.export.workbooks import Workbook
from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.pages import coded_image, coded_pdf, data_url, paragraph, pdf
from stand_ins.printed import is_on, printed_pages, prose
from tests.commands import run, write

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
def test_libreoffice_shows_the_numbers_that_were_printed(word_result, libreoffice, tmp_path):
    (tmp_path / "a.docx").write_bytes(file_of(word_result, ".docx"))
    command = [
        libreoffice("writer"),
        f"-env:UserInstallation={tmp_path.as_uri()}/p",
        "--headless",
        "--convert-to",
        "txt",
    ]
    subprocess.run([*command, "a.docx"], cwd=tmp_path, check=True, capture_output=True)
    assert "3. Timber ◦ Oak 4. Nails" in " ".join((tmp_path / "a.txt").read_text().split())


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


def test_a_folder_makes_them_from_its_stored_pages(engine):
    write("a.pdf", coded_pdf([1, 2]))
    run("parse", "a.pdf", "-o", "out")
    engine.questions.clear()
    assert run("parse", "a.pdf", "-o", "out", "--formats", "text,docx,hocr,alto").returncode == 0
    assert engine.questions == []
    assert [each.text for each in docx.Document("out/a.pdf.docx").paragraphs if each.text] == ["code 1", "code 2"]
    assert all("code" in Path(f"out/a.pdf.{ending}").read_text() for ending in ("txt", "hocr", "alto.xml"))


def test_page_labels_reach_pages_and_chunks_also_when_the_client_cuts_the_file(rig, server):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(coded_pdf(range(6))))
    writer.set_page_label(0, 1, "/r", start=3)
    writer.set_page_label(2, 5, "/D", "A-")
    writer.write(file := io.BytesIO())
    with Client(server.url, api_key="first") as client:
        results = [
            rig.parse(data_url(file.getvalue()), pages="2,5", chunks=True),
            client.parse(file.getvalue(), pages="2,5", chunks=True),
        ]
    for result in results:
        assert [each["label"] for each in result["page_info"]] == result["chunks"][0]["page_labels"] == ["iv", "A-3"]
    assert "label" not in rig.parse(data_url(coded_pdf([1])))["page_info"][0]


def in_csv(text):
    return next(csv.reader(io.StringIO(csv_file([[text]]).decode("utf-8-sig"))))[0]


@pytest.mark.parametrize(
    "text", ["+3.2", "-41,00 €", "+1.5%", "-1 250,00", "-$12.00", "-1'250.00 CHF", "- 5", "-EUR 12", "-.5", "-3,500円"]
)
def test_a_signed_amount_stays_as_printed(text):
    assert in_csv(text) == text


@pytest.mark.parametrize(
    "text", ["=1", "-1+2", "+A1", "-ABC1", "-$A$1", "-2+3+cmd|' /C calc'!A0", "@SUM(1)", "+1 SUM(1)", "-1\n=2"]
)
def test_a_formula_cannot_run(text):
    assert in_csv(text) == f"'{text}"


@pytest.mark.parametrize("text", ["😀" * 20_000, "a_x0041_b", "_x0041_" * 6000], ids=["emoji", "escape", "escapes"])
def test_a_workbook_keeps_excels_limits_and_escapes(text):
    (book := Workbook()).add_sheet("😀" * 40, [], [[text]], {})
    with zipfile.ZipFile(file := io.BytesIO(book.as_bytes())) as archive:
        parts = (
            ElementTree.fromstring(archive.read(name))
            for name in archive.namelist()
            if "sheet1" in name or "shared" in name
        )
        cells = [unescape(each.text) for part in parts for each in part.iterfind(".//{*}t")]
    assert "".join(cells) == text
    assert max(len(each.encode("utf-16-le")) for each in cells) <= 2 * 32767
    assert openpyxl.load_workbook(file).sheetnames == ["😀" * 15]
