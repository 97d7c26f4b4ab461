"""What a person made is never destroyed, and a workbook has a row for every result in its folder."""

import csv
import errno
import json
import os
from pathlib import Path

import openpyxl
import pytest

from stand_ins.engine import Reply, read_bars
from tests.commands import run, started, write

EXTRACT = ["extract", "--schema", "schema.json", "--no-evidence", "--csv", "rows.csv"]


@pytest.fixture
def extract(engine):
    engine.answer = lambda question: json.dumps({"name": read_bars(question)})
    write("schema.json", b'{"name": ""}')
    for number, name in enumerate("abc"):
        write(f"in/{name}.png", number)
    return lambda *arguments: run(*EXTRACT, *(arguments or ("in", "-o", "out")))


def rows(column="_document"):
    return [row[column] for row in csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines())]


def copies(name):
    return sorted(path.read_bytes() for path in Path().rglob(name) if ".replaced" in path.parts and path.is_file())


def test_an_edited_table_stays_while_nothing_is_new_and_is_then_kept_as_a_copy(extract):
    command = ("in", "-o", "out", "--xlsx", "rows.xlsx")
    extract(*command)
    (book := openpyxl.load_workbook("rows.xlsx")).active["Z1"] = "paid"
    book.save("rows.xlsx")
    write("rows.csv", Path("rows.csv").read_bytes() + b"paid")
    edited = {name: Path(name).read_bytes() for name in ("rows.xlsx", "rows.csv")}
    for more in ((), ("--again",)):
        extract(*command, *more)
        assert {name: Path(name).read_bytes() for name in edited} == edited
    write("in/d.png", 7)
    said = extract(*command).stderr
    for name, content in edited.items():
        assert copies(name) == [content]
        assert f"{name}: it was edited, so a copy is kept in out/.replaced/" in said
    assert rows("name") == ["code 0", "code 1", "code 2", "code 7"]


def test_a_table_that_was_not_edited_gets_no_copy(extract):
    extract()
    write("in/d.png", 7)
    extract()
    assert len(rows()) == 4
    assert copies("*") == []


@pytest.mark.parametrize("second", [("in/b.png",), ("in/b.png", "-o", "other")])
@pytest.mark.parametrize("first", [("in/a.png",), ("in/a.png", "-o", "out")])
def test_a_table_with_rows_that_the_run_does_not_have_is_kept_as_a_copy(extract, first, second):
    extract(*first)
    before = Path("rows.csv").read_bytes()
    extract(*second)
    assert copies("rows.csv") == [before]


def test_a_workbook_keeps_the_rows_of_the_results_that_a_run_does_not_name(extract):
    extract()
    os.rename("in/a.png", "archived.png")
    extract()
    assert rows() == ["a.png", "b.png", "c.png"]
    extract("in/b.png", "-o", "out", "--again")
    assert rows() == ["a.png", "b.png", "c.png"]


def test_a_renamed_source_has_one_row_and_a_copy_has_its_own(extract):
    extract()
    os.rename("in/a.png", "in/renamed.png")
    write("in/copy.png", 1)
    for more in ((), ("--again",)):
        extract("in", "-o", "out", *more)
        assert sorted(rows()) == ["b.png", "c.png", "copy.png", "renamed.png"]


def test_shards_that_share_a_table_leave_every_row_in_it(extract):
    for number in range(3, 8):
        write(f"in/{number}.png", number)
    shards = [(*EXTRACT, "in", "-o", "out", "--shard", f"{number}/2") for number in (1, 2)]
    with started(*shards[0]), started(*shards[1]):
        pass
    assert sorted(rows("name")) == [f"code {number}" for number in range(8)]
    assert copies("*") == []


def test_a_row_says_so_if_its_document_failed_or_its_result_is_damaged(extract, engine):
    extract()
    write("out/c.png.extract.json", b"{ spoilt")
    write("in/a.png", 9)
    write("in/d.png", 7)
    engine.answer = lambda _: Reply(status=400)
    extract("in/a.png", "in/d.png", "-o", "out")
    assert dict(zip(rows(), rows("_complete"), strict=True)) == {
        "a.png": "false",
        "b.png": "true",
        "c.png": "false",
        "d.png": "false",
    }


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("out/report.json", ["parse", "in", "-o", "out"]),
        ("out/a.png.html", ["view", "out"]),
        ("out/index.html", ["view", "out"]),
        ("page.html", ["view", "out/a.png.json", "-o", "page.html"]),
        ("all.jsonl", ["dataset", "out", "-o", "all.jsonl"]),
    ],
)
def test_every_other_file_that_was_edited_is_kept_as_a_copy(engine, name, command):
    def read(number):
        write("in/a.png", number)
        write(f"in/{number}.png", number)
        run("parse", "in", "-o", "out", "--no-check-ink")
        assert run(*command).returncode == 0

    read(1)
    read(2)
    assert copies("*") == []
    write(name, edited := Path(name).read_bytes().replace(b"a.png", b"mine.png", 1))
    read(3)
    assert copies(Path(name).name) == [edited]


def test_a_write_that_fails_names_its_file(extract, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    extract()
    monkeypatch.setattr("os.fsync", fail)
    assert ".extract.json: Input/output error" in run("fix", "out/a.png.extract.json", "code 0", "x").stderr
