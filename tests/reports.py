"""The cases in ../shared/reports. pytest loads this file as a plugin."""

import json

import pytest


@pytest.fixture(name="report")
def public_report(shared, request):
    (found,) = [
        each for each in json.loads((shared / "reports/expected.json").read_text()) if each["id"] == request.param
    ]
    return found | {"path": str(shared / "reports" / found["input"])}


def reports(*names):
    return pytest.mark.parametrize("report", names, indirect=True)


def parsed(granite, report):
    """One page at a time, so that each gets its own answer."""
    with_pages = []
    for number, answer in enumerate(report["answer"], 1):
        granite.reset()
        granite.answers(answer, report.get("crop_answer", ""))
        granite.parse(report["path"], pages=number)
        with_pages.append((granite.engine.questions[0].urls[0], answer))
    granite.engine.answer = lambda question: dict(with_pages).get(question.urls[0], "")
    return granite.parse(report["path"], **report["job"])
