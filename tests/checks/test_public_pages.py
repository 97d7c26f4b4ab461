"""The public inputs that the check is for, and the pages that GLM-OCR really read."""

import json
import re
import subprocess

import pytest

from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.profiles.choice import all_profiles
from ocr_worker.rendering.crops import crop_regions
from ocr_worker.rendering.pages import render_page
from ocr_worker.rendering.values import CropRequest
from stand_ins.pages import file_bytes
from stand_ins.replay import recorded
from tests.reports import parsed, reports
from tests.rig import codes

pytestmark = pytest.mark.slow


def by_tesseract(image):
    command = ["tesseract", "stdin", "stdout", "--psm", "6"]
    return subprocess.run(command, input=file_bytes(image), capture_output=True, check=True).stdout.decode()


@pytest.fixture
def read_case(granite, shared, program):
    """The first answer is the case's own. Tesseract stands in for the model's second looks."""
    program("tesseract")

    def read(name):
        (case,) = [each for each in json.loads((shared / "defaults/expected.json").read_text()) if each["id"] == name]
        first = [case["if_turned"][1] if "if_turned" in case else case["answer"][0]]
        granite.engine.answer = lambda question: first.pop() if first else by_tesseract(question.image)
        result = granite.parse(str(shared / "defaults" / case["input"]), **case["job"])
        return result, [each["code"] for each in result["warnings"] if each["severity"] != "note"]

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("letterhead-and-total", "Invoice 40718"),
        ("table-as-picture", "South well 3.92 2,614"),
        ("sideways-table", "Harbour tolls 4,120 3,880"),
        ("upside-down", "KT48217796"),
        ("digits-spaced-in-latex", r"$250 \mathrm{~mg}$"),
        ("extra-zero", "4000.00 for"),
        ("footnote-mark-glued", "<td>5¹</td>"),
        ("link-target-lost", "[price list](https://"),
        ("rows-glued", "<td>1<br>3</td><td>2840<br>615</td>"),
        ("cell-lines-glued", "<br>"),
        ("control-table-read-right", "52,30"),
        ("control-picture-without-print", "surveyor"),
        ("control-watermark", "boathouse"),
        ("control-checkboxes", "☑ By courier"),
        ("control-true-formula", "$$"),
    ],
)
def test_the_text_comes_out_right_and_with_no_doubt(read_case, name, text):
    result, doubts = read_case(name)
    assert text in result["markdown"]
    assert doubts == [], result["warnings"]
    assert result["verdict"] == ("unchecked" if name == "control-true-formula" else "verified")


def test_what_the_second_look_does_not_settle_is_a_doubt(read_case):
    assert set(read_case("empty-cells-dropped")[1]) == {"cell_misplaced"}


def test_decimal_commas_come_back_from_the_pdfs_own_text(read_case):
    assert "<td>2,3</td><td>10,72</td>" in read_case("decimal-commas-lost")[0]["markdown"]


@pytest.mark.parametrize(
    ("name", "misread", "lost"),
    [
        ("table", [], []),
        ("paper", [], []),
        # The recording has neither the formulas' numbers nor the pages'.
        (
            "page",
            ["键", "裁", "键", "方"],
            ["(7.4.2-1)", "(7.4.2-2)", *(f"(8.1.5-{each})" for each in "1234"), "42", "43", "孔"],
        ),
    ],
)
def test_glm_ocrs_recorded_answers_are_doubted_only_where_they_differ_from_the_print(
    rig, shared, tmp_path, name, misread, lost
):
    path, regions = shared / "replay" / f"{name}.png", recorded(shared / "replay", name)[1]
    source = inspect(path, None, 250, tmp_path / "copy")
    (strip,) = render_page(source, 0, RenderOptions(200, 1900, 250), tmp_path / "page").strips
    requests = [CropRequest(tuple(box["bbox_2d"])) for box, _ in regions]
    crops = crop_regions(strip, requests, all_profiles()["glm-ocr"].crop_rules)
    texts = {each.crop.data_url: text for each, (_, text) in zip(crops, regions, strict=True) if each.crop}
    rig.boxes([box for box, _ in regions])
    # The SDK, through which they were recorded, writes 7.4.1 as "7. 4.1".
    rig.engine.answer = lambda question: re.sub(r"(?m)^(\d\.) (?=\d)", r"\1", texts.get(question.urls[0], ""))
    warnings = rig.parse(str(path))["warnings"]
    assert [each["text"] for each in warnings if "text" in each] == misread
    assert [each["second_reading"] for each in warnings if "text" not in each] == lost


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
    rig.reset()
    rig.answers(report["answer"]["text"])
    words = rig.parse(report["path"], **report["job"])["layout_json"][0][0]["words"]
    for character, (left, top, right, bottom) in report["check"]["box_inside_or_none"].items():
        box = next(word["bbox_2d"] for word in words if word["text"] == character)
        assert left <= box[0] < box[2] <= right
        assert top <= box[1] < box[3] <= bottom
