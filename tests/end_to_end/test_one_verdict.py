"""Every surface shows the same verdict, and a new warning needs one line in one table."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest

from image_input import decode_data_url
from ocr_worker.client import Client
from ocr_worker.model.findings import KINDS, Finding, Kind
from ocr_worker.reading.pages import PageReader
from ocr_worker.results.opening import output_folder_of
from ocr_worker.results.review.queue import Queue
from ocr_worker.runtime.listener import Listener
from stand_ins.engine import Reply, read_bars
from stand_ins.http_server import HttpServer
from stand_ins.invoices import RULES, SCHEMA, Stack
from stand_ins.pages import coded_pdf, data_url
from tests.commands import report, run, write
from tests.printed_page import LINES, page_of
from tests.reviewing import Page, review

EXTRACT = ["extract", "in", "-o", "out", "--schema", "schema.json", "--xlsx", "rows.xlsx", "--csv", "rows.csv"]


def stored(name):
    return json.loads(Path(f"out/{name}.json").read_text())


def shown(name, *, as_table=False):
    """By surface: the verdict that it gives the only document in the folder."""
    run("view", "out")
    run("dataset", "out", "-o", "all.jsonl")
    result, pattern = stored(name), r'class="verdict (\w+)"'
    found = {
        "result": result["verdict"],
        "page": min(
            (each["verdict"] for each in result["page_info"]), key=["failed", "review", "unchecked", "verified"].index
        ),
        "report": report()["documents"][0]["verdict"],
        "dataset": json.loads(Path("all.jsonl").read_text())["verdict"],
        "index": re.search(pattern, Path("out/index.html").read_text())[1],
        "viewer": re.search(pattern, Path(f"out/{name}.html").read_text())[1],
    }
    if as_table:
        found["workbook"] = dict(zip(*openpyxl.load_workbook("rows.xlsx")["Documents"].values, strict=True))["_verdict"]
        found["csv"] = next(csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines()))["_verdict"]
    return found


def assert_all_show(verdict, name, **options):
    found = shown(name, **options)
    assert found == dict.fromkeys(found, verdict)


def marked():
    header, row = openpyxl.load_workbook("rows.xlsx")["Documents"].iter_rows()
    return [name.value for name, cell in zip(header, row, strict=True) if cell.fill.fill_type]


@pytest.mark.long
@pytest.mark.parametrize("verdict", ["verified", "unchecked", "review", "failed"])
def test_the_api_the_client_the_command_and_the_metrics_agree(engine, checking, verdict):
    stack = Stack([1])
    if verdict == "review":
        stack.spoil(1, 584.34, 583.34)
    cut_off = lambda each: Reply(stack.answer(each), "stop" if "response_format" in each.body else "length")  # noqa: E731
    engine.answer = cut_off if verdict == "failed" else stack.answer
    write("in/a.pdf", stack.content)
    write("schema.json", json.dumps(SCHEMA).encode())
    checks = verdict != "unchecked"
    with HttpServer(ENGINE_URL=engine.url, USE_GLMOCR_SDK="false", **checking) as server:
        job = {"url": data_url(stack.content), "check_numbers": checks, "pages": "1"}
        assert server.post("/v1/run", job | {"schema": SCHEMA, "checks": RULES}).json()["verdict"] == verdict
        done = json.loads(server.post("/v1/run", job | {"stream": True}).text.split("data: ")[-1])
        assert (done["type"], done["verdict"]) == ("done", verdict)
        assert server.metric(f'ocr_verdicts_total{{verdict="{verdict}"}}') == 2
        with Client(server.url) as client:
            assert client.parse("in/a.pdf", check_numbers=checks)["verdict"] == verdict
        flags = ["--endpoint", server.url, "--check-numbers" if checks else "--no-check-numbers", "--strict"]
        command = run(*EXTRACT, *flags)
    assert f" 1 {verdict}" in next(line for line in command.stderr.splitlines() if line.startswith("Verdicts:"))
    assert command.returncode == (verdict != "verified")
    assert report()["run"]["verdicts"] == {verdict: 1}
    assert_all_show(verdict, "a.pdf.extract", as_table=True)
    if verdict == "review":
        with review() as url:
            tab = Page(url)
            assert tab.doubt["verdict"] == "review"
            tab.call("decide", typed="584.34")
        assert_all_show("verified", "a.pdf.extract", as_table=True)


@pytest.mark.parametrize(("severity", "verdict"), [("note", "unchecked"), ("doubt", "review"), ("loss", "failed")])
def test_a_new_warning_needs_one_line_in_the_table(engine, monkeypatch, severity, verdict):
    async def read(*arguments, original=PageReader.read):
        page = await original(*arguments)
        return replace(page, warnings=(Finding("coffee_stain", "There is a stain.", box=(10, 10, 90, 90)),))

    monkeypatch.setitem(KINDS, "coffee_stain", Kind(severity))
    monkeypatch.setattr(PageReader, "read", read)
    engine.answer = lambda each: '{"code": "1"}' if "response_format" in each.body else read_bars(each)
    write("in/a.png", 1)
    write("schema.json", b'{"code": ""}')
    command = run(*EXTRACT, "--no-check-numbers")
    assert command.returncode == (severity == "loss")
    assert ("Needs a look: a.png." in command.stderr) == (severity != "note")
    assert stored("a.png.extract")["warnings"][0]["severity"] == severity
    assert_all_show(verdict, "a.png.extract", as_table=True)
    assert ("coffee_stain" in Path("rows.csv").read_text()) == (severity != "note")
    assert ("coffee_stain" in Path("out/index.html").read_text()) == (severity != "note")
    assert f'<p class="{"note" if severity == "note" else "warning"}"' in Path("out/a.png.extract.html").read_text()
    queue = Queue(*output_folder_of(Path("out"), print), Listener())
    assert len(queue.doubts) == (severity == "doubt")
    for key, doubt in list(queue.doubts.items()):
        queue.decide(key, doubt.state, None, 0)
        run(*EXTRACT, "--no-check-numbers")
        assert_all_show("unchecked", "a.png.extract", as_table=True)
        assert stored("a.png.extract")["warnings"][0]["settled"]


def test_pages_that_disagree_and_a_rule_that_could_not_run_are_coloured_and_asked(engine):
    answers = {"code 1": {"net": 10, "vat": None, "total": 400}, "code 2": {"net": 10, "vat": None, "total": 12}}
    engine.answer = lambda each: json.dumps(answers[read_bars(each)])
    write("in/a.pdf", coded_pdf([1, 2]))
    number = {"type": ["number", "null"]}
    write(
        "schema.json", json.dumps({"type": "object", "properties": dict.fromkeys(answers["code 1"], number)}).encode()
    )
    run(*EXTRACT, "--no-evidence", "--check", "net + vat = total")
    disagreement = stored("a.pdf.extract")["warnings"][0]
    assert disagreement["candidates"] == [{"page": 1, "value": 400}, {"page": 2, "value": 12}]
    assert marked() == ["_verdict", "vat", "total"]
    with review() as url:
        tab = Page(url)
        assert (tab.doubt["code"], tab.doubt["second_reading"]) == ("values_disagree", "12")
        tab.call("decide", typed="12")
        assert (tab.doubt["code"], tab.doubt["values"][0]["pointer"]) == ("check_not_run", "/vat")
        tab.call("decide", typed="2")
        assert tab.doubt is None
    assert stored("a.pdf.extract")["checks"] == [{"rule": "net + vat = total", "passed": True}]
    assert marked() == []


@pytest.mark.usefixtures("fonts")
def test_invented_words_are_asked_about_and_can_be_removed(engine, monkeypatch):
    monkeypatch.setenv("CHECK_INK", "true")
    invented = "and the tenant also pays for every repair of the roof"
    engine.answer = lambda _: "\n".join([*LINES[:2], invented, *LINES[2:]])
    write("in/a.pdf", decode_data_url(page_of()))
    run("parse", "in", "-o", "out")
    assert_all_show("review", "a.pdf")
    with review() as url:
        tab = Page(url)
        assert (tab.doubt["code"], tab.doubt["can_be_removed"]) == ("words_without_ink", True)
        removed = tab.doubt["values"][0]["text"]
        tab.call("decide", typed="")
    assert "tenant also pays" in removed
    assert "tenant" not in Path("out/a.pdf.md").read_text()
    assert_all_show("verified", "a.pdf")
