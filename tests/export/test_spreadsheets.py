"""Extracted data and tables as CSV files and workbooks."""

import csv
import io
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from ocr_worker.export.spreadsheets import csv_file
from ocr_worker.export.workbooks import Workbook
from stand_ins.engine import read_bars
from tests.commands import run, sheet_rows, write


def test_extract_writes_one_row_for_each_document_and_no_formula(engine):
    answers = {
        "code 1": {"name": "=SUM(A1)", "sum": {"net": "-5.00"}, "tags": ["é"]},
        "code 2": {"name": "code 2", "sum": {"net": ""}, "tags": []},
    }
    engine.answer = lambda question: (
        json.dumps(answers[read_bars(question)]) if "response_format" in question.body else read_bars(question)
    )
    for name, content in {"in/+a.png": 1, "in/b.png": 2, "in/c.pdf": b"junk"}.items():
        write(name, content)
    Path("schema.json").write_text('{"name": "", "sum": {"net": ""}, "tags": [""]}', encoding="utf-8-sig")
    assert run("extract", "in", "--schema", "schema.json", "--csv", "all.csv", "-o", "out").returncode == 1
    first, second, third = csv.DictReader(Path("all.csv").read_text("utf-8-sig").splitlines())
    assert [first[key] for key in ("_document", "name", "sum.net", "tags")] == [
        "'+a.png",
        "'=SUM(A1)",
        "-5.00",
        '["é"]',
    ]
    assert first["_unsupported"] == "/name /sum/net /tags/0"
    assert second["_unsupported"] == ""
    assert second["_complete"] == "true"
    assert third["_error"].startswith("unsupported_format")
    assert json.loads(Path("out/b.png.extract.json").read_text())["data"] == answers["code 2"]


def test_fields_with_the_name_of_another_column_each_keep_their_value(engine):
    data = {"_document": "mine", "a.b": "flat", "a": {"b": "nested"}, "c.d": "alone", "rows": [{"_item": "own"}]}
    engine.answer = lambda _: json.dumps(data)
    write("a.png", 1)
    write("schema.json", b'{"type": "object"}')
    run("extract", "a.png", "--schema", "schema.json", "--no-evidence", "--csv", "rows.csv", "--xlsx", "rows.xlsx")
    expected = {"_document": "a.png", "`_document`": "mine", "`a.b`": "flat", "a.b": "nested", "c.d": "alone"}
    (in_csv,) = csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines())
    sheets = {each.title: dict(zip(*each.values, strict=True)) for each in openpyxl.load_workbook("rows.xlsx")}
    assert expected.items() <= in_csv.items()
    assert expected.items() <= sheets["Documents"].items()
    assert {"_item": 1, "`_item`": "own"}.items() <= sheets["rows"].items()


def test_a_workbook_has_a_sheet_for_each_list_marks_what_has_no_evidence_and_holds_no_formula(engine):
    items = [{"name": "code 1", "count": 1, "tags": ["=1+1"]}, {"name": "@invented\x01", "count": 10**16, "tags": []}]
    data = {"seller": {"name": "code 1"}, "a/b": items}
    engine.answer = lambda each: json.dumps(data) if "response_format" in each.body else read_bars(each)
    write("in/=a.png", 1)
    write("in/b.pdf", b"junk")
    Path("schema.json").write_text('{"type": "object"}')
    assert run("extract", "in", "--schema", "schema.json", "--xlsx", "all.xlsx").returncode == 1
    book = openpyxl.load_workbook("all.xlsx")
    assert book.sheetnames == ["Documents", "a_b", "a_b.tags"]
    first, second = sheet_rows("Documents", "all.xlsx")
    assert first["seller.name"] == "code 1"
    assert second["_error"].startswith("unsupported_format")
    assert [
        [row[each] for each in ("_document", "_item", "_unsupported", "name", "count")]
        for row in sheet_rows("a_b", "all.xlsx")
    ] == [
        ["=a.png", 1, None, "code 1", 1],
        ["=a.png", 2, "name count", "@invented\ufffd", str(10**16)],
    ]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert [cell.value for cell in cells if cell.fill.fill_type] == [
        "review",
        "failed",
        "@invented\ufffd",
        str(10**16),
        "=1+1",
    ]
    assert "f" not in {cell.data_type for cell in cells}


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
