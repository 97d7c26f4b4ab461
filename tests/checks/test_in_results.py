"""What the check's findings become in an extraction, a folder and a review."""

import io
import json
import subprocess
from pathlib import Path

import openpyxl
import pytest
import requests

from stand_ins.pages import data_url, file_bytes
from stand_ins.printed import is_on, table_html
from tests.checks.invoice_lines import LINES, SCHEMA, TEXT, printed
from tests.commands import report, run, started, write


def extract(rig, text, values, closer="", **fields):
    def answer(question):
        return (
            json.dumps(values)
            if "response_format" in question.body
            else closer
            if question.image.height < 130
            else text
        )

    rig.engine.answer = answer
    return rig.run({"url": data_url(printed()), "schema": SCHEMA, **fields})


@pytest.mark.parametrize(
    ("text", "closer"),
    [(TEXT.replace("1,188", "1,138"), ""), (TEXT.replace("1,188", "1,138"), LINES[3]), (TEXT, "")],
    ids=["the text is wrong too", "the text was mended", "the text is right"],
)
def test_an_extracted_value_with_a_wrong_digit_is_doubted_by_default(rig, text, closer):
    (warning,) = extract(rig, text, {"total": 1138.5, "goods": 1234.5}, closer)["warnings"]
    assert (warning["code"], warning["pointer"], warning["second_reading"]) == ("number_doubted", "/total", "1,188.50")
    assert is_on(warning["bbox_2d"], (192, 385, 312, 435))


@pytest.mark.parametrize(
    "text", [TEXT.replace("1,188", "1,138"), TEXT.replace(" 1,188.50", "")], ids=["wrong", "left out"]
)
def test_a_right_value_gets_its_evidence_from_the_second_reader(rig, text):
    result = extract(rig, text, {"total": 1188.5, "goods": 1234.5})
    assert result["warnings"] == []
    assert is_on(result["evidence"]["/total"]["bbox_2d"], (192, 385, 312, 435))


def test_extraction_can_switch_it_off_and_cannot_have_it_without_evidence(rig):
    assert extract(rig, TEXT.replace("1,188", "1,138"), {"total": 1138.5}, check_numbers=False)["warnings"] == []
    assert 'needs "evidence"' in extract(rig, TEXT, {}, check_numbers=True, evidence=False)["error"]


def test_a_folder_marks_the_doubted_cell_and_reads_again_only_to_add_the_check(engine, fonts, checking):
    write(
        "in/a.png",
        file_bytes(
            printed(["Item          Amount", "Paper          18.00", "Toner          13.00", "Tape          18.00"])
        ),
    )
    rows = [["Item", "Amount"], ["Paper", "18.00"], ["Toner", "18.00"], ["Tape", "18.00"]]
    engine.answer = lambda question: table_html(rows) * (question.image.height > 200)
    run("parse", "in", "-o", "out", "--tables", "--no-check-numbers")
    done = run("parse", "in", "-o", "out", "--tables", "--check-numbers")
    assert "1 doubted number" in done.stderr
    assert report()["documents"][0]["doubted_numbers"] == 1
    sheet = openpyxl.load_workbook(io.BytesIO(Path("out/a.png.tables.xlsx").read_bytes())).active
    assert [(cell.coordinate, "13.00" in cell.comment.text) for row in sheet for cell in row if cell.comment] == [
        ("B3", True)
    ]
    asked = engine.requests
    run("parse", "in", "-o", "out")
    assert engine.requests == asked
    assert report()["documents"][0]["doubted_numbers"] == 1


def test_a_page_that_is_read_again_is_checked_as_it_was_before(engine, fonts, checking):
    def doubted_pages(*flags):
        engine.questions.clear()
        assert run("parse", "in", "-o", "out", "--no-check-ink", *flags).returncode == 0
        return [each["page"] for each in report()["documents"][0]["warnings"] if each["code"] == "number_doubted"]

    engine.answer = lambda _: TEXT.replace("1,188", "1,138")
    write("in/a.tiff", file_bytes(printed(), "TIFF", save_all=True, append_images=[printed()]))
    assert doubted_pages("--check-numbers", "--pages", "2") == [2]
    assert doubted_pages("--check-numbers") == [1, 2]
    for flags in (["--pages", "2", "--max-tokens", "99"], ["--pages", "1", "--again"], ["--again"], ["--prompt", ""]):
        assert doubted_pages(*flags) == [1, 2]
    assert doubted_pages("--pages", "2", "--max-tokens", "77", "--no-check-numbers") == [1]
    assert doubted_pages() == [1]
    assert doubted_pages("--check-numbers") == [1, 2]
    assert {each.body["max_tokens"] for each in engine.questions} == {77}


def test_the_review_lists_what_was_mended_and_can_put_the_first_reading_back(engine, fonts, checking):
    engine.answer = lambda question: LINES[3] if question.image.height < 130 else TEXT.replace("1,188", "1,138")
    write("a.png", file_bytes(printed()))
    run("parse", "a.png", "-o", "out", "--check-numbers")
    with started("review", "out", stdout=subprocess.PIPE) as process:
        url = process.stdout.readline().strip()
        doubt = requests.post(f"{url}start", json={}).json()["doubt"]
        requests.post(f"{url}decide", json={"id": doubt["id"], "typed": doubt["second_reading"]})
        process.terminate()
    assert doubt["code"] == "number_corrected"
    assert doubt["values"][0]["text"] == "1,188.50"
    assert "due 1,138.50 EUR" in Path("out/a.png.md").read_text()
