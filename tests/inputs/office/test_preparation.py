"""Converting an office file changes nothing that it stores, and reports what it could not draw."""

import datetime
import json
import re
import struct
from pathlib import Path

import pypdfium2 as pdfium
import pytest

from stand_ins.containers import open_document
from stand_ins.libreoffice import saved_as
from stand_ins.office_files import OLD_DAY, binary_workbook, changed, word_field, word_file_with, workbook
from tests.commands import png, run, write
from tests.rig import codes

pytestmark = pytest.mark.long
DATE = r' DATE \@ "yyyy-MM-dd" '
OFFICE = 'xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"'


def converted(engine, files):
    """By name: the text that the model was shown, and the codes of the warnings."""
    for name, content in files.items():
        write(f"in/{name}", content)
    engine.answer = lambda _: ""
    done = run("parse", "in", "-o", "out", "--pdf", "--no-check-ink")
    assert "failed:" not in done.stderr

    def text_of(name):
        pages = pdfium.PdfDocument(f"out/{name}.searchable.pdf")
        return " ".join(word for page in pages for word in page.get_textpage().get_text_bounded().split())

    def codes_of(name):
        own = codes(json.loads(Path(f"out/{name}.json").read_text()))
        return [each for each in own if each != "region_empty"]

    return {name: (text_of(name), codes_of(name)) for name in files}


@pytest.mark.slow
def test_a_text_shows_the_fields_that_it_stores(engine, libreoffice):
    doc = saved_as(libreoffice("writer"), "doc", word_file_with(word_field(DATE, "2019-03-14")))
    simple = f"<w:fldSimple w:instr='{DATE}'><w:r><w:t>2019-03-14</w:t></w:r></w:fldSimple>"
    files = {
        "date.docx": word_file_with(word_field(DATE, "2019-03-14")),
        "time.docx": word_file_with(word_field(DATE.replace("DATE", "TIME"), "2019-03-14")),
        "name.docx": word_file_with(word_field(" FILENAME ", "2019-03-14")),
        "simple.docx": word_file_with(simple),
        "a.rtf": rb'{\rtf1 Dated {\field{\*\fldinst {\b  DATE \\@ "yyyy-MM-dd"}}{\fldrslt 2019-03-14}} here}',
        "a.odt": open_document("<text:p>Dated <text:date>2019-03-14</text:date> here</text:p>"),
        "a.doc": re.sub(rb"(\d\0){4}-\0(\d\0){2}-\0(\d\0){2}", "2019-03-14".encode("utf-16-le"), doc),
    }
    shown = converted(engine, files)
    assert {name: (text.replace(" ", ""), own) for name, (text, own) in shown.items()} == dict.fromkeys(
        files, ("Dated2019-03-14here", [])
    )


def test_a_page_number_is_still_counted_and_a_date_with_no_value_is_reported(engine, libreoffice):
    libreoffice("writer")
    files = {"page.docx": word_file_with(word_field(" PAGE ", "7")), "date.docx": word_file_with(word_field(DATE, ""))}
    shown = converted(engine, files)
    assert shown["page.docx"][0].replace(" ", "") == "Dated1here"
    assert shown["date.docx"][1] == ["date_is_today"]


def test_a_slide_shows_the_date_that_it_stores(engine, libreoffice):
    box = (
        '<draw:frame svg:width="19cm" svg:height="3cm"><draw:text-box><text:p>{}</text:p></draw:text-box></draw:frame>'
    )
    slides = open_document(f"<draw:page>{box.format('<text:date>14.03.2019</text:date>')}</draw:page>", "presentation")
    field = '<a:fld id="{00000000-0000-0000-0000-000000000001}" type="datetime1"><a:t>14.03.2019</a:t></a:fld>'
    pptx = changed(
        saved_as(libreoffice("impress"), "pptx", slides),
        "ppt/slides/slide1.xml",
        lambda xml: re.sub(r"<a:fld .*?</a:fld>", field, xml),
    )
    assert converted(engine, {"a.odp": slides, "a.pptx": pptx}) == dict.fromkeys(
        ("a.odp", "a.pptx"), ("14.03.2019", [])
    )


def test_a_sheet_shows_the_values_that_it_stores(engine, libreoffice):
    rows = [["=TODAY()", "=RAND()", '=TEXT(TODAY(),"yyyy")', "=1+1"]]
    stored = {"=TODAY()": OLD_DAY, "=RAND()": 0.25, '=TEXT(TODAY(),"yyyy")': "2021", "=1+1": 3}
    today = datetime.date.today()
    xls = saved_as(libreoffice("calc"), "xls", workbook([["=TODAY()", '="in "&YEAR(TODAY())', "end"]]))
    xls = xls.replace(struct.pack("<d", (today - datetime.date(1899, 12, 30)).days), struct.pack("<d", OLD_DAY))
    xls = xls.replace(f"in {today.year}".encode("utf-16-le"), "in 2021".encode("utf-16-le"))
    cell = f'<table:table-cell table:formula="of:=TODAY()" office:value-type="float" office:value="{OLD_DAY}"/>'
    files = {
        "a.xlsx": workbook(rows, stored),
        "locked.xlsx": workbook(rows, stored, lambda book: book.active.protection.set_password("secret")),
        "a.xls": xls.replace(f"in {today.year}".encode(), b"in 2021"),
        "a.ods": open_document(
            f"<table:table {OFFICE}><table:table-row>{cell}</table:table-row></table:table>", "spreadsheet"
        ),
        "a.xlsb": binary_workbook(OLD_DAY),
    }
    shown = converted(engine, files)
    assert shown["a.xlsx"] == shown["locked.xlsx"] == ("2021-09-06 0.25 2021 3", [])
    assert shown["a.xls"] == ("2021-09-06 in 2021 end", [])
    assert str(OLD_DAY) in shown["a.ods"][0]
    assert str(OLD_DAY) in shown["a.xlsb"][0]


def test_a_sheet_computes_only_the_values_that_it_lacks_and_fetches_nothing(engine, libreoffice, files):
    libreoffice("calc")
    rows = [[4, 36, "=A1*B1"], ["=TODAY()", "=C1+1"], ["days", "=A2-DATE(2021,9,1)"]]
    zeros = dict.fromkeys(("=A1*B1", "=C1+1", "=A2-DATE(2021,9,1)"), 0)
    made = {
        "none.xlsx": workbook(rows, {"=TODAY()": OLD_DAY}),
        "zeros.xlsx": workbook(rows, zeros | {"=TODAY()": OLD_DAY}),
        "today.xlsx": workbook([["=TODAY()", f'=_xlfn.WEBSERVICE("{files.add("a", b"fetched")}")']]),
    }
    shown = converted(engine, made)
    for name in ("none.xlsx", "zeros.xlsx"):
        assert shown[name][0].replace(" ", "") == "4 36 144 2021-09-06 145 days 5".replace(" ", "")
        assert shown[name][1] == []
    assert shown["today.xlsx"][1] == ["date_is_today"]
    assert files.hits == []


@pytest.mark.parametrize("password", [None, "secret"])
def test_every_visible_row_and_sheet_is_shown_whatever_the_print_area(engine, libreoffice, password):
    def prepare(book):
        book.active.print_area, book.active.row_dimensions[3].hidden = "A1:A2", True
        book.active.protection.sheet, book.active.protection.password = bool(password), password or ""
        book.create_sheet().append(["April"])
        book.create_sheet().append(["Secret"])
        book.worksheets[-1].sheet_state = "hidden"

    libreoffice("calc")
    rows = [["Month", "Sales"], ["January", 4210], ["Hidden", 1], ["March", 5126]]
    shown = converted(engine, {"a.xlsx": workbook(rows, prepare=prepare)})
    assert shown["a.xlsx"] == ("Month Sales January 4210 March 5126 April", [])


def test_what_cannot_be_drawn_makes_the_result_incomplete(engine, libreoffice, files):
    has_math = Path(libreoffice("writer")).resolve().with_name("smath").exists()
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/math"
    equation = f'<m:oMath xmlns:m="{namespace}"><m:r><m:t>7</m:t></m:r></m:oMath>'
    picture = f'<draw:frame svg:width="9cm" svg:height="3cm"><draw:image xlink:href="{files.add("a.png", png(1))}"/>'
    made = {"a.docx": word_file_with(equation), "a.odt": open_document(f"<text:p>See {picture}</draw:frame></text:p>")}
    shown = converted(engine, made)
    assert ("7" in shown["a.docx"][0]) == has_math
    assert shown["a.docx"][1] == ([] if has_math else ["not_drawn"])
    assert shown["a.odt"][1] == ["not_drawn"]
    assert json.loads(Path("out/a.odt.json").read_text())["complete"] is False
