"""`ocr-worker compare`."""

import json
import re
from pathlib import Path

import pytest

from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from tests.commands import run, write

pytestmark = pytest.mark.long


def test_compare_shows_numbers_first_with_their_places(engine):
    write("in/a.pdf", coded_pdf([1, 2, 3]))
    write("in/same.png", 4)
    first = {
        "code 1": "The bill is due today",
        "code 2": "Net 100.00 and total 1.50",
        "code 3": "one two\n\nthree four five",
    }
    second = {
        "code 1": "The hill is due to day",
        "code 2": "Net 100.00 and total 150",
        "code 3": Reply("three four five\n\none two", "length"),
    }
    for folder, answers in (("A", first), ("B", second)):
        engine.answer = lambda question, answers=answers: answers.get(read_bars(question), "same")
        run("parse", "in", "-o", folder, "--no-check-ink")
        write("in/later.png", 5)
    report = json.loads(run("compare", "A", "B", "--json").stdout)
    assert [(each["kind"], each["page"], each["a"], each["b"]) for each in report["differences"]][:2] == [
        ("number", 2, "1.50", "150"),
        ("text", 1, "bill", "hill"),
    ]
    assert {each["page"] for each in report["differences"][2:]} == {3}
    assert (report["b"]["only_here"], report["b"]["warnings"]) == (["later.png"], {"region_truncated": 1})
    shown = run("compare", "A", "B", "--limit", "1").stdout
    assert 'a.pdf, page 2, at [0, 0, 1000, 1000], after "Net 100.00 and total"\n    A: 1.50\n    B: 150' in shown
    assert "hill" not in shown
    assert re.search(r"\nTokens +\d+ +\d+\nregion_truncated +0 +1\n", shown)
    assert "Numbers: no differences" in run("compare", "A", "A").stdout


def test_compare_takes_extractions_and_names_what_it_cannot_compare(engine):
    write("schema.json", b'{"total": ""}')
    for folder, total, other in (("A", "1.50", 2), ("B", "7.50", 3)):
        write("in/a.png", 1)
        write("in/b.png", other)
        engine.answer = lambda _, total=total: json.dumps({"total": total})
        run("extract", "in", "-o", folder, "--schema", "schema.json", "--no-evidence")
    shown = run("compare", "A", "B").stdout
    assert "a.png.extract, /total\n    A: 1.50\n    B: 7.50" in shown
    assert "Not compared: b.png.extract: the two were read from different files" in shown
    assert "no result of the same name" in run("compare", "A", "in").stderr
    assert run("compare", "A", str(Path("gone"))).returncode == 2
