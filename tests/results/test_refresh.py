"""One step brings every stale output up to date, and none shows a result as what it no longer is."""

import csv
import json
import os
from pathlib import Path

import pytest
import requests

from stand_ins.containers import zip_file
from stand_ins.engine import read_bars
from stand_ins.pages import coded_pdf
from stand_ins.servers import eventually
from tests.commands import png, report, run, write
from tests.reviewing import Page, review


def test_a_run_into_a_folder_brings_its_viewer_and_its_table_up_to_date(engine):
    engine.answer = lambda each: (
        json.dumps({"code": read_bars(each)}) if "response_format" in each.body else read_bars(each)
    )
    write("in/a.png", 1)
    write("schema.json", b'{"code": ""}')
    run("parse", "in", "-o", "out")
    run("extract", "in", "-o", "out", "--schema", "schema.json", "--no-evidence", "--csv", "rows.csv")
    run("view", "out")
    write("in/a.png", 7)
    write("in/b.png", 2)
    run("parse", "in", "-o", "out")
    assert "code 7" in Path("out/a.png.html").read_text()
    assert "b.png.html" in Path("out/index.html").read_text()
    run("extract", "in", "-o", "out", "--schema", "schema.json", "--no-evidence")
    assert [row["code"] for row in csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines())] == [
        "code 7",
        "code 2",
    ]
    assert not Path("out/.replaced").exists()


@pytest.mark.parametrize(
    ("name", "content"), [("a.pdf", coded_pdf([1])), ("a.zip", zip_file({"a.png": png(1)}))], ids=["file", "zip"]
)
def test_a_source_that_was_replaced_by_a_broken_one_is_failed_everywhere(engine, name, content):
    write(f"in/{name}", content)
    write("in/b.png", 2)
    run("parse", "in", "-o", "out")
    write(f"in/{name}", content[:60])
    assert run("parse", "in", "-o", "out").returncode == 1
    assert {each["verdict"] for each in report()["documents"] if each["name"] != "b.png"} == {"failed"}
    done = run("dataset", "out", "-o", "all.jsonl")
    assert (done.returncode, "has been replaced since" in done.stderr) == (1, True)
    assert [json.loads(line)["document"] for line in Path("all.jsonl").read_text().splitlines()] == ["b.png"]
    write(f"in/{name}", content)
    engine.questions.clear()
    assert run("parse", "in", "-o", "out").returncode == 0
    assert engine.questions == []
    assert run("dataset", "out", "-o", "all.jsonl").returncode == 0


@pytest.mark.slow
def test_a_review_whose_sources_have_moved_says_what_is_stale_until_it_is_told_where_they_are(engine):
    engine.answer = lambda _: "a total of ten"
    write("in/a.png", 1)
    run("parse", "in", "-o", "out", "--pdf", "--no-check-ink")
    os.rename("in", "moved")
    assert run("fix", "out/a.png.json", "ten", "two").returncode == 1
    before = Path("out/a.png.searchable.pdf").read_bytes()

    def trouble(*flags):
        with review(*flags) as url:
            Page(url)
            return eventually(lambda: (state := requests.post(f"{url}saved", json={}).json())["saved"] and state)[
                "trouble"
            ]

    assert "searchable PDF of a.png stays as it was" in trouble()
    assert trouble("--source", "moved") == ""
    assert Path("out/a.png.searchable.pdf").read_bytes() != before
