"""`ocr-worker fix`."""

import json
import os
import shutil
from pathlib import Path

import openpyxl
import pypdfium2 as pdfium
import pytest

from stand_ins.pages import paragraph, pdf
from tests.commands import copy_stored, report, run, write

LINES = ["Paid 138.50 for the paper and 12.00 for the tape,", "and once more 12.00 for the string."]
TABLE = '<table><tr><th>Item</th><th colspan="12">Amount</th></tr><tr><td>R&amp;D</td><td>$77.10</td></tr></table>'
PARSE = ["parse", "in", "-o", "out", "--no-check-ink"]
ALL = ["--tables", "--chunks", "--pdf", "--words", "--formats", "text"]
SCHEMA = {
    "type": "object",
    "properties": {
        "net": {"type": "number"},
        "tape": {"type": "number"},
        "total": {"type": ["number", "null"]},
        "note": {"type": "string"},
    },
}
EXTRACT = [
    "extract",
    "in",
    "-o",
    "out",
    "--schema",
    "schema.json",
    "--xlsx",
    "rows.xlsx",
    "--csv",
    "rows.csv",
    "--check",
    "net + tape = total",
]


@pytest.fixture
def document(engine):
    def read_as(text, **values):
        data = json.dumps({"net": 138.5, "tape": 12, "total": 200.5, "note": "paper"} | values)
        engine.answer = lambda question: data if "response_format" in question.body else text

    read_as(f"{' '.join(LINES)}\n\n{TABLE}")
    write("in/a.pdf", pdf(lambda canvas: paragraph(canvas, [*LINES, "Item Amount", "R&D $77.10"], 100)))
    write("schema.json", json.dumps(SCHEMA).encode())
    return read_as


def fix(*arguments, result="out/a.pdf.json"):
    return run("fix", result, "--page", "1", *arguments)


def text(name="a.pdf.md"):
    return Path("out", name).read_text()


def test_every_output_follows_and_the_models_reading_is_kept(document, engine):
    run(*PARSE, *ALL)
    asked = engine.requests
    assert fix("138.50", "188.50").returncode == 0
    assert fix("77.10", "-71.10").returncode == 0
    searchable = pdfium.PdfDocument("out/a.pdf.searchable.pdf")[0].get_textpage().get_text_range()
    cells = str(list(openpyxl.load_workbook("out/a.pdf.tables.xlsx").active.values))
    for content in (text(), text("a.pdf.chunks.jsonl"), text("a.pdf.txt")):
        assert "188.50" in content
        assert "138.50" not in content
    for content in (text(), cells, text("a.pdf.tables/table1.csv")):
        assert "$-71.10" in content
    result = json.loads(text("a.pdf.json"))
    assert [(each["old"], each["new"]) for each in result["corrections"]] == [
        ("138.50", "188.50"),
        ("$77.10", "$-71.10"),
    ]
    assert result["layout_json"][0][0]["words"][1]["text"] == "188.50"
    assert "Paid" in searchable
    assert engine.requests == asked
    assert not Path("out/.replaced").exists()


def test_the_searchable_pdf_of_a_scan_follows_and_waits_for_a_source_that_is_away(document):
    pdfium.PdfDocument("in/a.pdf")[0].render(2).to_pil().save("in/a.png")
    os.remove("in/a.pdf")
    run(*PARSE, "--pdf")

    def found():
        return pdfium.PdfDocument(Path("out/a.png.searchable.pdf").read_bytes())[0].get_textpage().get_text_range()

    fix("138.50", "188.50", result="out/a.png.json")
    assert "188.50" in found()
    os.rename("in", "away")
    done = fix("paper", "pepper", result="out/a.png.json")
    assert (done.returncode, "pepper" in text("a.png.md"), "pepper" in found()) == (1, True, False)
    assert "searchable PDF of a.png stays as it was" in done.stderr
    os.rename("away", "in")
    run(*PARSE, "--pdf")
    assert "pepper" in found()
    assert not Path("out/.replaced").exists()


def test_a_correction_outlives_reruns_other_options_a_new_name_and_lost_state(document):
    run(*PARSE)
    fix("138.50", "138.60")
    fix("138.60", "188.50")
    fix("12.00", "13.00", "--at", "2")
    for flags in ([], ["--structure", "--chunks"], ["--again"], ["--again", "--words"]):
        assert run(*PARSE, *flags).returncode == 0
        assert text().startswith("Paid 188.50 for the paper and 12.00 for the tape, and once more 13.00")
    shutil.rmtree("out/.ocr-worker")
    run(*PARSE)
    assert "more 13.00" in text()
    fix("string.", "rope.")
    os.rename("in/a.pdf", "in/b.pdf")
    run(*PARSE)
    assert text("b.pdf.md").startswith(
        "Paid 188.50 for the paper and 12.00 for the tape, and once more 13.00 for the rope."
    )


def test_a_new_reading_that_leaves_it_no_place_is_reported_and_one_that_is_right_is_not(document):
    run(*PARSE)
    fix("138.50", "188.50")
    document("Paid 130.50 for the paper")
    done = run(*PARSE, "--again")
    assert 'The correction of "138.50" to "188.50" on page 1 has no place' in done.stderr
    assert "130.50" in text()
    for reading in ("Paid 188.50 for the paper", "Paid 138.50 for the paper"):
        document(reading)
        assert "no place" not in run(*PARSE, "--again").stderr
        assert text() == "Paid 188.50 for the paper\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            ["12.00", "13.00"],
            "1. page 1: for the paper and [12.00] for the tape, and\n  2. page 1: tape, and once more [12.00]",
        ),
        (["12.00", "13.00", "--at", "3"], "stands 2 times"),
        (["50", "60"], "stands nowhere"),
        (["12", "13"], "stands nowhere"),
        (["", "13"], "stands nowhere"),
        (["paper", "<td>x"], "plain text"),
        (["paper", "x", "--page", "2"], "no page 2"),
    ],
)
def test_what_is_ambiguous_or_absent_is_refused_and_changes_nothing(document, arguments, cause):
    run(*PARSE)
    before = text("a.pdf.json")
    done = fix(*arguments)
    assert (done.returncode, text("a.pdf.json")) == (2, before)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("more 12.00", "more 13.00", "once more 13.00 for"),
        ("for the paper", "for paper", "138.50 for paper and"),
        ("tape", "red tape", "the red tape, and"),
        ("once", "", "and more 12.00"),
        ("R&D", "R&D <1>", "<td>R&amp;D &lt;1&gt;</td>"),
        ("R&D $77.10", "Q&A $71.10", "<td>Q&amp;A</td><td>$71.10</td>"),
    ],
)
def test_several_words_can_be_changed_added_or_removed(document, old, new, expected):
    run(*PARSE)
    assert fix(old, new).returncode == 0
    assert expected in text()


def test_chinese_is_corrected_without_spaces(document):
    document("合计金额为一百元，请于周五前付款。")
    run(*PARSE)
    fix("一百元", "二百五十元")
    assert text() == "合计金额为二百五十元，请于周五前付款。\n"


def test_a_value_keeps_its_type_and_the_rules_the_workbook_and_the_report_follow(document, engine):
    run(*EXTRACT)
    assert report()["documents"][0]["failed_checks"] == 1
    assert "not clearly one" in fix("138.50", "18B.50", result="out/a.pdf.extract.json").stderr
    assert fix("138.50", "188,50", result="out/a.pdf.extract.json").returncode == 0
    fix("paper", "=1+1", result="out/a.pdf.extract.json")
    for flags in (None, [], ["--again"]):
        if flags is not None:
            run(*EXTRACT, *flags)
        result = json.loads(text("a.pdf.extract.json"))
        assert (result["data"]["net"], result["checks"][0]["passed"]) == (188.5, True)
        header, row = openpyxl.load_workbook("rows.xlsx")["Documents"]
        cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
        assert (cells["net"].value, cells["net"].comment, cells["note"].data_type) == (188.5, None, "s")
        assert "188.5,12,200.5,'=1+1" in Path("rows.csv").read_text()
        assert "failed_checks" not in report()["documents"][0]
    document("", net=130.5)
    assert "has no place" in run(*EXTRACT, "--again").stderr


def test_a_missing_value_can_be_filled_in_and_an_edited_workbook_is_kept(document):
    document(LINES[0], total=None)
    run(*EXTRACT)
    (book := openpyxl.load_workbook("rows.xlsx")).active["Z1"] = "my note"
    book.save("rows.xlsx")
    assert "it was edited, so a copy" in fix("null", "150.50", result="out/a.pdf.extract.json").stderr
    assert json.loads(text("a.pdf.extract.json"))["data"]["total"] == 150.5
    assert openpyxl.load_workbook(next(Path("out/.replaced").rglob("rows.xlsx"))).active["Z1"].value == "my note"


def test_a_stored_folder_keeps_its_corrections_and_its_shards_report(engine, monkeypatch):
    # As when it was stored.
    monkeypatch.setenv("CHECK_INK", "true")
    copy_stored("format-1-fixed")
    assert run(*PARSE, "--structure").returncode == 0
    extract = ["extract", "in", "-o", "out", "--schema", "schema.json", "--split", "page", "--no-evidence"]
    assert run(*extract, "--csv", "rows.csv").returncode == 0
    assert engine.questions == []
    assert Path("out/a.pdf.md").read_text() == "code 1\n\ncode 7\n"
    assert "code 8" in Path("rows.csv").read_text()
    assert [row["state"] for row in report()["documents"]] == ["complete"] * 2
