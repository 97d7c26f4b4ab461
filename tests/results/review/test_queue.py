"""The review's decisions, through the calls that its page makes: none is lost, and none lands in another place."""

import contextlib
import json
import os
import signal
from pathlib import Path

import openpyxl
import pytest
import requests

from stand_ins.engine import read_bars
from stand_ins.servers import eventually
from tests.commands import copy_stored, run, write
from tests.reviewing import Page, review

NUMBER = {"type": "number"}
ITEMS = {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}, "amount": NUMBER}}}
SCHEMA = {"type": "object", "properties": {"items": ITEMS, "total": NUMBER}}
EXTRACT = ["extract", "in", "-o", "out", "--schema", "schema.json", "--no-evidence", "--xlsx", "rows.xlsx"]
EXTRACT += ["--check", "sum(items.amount) = total"]


@pytest.fixture
def invoices(engine):
    """Extracts a file for each name. In each, Tar 10 and a total of 30 are read for a print of Tar 70 and 80."""

    def extract(*names, rows=(("Tar", 10),), again=()):
        data = {"items": [{"name": name, "amount": amount} for name, amount in rows], "total": 30}
        engine.answer = lambda question: json.dumps(data | {"id": read_bars(question)})
        for name in names:
            write(f"in/{name}.png", "abc".index(name))
        write("schema.json", json.dumps(SCHEMA).encode())
        assert run(*EXTRACT, *again).returncode == 0

    return extract


def values(name="a"):
    data = json.loads(Path(f"out/{name}.png.extract.json").read_text())["data"]
    return [*(each["amount"] for each in data["items"]), data["total"]]


def totals():
    header, *rows = openpyxl.load_workbook("rows.xlsx")["Documents"].values
    return [row[header.index("total")] for row in rows]


def test_a_rule_stays_open_until_it_holds_and_keeps_each_correction(invoices):
    invoices("a")
    with review() as url:
        tab = Page(url)
        tab.call("decide", value=0, typed="70")
        assert tab.answer["settled"] == 0
        assert [each["text"] for each in tab.doubt["values"]] == ["70", "30"]
        tab.call("decide", value=1, typed="70")
        assert tab.answer == {"total": 1, "settled": 1, "doubt": None, "latest": "Corrected to 70."}
    assert values() == [70, 70]


def test_a_rule_is_accepted_only_for_the_values_that_were_seen(invoices):
    invoices("a")
    with review() as url:
        (tab := Page(url)).call("decide", value=0, typed="70")
        tab.call("decide")
    assert values() == [70, 30]
    with review() as url:
        assert Page(url).doubt is None
        run("fix", "out/a.png.extract.json", "30", "31")
        (tab := Page(url)).call("back")
        assert tab.doubt["decision"] is None


def test_a_second_tab_cannot_erase_a_decision_and_is_told_of_it(invoices):
    invoices("a")
    with review() as url:
        first, second = Page(url), Page(url)
        first.call("decide", value=1, typed="10")
        assert second.call("decide") == 409
        assert second.answer["error"].endswith("It was settled meanwhile: Corrected to 10.")
    assert values() == [10, 10]


def test_a_copy_of_a_file_is_asked_about_once_and_follows(invoices):
    write("in/copy.png", 0)
    invoices("a")
    with review() as url:
        (tab := Page(url)).call("decide", value=1, typed="10")
        assert (tab.answer["total"], tab.doubt["code"]) == (2, "duplicate")
    assert totals() == [10, 10]
    run("fix", "out/copy.png.extract.json", "Tar", "Oar")
    assert "Oar" in Path("out/a.png.extract.json").read_text()


def test_a_tab_from_an_earlier_review_decides_on_the_invoice_that_it_shows(invoices):
    invoices("b")
    with review() as url:
        tab = Page(url)
    invoices("a")
    with review() as tab.url:
        assert tab.call("decide", value=1, typed="10") == 200
    assert values("a") == [10, 30]
    assert values("b") == [10, 10]


def test_a_decision_is_refused_if_its_document_was_read_again_meanwhile(invoices):
    invoices("a")
    with review() as url:
        tab = Page(url)
        invoices(rows=[("Rope", 10)], again=["--again"])
        assert tab.call("decide", value=0, typed="70") == 409
        assert tab.answer["error"].endswith("Its document was read again.")
        invoices(rows=[("Rope", 10), ("Tar", 70)], again=["--again"])
        assert tab.call("decide", value=0, typed="70") == 409
    assert values() == [10, 70, 30]


def test_undo_takes_back_the_decisions_in_their_order_after_a_restart(invoices):
    invoices("a", "b")
    with review(stop=signal.SIGKILL) as url:
        (tab := Page(url)).call("decide", value=0, typed="71")
        tab.call("skip")
        tab.call("decide", value=0, typed="72")
        tab.call("back")
        tab.call("decide", value=1, typed="73")
    for number, log in enumerate(Path("out/.ocr-worker/corrections").glob("*.json")):
        os.utime(log, (number, number))
    with review() as url:
        tab, said = Page(url), []
        for _ in range(4):
            tab.call("undo")
            said.append(tab.answer["message"])
    assert said == [
        "Taken back in a.png: Corrected to 73.",
        "Taken back in b.png: Corrected to 72.",
        "Taken back in a.png: Corrected to 71.",
        "There is no decision to take back.",
    ]
    assert values("a") == values("b") == [10, 30]


@contextlib.contextmanager
def workbook_cannot_be_written():
    """Its lock cannot be opened. Unlike a missing right, that also stops root."""
    (lock := Path(".ocr-worker-files/shared-files.lock")).unlink()
    lock.mkdir()
    yield
    lock.rmdir()


@pytest.mark.parametrize("then", ["fix", "review"])
def test_the_next_command_writes_the_workbook_that_one_could_not(invoices, then):
    invoices("a")
    fix = ["fix", "out/a.png.extract.json", "30", "10"]
    with workbook_cannot_be_written():
        assert "shared-files.lock: Is a directory" in run(*fix).stderr
    assert totals() == [30]
    if then == "fix":
        assert run(*fix).returncode == 0
    else:
        with review() as url:
            eventually(lambda: requests.post(f"{url}saved", json={}).json()["saved"])
            assert totals() == [10]
    assert totals() == [10]
    assert values() == [10, 10]


def test_two_edits_of_the_workbook_in_one_review_are_both_kept(invoices):
    invoices("a")
    with review() as url:
        tab = Page(url)
        for typed in ("41", "42"):
            (book := openpyxl.load_workbook("rows.xlsx")).active["Z1"] = f"note {typed}"
            book.save("rows.xlsx")
            tab.call("decide", value=1, typed=typed)
            eventually(lambda: requests.post(f"{url}saved", json={}).json()["saved"])
    copies = Path("out/.replaced").rglob("rows.xlsx")
    assert sorted(openpyxl.load_workbook(each).active["Z1"].value for each in copies) == ["note 41", "note 42"]


def test_the_decisions_that_a_release_stored_stay_settled_and_can_be_undone(engine):
    copy_stored("format-1-reviewed")
    with review() as url:
        tab = Page(url)
        assert (tab.answer["total"], tab.answer["settled"]) == (3, 2)
        assert tab.doubt["code"] == "ink_without_words", "that release did not ask about it"
    with review() as url:
        (tab := Page(url)).call("undo")
        assert tab.doubt["code"] == "check_failed"
        tab.call("undo")
    assert "4717" in Path("rows.csv").read_text()
    assert "70.0" in Path("rows.csv").read_text()
    assert not Path("out/.replaced").exists()
