"""A verdict follows from the findings, and from how much was confirmed."""

import re
from dataclasses import replace

import pytest

from ocr_worker.model.findings import KINDS, Finding, with_settled
from ocr_worker.model.page import Page
from ocr_worker.model.results import Extraction, Reading, Record, Summary
from ocr_worker.model.verdicts import Coverage
from stand_ins.platform import ROOT

ALL = Coverage(100, 100, 5, 5)


def verdict(*pages, **summary):
    reading = Reading(pages, Summary(len(pages), "model", **summary))
    return reading.verdict(reading.findings())


@pytest.mark.parametrize(
    ("coverage", "expected"),
    [
        (ALL, "verified"),
        (Coverage(100, 95, 0, 0), "verified"),
        (Coverage(100, 94, 0, 0), "unchecked"),
        (Coverage(100, 100, 500, 499), "unchecked"),
        (Coverage(), "unchecked"),
    ],
)
def test_a_page_is_verified_only_if_every_number_and_nearly_every_word_is_confirmed(coverage, expected):
    assert verdict(Page(1, coverage=coverage)) == expected


@pytest.mark.parametrize("code", KINDS)
def test_each_severity_gives_its_verdict(code):
    expected = {"note": "verified", "doubt": "review", "loss": "failed"}[KINDS[code].severity]
    expected = "unchecked" if code == "numbers_unchecked" else expected
    assert verdict(Page(1, coverage=ALL, warnings=(Finding(code, ""),))) == expected
    assert verdict(Page(1, coverage=ALL), warnings=(Finding(code, ""),)) == expected


def test_a_code_from_a_newer_worker_is_a_doubt():
    assert verdict(Page(1, coverage=ALL, warnings=(Finding("new", ""),))) == "review"


def test_a_document_has_the_worst_verdict_of_its_pages_and_a_blank_one_is_verified():
    assert verdict(Page(1, coverage=ALL), Page(2, blank=True)) == "verified"
    assert verdict(Page(1, coverage=ALL), Page(2)) == "unchecked"
    assert verdict(Page(1, coverage=ALL), next_page=2) == "failed"


def test_accepting_settles_only_that_doubt_and_never_a_loss():
    doubt, loss = Finding("check_failed", "1 is not 2", 1), Finding("page_damaged", "", 1)
    findings = with_settled([doubt, replace(doubt, message="1 is not 3"), loss], {doubt.key, loss.key})
    assert [each.severity for each in findings] == ["note", "doubt", "loss"]


@pytest.mark.parametrize(
    ("data", "confirmed", "expected"),
    [
        ({"a": 1, "b": "x", "c": None, "d": True}, {"/a", "/b"}, "verified"),
        ({"a": 1, "b": "x"}, {"/a"}, "unchecked"),
        ({"a": None}, set(), "unchecked"),
    ],
)
def test_a_record_is_verified_only_if_each_printed_value_is_confirmed(data, confirmed, expected):
    record = Record((1,), data, {}, (), True, confirmed=frozenset(confirmed))
    assert Extraction((record,), (), Summary(1, "model")).verdict == expected


def test_the_source_and_the_manual_have_the_codes_and_severities_of_the_table():
    source = "".join(path.read_text() for path in (ROOT / "ocr_worker").rglob("*.py"))
    assert set(re.findall(r'Finding\(\s*"(\w+)"', source)) - KINDS.keys() == set()
    _, *sections = re.split(r"### (?:Losses|Doubts|Notes)\n", (ROOT / "docs/errors.md").read_text())
    listed = {
        code: severity
        for severity, text in zip(("loss", "doubt", "note"), sections, strict=True)
        for cell in re.findall(r"(?m)^\| (`.*?) \|", text)
        for code in re.findall(r"`(\w+)`", cell)
    }
    assert listed == {code: each.severity for code, each in KINDS.items()}
