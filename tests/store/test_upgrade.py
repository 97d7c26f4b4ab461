"""Folders that earlier releases wrote open whole."""

import json
import shutil
from pathlib import Path

from ocr_worker.output.upgrade import load_result
from stand_ins import boxes
from stand_ins.engine import read_bars
from stand_ins.http_server import HttpServer
from tests.commands import STORED, copy_stored, markdown_files, run
from tests.reruns import CORRECTED, copies
from tests.reviewing import Page, review
from tests.rig import coded_text


def test_a_result_of_the_first_release_takes_a_correction_and_other_outputs(parse):
    shutil.rmtree("in")
    copy_stored("format-1")
    assert (parse("in/half.pdf", "--pages", "2", "--prompt", "Look"), parse("in", "--structure")) == ([3], [])
    assert markdown_files() == {"done.png.md": "code 1", "half.pdf.md": "code 2\n\nbetter 3"}


def test_a_stored_folder_with_a_correction_and_a_report_still_opens(parse, monkeypatch):
    # As when it was stored.
    monkeypatch.setenv("CHECK_INK", "false")
    copy_stored("format-1-corrected")
    assert parse("in") == []
    assert parse("in", "--structure") == []
    assert markdown_files() == {"sub/a.pdf.md": CORRECTED}
    assert copies() == {}
    assert "as measured on 3 pages" in run("parse", "in", "-o", "out", "--dry-run", "--again").stdout


def test_a_stored_folder_with_every_output_and_an_interrupted_document_goes_on(parse, engine, monkeypatch):
    # As when it was stored.
    monkeypatch.setenv("CHECK_INK", "true")
    shutil.rmtree("in")
    copy_stored("format-1-every-output")
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*.*") if path.is_file()}
    flags = ["--structure", "--tables", "--chunk-chars", "500", "--pdf", "--max-tokens", "99", "--confidence"]
    assert parse("in", *flags, "--rotate", "0") == [5]
    assert markdown_files()["half.pdf.md"] == coded_text([3, 4, 5])
    assert parse("in", *flags) == []
    assert run("extract", "in", "--exclude", "half.pdf", "-o", "out", "--schema", "schema.json").returncode == 0
    assert engine.questions == []
    assert {path: path.read_bytes() for path in before} == before


def test_a_stored_result_gains_the_header_that_an_earlier_release_left_out(parse, engine):
    boxes.record("boxes", [boxes.region((0, 0, 1000, 1000)), boxes.region((0, 0, 1000, 1000), "header")])
    with HttpServer(ENGINE_URL=engine.url, LAYOUT_MODEL=Path("boxes").absolute()) as server:
        flags = ["--endpoint", server.url, "--no-check-ink"]
        parse("in", *flags, "--headers-footers", "layout")
        stored = Path("out/sub/a.pdf.json")
        result = json.loads(stored.read_text()) | {"format_version": 1}
        del result["options"]["headers_footers"], result["verdict"]
        stored.write_text(json.dumps(result))
        assert parse("in", *flags) == []
    assert markdown_files()["sub/a.pdf.md"] == coded_text([1, 1, 2, 2, 3, 3])


def test_a_folder_in_format_2_keeps_its_corrections_and_its_decisions(parse, engine):
    shutil.rmtree("in")
    copy_stored("format-2")
    assert parse("in", "--no-check-ink", "--structure") == []
    assert markdown_files() == {"a.pdf.md": "code 1\n\ncode 7", "b.png.md": "code 3"}
    with review() as url:
        tab = Page(url)
        assert tab.answer["settled"] == 1
        tab.call("undo")
    assert json.loads(Path("out/b.png.extract.json").read_text())["data"]["items"][0]["amount"] == 10
    assert "review" in Path("rows.csv").read_text()
    assert copies() == {}


def test_a_rule_that_format_1_could_not_run_is_a_doubt():
    content = json.loads((STORED / "format-1-reviewed/out/a.pdf.extract.json").read_text())
    content |= {"checks": [{"rule": "net + vat = total", "passed": None}], "warnings": []}
    result = load_result(content).result
    assert (result.verdict, [each.code for each in result.warnings]) == ("review", ["check_not_run"])


def test_a_folder_in_format_1_still_opens_and_a_newer_one_is_left_alone(engine):
    copy_stored("format-1")
    done = run("parse", "in", "-o", "out")
    assert (done.returncode, [read_bars(question) for question in engine.questions]) == (0, ["code 3"])
    assert markdown_files() == {"done.png.md": "code 1", "half.pdf.md": coded_text([2, 3])}
    assert run("view", "out/done.png.json", "--source", "in/done.png").returncode == 0
    Path("out/done.png.json").write_text('{"format_version": 3}')
    done = run("parse", "in", "-o", "out")
    assert done.returncode == 1
    assert "newer ocr-worker" in done.stderr
