"""The inputs in ../shared/reports. Other files generate each kind."""

import base64
import csv
from pathlib import Path

import pypdfium2 as pdfium
import pytest

from ocr_worker.export.spreadsheets import csv_file
from tests.commands import run
from tests.github_markdown import list_depths
from tests.pdf_readers import texts
from tests.reports import parsed, reports
from tests.texts import stands


@reports("header-alone-on-page", "chinese-split-row", "two-accounts-joined")
def test_tables(granite, report):
    assert [each["header"] + each["rows"] for each in parsed(granite, report)["tables"]] == report["check"]["tables"]


@reports("nested-list")
def test_a_list_is_nested(granite, report):
    assert list_depths(parsed(granite, report)["markdown"]) == report["check"]["list_depths"]


@reports("german-hanging-hyphen")
def test_a_hanging_hyphen_keeps_its_space(granite, report):
    assert report["check"]["markdown_has"][0] in parsed(granite, report)["markdown"]


@reports("era-date", "credit-mark", "triangle-minus")
def test_evidence(report):
    found = {f"/{key}": stands(value, report["answer"]["text"]) for key, value in report["answer"]["data"].items()}
    assert found == report["check"]["evidence"]


@reports(
    *("old-layer-misread", "old-layer-spaced", "old-layer-garbage", "control-no-layer"),
    *("words-run-together", "arabic-run-together", "skewed-order"),
)
def test_copied_text(granite, report, program):
    program("pdftotext")
    by_poppler, by_pdfium, _ = texts(base64.b64decode(parsed(granite, report)["pdf"].partition(",")[2]))
    for wanted in report["check"]["pdf_has"]:
        assert wanted in by_poppler
        assert wanted in by_pdfium


@reports("csv-signed-amounts")
def test_signed_amounts(granite, report):
    (table,) = parsed(granite, report | {"job": {"tables": True}})["tables"]
    written = csv_file(table["header"] + table["rows"]).decode("utf-8-sig")
    assert list(csv.reader(written.splitlines())) == report["check"]["csv"]


@pytest.mark.long
@reports(
    *("zip-shift-jis", "zip-macos-names", "control-zip", "zip-with-local-input-dirs"),
    *("winmail-two-pdfs", "winmail-late-pdf", "smime-signed", "forwarded-base64"),
    *("tracked-changes", "control-changes-accepted", "narrow-columns"),
)
@pytest.mark.slow
def test_containers_and_office_files(engine, report, libreoffice, monkeypatch):
    """Their PDFs have text of their own, which shows what the model was given."""
    libreoffice("writer", "calc")
    engine.answer, check = lambda _: "", report["check"]
    monkeypatch.setenv("LOCAL_INPUT_DIRS", str(Path(report["path"]).parent))
    assert run("parse", report["path"], "-o", "out", "--pdf", "--no-check-ink").returncode == 0
    files = sorted(Path("out").rglob("*.searchable.pdf"))
    text = " ".join(
        " ".join(page.get_textpage().get_text_bounded().split()) for each in files for page in pdfium.PdfDocument(each)
    )
    assert [each for each in (*check.get("reads", ()), *check.get("shows", ())) if each not in text] == []
    assert [each for each in check.get("hides", ()) if each in text] == []
    assert all(Path("out", report["input"], f"{name}.md").exists() for name in check.get("names", ()))
