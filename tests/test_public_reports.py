"""The inputs in ../shared/reports on lists, hyphens, tables, ink and evidence. Other files generate each kind."""

import json

import pytest

from tests.github_markdown import list_depths
from tests.rig import codes
from tests.texts import stands


@pytest.fixture
def report(shared, request):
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


@reports("white-on-blue-header", "control-white-on-navy", "dot-matrix", "control-dots-touch")
def test_correct_text_gets_no_warning_and_its_boxes(granite, report):
    result = parsed(granite, report)
    assert codes(result) == []
    assert all(word["bbox_2d"] for word in result["layout_json"][0][0]["words"])


@reports("show-through-invented", "blank-paper-invented", "control-invented-in-paragraph")
def test_invented_text_is_flagged(granite, report):
    warnings = parsed(granite, report)["warnings"]
    assert [(each["code"], each["region"]) for each in warnings] == [
        ("words_without_ink", report["check"]["warning_on_region"])
    ]


@reports("vertical-japanese")
def test_vertical_japanese_is_placed_in_its_columns(rig, report):
    rig.answers(report["answer"]["text"])
    words = rig.parse(report["path"], **report["job"])["layout_json"][0][0]["words"]
    for character, (left, top, right, bottom) in report["check"]["box_inside_or_none"].items():
        box = next(word["bbox_2d"] for word in words if word["text"] == character)
        assert left <= box[0] < box[2] <= right
        assert top <= box[1] < box[3] <= bottom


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
