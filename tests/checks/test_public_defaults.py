"""Every case in ../shared/defaults, by its own check. Tesseract stands in for the model where a case has no answer."""

import json
import re
from pathlib import Path

import pytest

from stand_ins.replay import SHARED
from tests.checks.test_public_pages import by_tesseract
from tests.commands import markdown_files, run

_LIST = SHARED / "defaults/expected.json"
CASES = json.loads(_LIST.read_text()) if _LIST.exists() else []
pytestmark = pytest.mark.slow


def cases(*, are_commands):
    own = [each for each in CASES if ("command" in each) == are_commands]
    return pytest.mark.parametrize("case", own, ids=[each["id"] for each in own])


def assert_right(check, markdown, warnings):
    """Only a misplaced cell may pass by its warning alone."""
    doubts = {each["code"] for each in warnings if each["severity"] != "note"}
    rows = [re.findall(r"<t[dh]>(.*?)</t[dh]>", each) for each in markdown.split("<tr>")]
    assert [each for each in check.get("has", ()) if each not in markdown] == []
    assert [each for each in check.get("lacks", ()) if each in markdown] == []
    assert all(markdown.count(text) <= most for text, most in check.get("at_most", {}).items())
    assert all(each in rows for each in check.get("rows", ())) or (
        check.get("or_warning") and "cell_misplaced" in doubts
    )
    assert not (doubts and check.get("no_warning"))


@cases(are_commands=False)
def test_a_job(case, request, program):
    program("tesseract")
    rig, answer = request.getfixturevalue("granite" if case["model"] == "granite" else "rig"), case["answer"]
    path, job = str(SHARED / "defaults" / case["input"]), case["job"]
    first = {}
    if isinstance(answer, list):
        for number, text in enumerate([case["if_turned"][1]] if "if_turned" in case else answer, 1):
            rig.reset()
            rig.answers(text)
            rig.parse(path, pages=number)
            first[rig.engine.questions[0].urls[0]] = text

    def reply(question):
        if isinstance(answer, dict):
            return json.dumps(answer["data"]) if "{" in question.prompt else answer["text"]
        return first.get(question.urls[0]) or by_tesseract(question.image)

    rig.engine.answer = reply
    result = rig.parse(path, **job)
    assert_right(case["check"], result.get("markdown", ""), result["warnings"])
    assert {key: bool(result["evidence"][key]) for key in case["check"].get("evidence", ())} == case["check"].get(
        "evidence", {}
    )
    assert all(each["passed"] for each in result.get("checks", ()))


@cases(are_commands=True)
def test_a_command(case, engine, checking, libreoffice, program):
    libreoffice("writer", "calc"), program("tesseract")
    engine.answer = lambda question: by_tesseract(question.image)
    assert run(*case["command"], SHARED / "defaults" / case["input"], "-o", "out").returncode == 0
    files = markdown_files()
    results = [json.loads(Path("out", name).with_suffix(".json").read_text()) for name in files]
    assert_right(case["check"], "\n".join(files.values()), [one for each in results for one in each["warnings"]])
