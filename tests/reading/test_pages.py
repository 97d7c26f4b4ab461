"""Every page and region ends as text, or with a status and a warning that say why not."""

import json

import numpy as np
import pytest
from PIL import Image

from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.pages import coded_image, coded_pdf, data_url, from_data_url, sentence, text_image
from tests.rig import Rig, coded_text, codes

PAGE = data_url(text_image([sentence(line, 6) for line in range(9)]))
TOP, BOTTOM = (0, 0, 1000, 520), (0, 520, 1000, 1000)


@pytest.fixture(scope="module")
def module_rig():
    # The scripted answers are not what their pages say.
    with Rig(check_ink=False) as rig:
        yield rig


def statuses(result):
    return [each["status"] for each in result["layout_json"][0]]


def test_a_result_has_every_documented_key(rig):
    rig.boxes([region((0, 100, 900, 900), "doc_title")])
    result = rig.parse(data_url(coded_image(3)))
    layout = {
        "index": 0,
        "label": "text",
        "native_label": "doc_title",
        "content": "# code 3",
        "bbox_2d": [0, 100, 900, 900],
    }
    layout |= {"polygon": [[0, 100], [900, 100], [900, 900], [0, 900]], "score": 0.9, "status": "ok", "source": "model"}
    assert result.pop("timings").keys() == {"fetch", "render", "layout", "crop", "engine", "total"}
    judged = {
        "verdict": "unchecked",
        "coverage": {"words": 1, "words_confirmed": 0, "numbers": 1, "numbers_confirmed": 0},
    }
    assert result == judged | {
        "markdown": "# code 3",
        "layout_json": [[layout]],
        "pages": 1,
        "total_pages": 1,
        "page_info": [{"page": 1, "width": 400, "height": 300, "rotation": 0, "status": "ok", "span": [0, 8]} | judged],
        "raw": {"json_result": [[layout]], "markdown_result": "# code 3"},
        "complete": True,
        "warnings": [],
        "model": "zai-org/GLM-OCR",
        "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
    }


def test_several_sources_are_one_document_and_spans_point_into_it(rig):
    result = rig.run(
        {"urls": [data_url(coded_pdf([1, 2])), data_url(Image.new("L", (90, 90), 255)), data_url(coded_image(3))]}
    )
    assert [result["markdown"][slice(*info["span"])] for info in result["page_info"]] == [
        "code 1",
        "code 2",
        "",
        "code 3",
    ]
    assert result["markdown"] == coded_text([1, 2, 3])
    assert "source 2 of 2" in rig.run({"urls": [PAGE, "/no/file"]})["error"]


def test_each_region_gets_its_own_prompt(rig):
    rig.boxes([region(TOP, "table"), region(BOTTOM, "display_formula"), region(TOP)])
    rig.engine.answer = lambda question: question.prompt
    assert rig.parse(PAGE)["markdown"] == "Table Recognition:\n\n$$\nFormula Recognition:\n$$\n\nText Recognition:"


@pytest.mark.parametrize("fault", [Reply(status=500), Reply(status=429), Reply(reset=True)])
def test_a_failed_request_is_retried(rig, fault):
    rig.answers(fault, fault, "read at last")
    result = rig.parse(PAGE)
    assert result["markdown"] == "read at last"
    assert result["complete"] is True


def test_a_region_that_keeps_failing_is_reported_and_the_rest_is_kept(rig):
    rig.boxes([region(TOP), region(BOTTOM, "table")])
    rig.engine.answer = lambda question: Reply(status=500) if "Table" in question.prompt else "kept"
    result = rig.parse(PAGE)
    assert result["markdown"] == "kept"
    assert statuses(result) == ["ok", "failed"]
    assert result["complete"] is False
    assert result["page_info"][0]["status"] == "partial"
    assert [(each["code"], each["page"], each["region"]) for each in result["warnings"]] == [("region_failed", 1, 1)]


@pytest.mark.parametrize(("status", "code", "requests"), [(500, "engine_unavailable", 3), (400, "engine_rejected", 1)])
def test_a_job_that_reads_nothing_is_an_error(rig, status, code, requests):
    rig.answers(Reply("the reason", status=status))
    result = rig.run(PAGE)
    assert (result["code"], len(rig.engine.questions)) == (code, requests)
    assert "the reason" in result["error"]


def repeating(count, unit, head="", tail=""):
    """An engine whose honest answer repeats `unit`, and which applies vLLM's rule for stopping a loop."""

    def answer(question):
        allowed = question.body["repetition_detection"]["min_count"]
        return head + unit * count + tail if count < allowed else Reply(head + unit * allowed, "repetition")

    return answer


@pytest.mark.parametrize(
    "repeat",
    [
        (60, "<tr><td></td><td></td></tr>", "<table>", "<tr><td>Total</td><td>9.50</td></tr></table>"),
        (200, "<td>NA</td>", "<table><tr>", "</tr></table>"),
        (150, " .", "Contents", " 7"),
    ],
)
def test_honest_repeats_survive(rig, repeat):
    count, unit, head, tail = repeat
    rig.engine.answer = repeating(*repeat)
    result = rig.parse(PAGE)
    assert result["markdown"] == head + unit * count + tail
    assert result["complete"] is True


def test_a_loop_is_retried_with_other_sampling_but_never_against_the_jobs_own(rig):
    for fields, temperatures in (({}, [0, 0.2]), ({"temperature": 0}, [0, 0])):
        rig.reset()
        rig.answers(Reply("la " * 32, "repetition"), "la la land")
        result = rig.parse(PAGE, **fields)
        assert (result["markdown"], codes(result)) == ("la la land", ["region_retried"])
        assert [question.body["temperature"] for question in rig.engine.questions] == temperatures


def test_a_cut_off_table_is_split_between_lines_and_joined_again(rig):
    rig.boxes([region((0, 0, 1000, 1000), "table")])

    def answer(question):
        if question.image.height > 500:
            return Reply("<table><tr><td>cut", "length")
        rows = np.asarray(question.image.convert("L")).min(axis=1) < 128
        assert not rows[0] and not rows[-1]
        return f"<table><tbody><tr><td>{np.count_nonzero(np.diff(rows)) // 2}</td></tr></tbody></table>"

    rig.engine.answer = answer
    result = rig.parse(PAGE)
    head, first, second, tail = (
        result["markdown"].replace("</td></tr><tr><td>", "|").replace("<td>", "|").replace("</td>", "|").split("|")
    )
    assert (head, int(first) + int(second), tail) == ("<table><tbody><tr>", 9, "</tr></tbody></table>")
    assert result["complete"]


@pytest.mark.parametrize("finish", ["length", "repetition"])
def test_what_still_fails_is_kept_and_marked(rig, finish):
    rig.answers(Reply("the start of", finish))
    result = rig.parse(PAGE)
    assert result["markdown"].startswith("the start of")
    assert statuses(result) == ["truncated"]
    assert codes(result) == ["region_truncated"]
    assert result["complete"] is False
    assert len(rig.engine.questions) <= 11


@pytest.mark.parametrize(
    "found",
    [
        [],
        [region(TOP, "image")],
        [region((5, 5, 5, 9))],
        [region(TOP, "image"), region(BOTTOM, "number")],
        [region((450, 950, 550, 990), "number")],
        "raise",
    ],
)
def test_a_page_that_the_detector_misses_is_read_whole(rig, found):
    rig.boxes(found)
    result = rig.parse(PAGE)
    assert result["markdown"] == "text"
    assert codes(result) == ["read_whole"]
    assert result["layout_json"][0][-1]["bbox_2d"] == [0, 0, 1000, 1000]


def test_a_page_that_holds_only_its_number_is_not_read_twice(rig):
    rig.boxes([region((0, 50, 200, 150), "number")])
    rig.answers("17")
    result = rig.parse(data_url(text_image(["17"])))
    assert (result["markdown"], result["layout_json"][0][0]["content"], codes(result)) == ("", "17", [])


@pytest.mark.parametrize(
    "odd",
    [
        {"choices": [{"message": None}]},
        {"choices": [{"message": {"content": [{"type": "text", "text": "a"}]}}]},
        {"choices": [None], "usage": "many"},
        {"choices": "none"},
        {"choices": [{"message": {"content": "a"}, "logprobs": {"content": [1]}}]},
    ],
)
def test_an_odd_answer_fails_only_its_region(rig, odd):
    rig.boxes([region(TOP), region(BOTTOM, "table")])
    rig.engine.answer = lambda question: Reply(body=odd) if "Table" in question.prompt else "kept"
    result = rig.parse(PAGE)
    assert (result["markdown"], statuses(result), codes(result)) == ("kept", ["ok", "failed"], ["region_failed"])


def test_thin_and_empty_crops_never_fail_the_page(rig):
    rig.boxes(
        [
            region((0, 0, 1000, 1000)),
            region((0, 30, 1000, 32)),
            region((50, 0, 51, 1000)),
            region((9, 9, 9, 9)),
            region((900, 900, 990, 990)),
        ]
    )
    result = rig.parse(data_url(text_image([sentence(line, 14) for line in range(20)], size=(1900, 1900))))
    assert statuses(result) == ["ok", "ok", "ok", "empty", "empty"]
    assert result["complete"] is True
    assert sorted(question.image.size for question in rig.engine.questions) == [(28, 1904), (1904, 28), (1904, 1904)]


def test_an_empty_answer_for_ink_is_reported(rig):
    rig.answers("")
    result = rig.parse(PAGE)
    assert (result["markdown"], statuses(result), codes(result)) == ("", ["empty"], ["region_empty"])


@pytest.mark.parametrize(("mode", "in_markdown", "read"), [("layout", 3, 5), ("markdown", 5, 5), ("skip", 3, 3)])
def test_headers_and_footers_but_never_footnotes(rig, mode, in_markdown, read):
    rig.boxes(
        [
            region(TOP, "header"),
            region(TOP),
            region(TOP, "aside_text"),
            region(BOTTOM, "footnote"),
            region(BOTTOM, "number"),
        ]
    )
    result = rig.parse(PAGE, headers_footers=mode)
    assert result["markdown"].count("text") == in_markdown
    assert statuses(result).count("ok") == read
    assert len(statuses(result)) == 5


def test_a_figure_is_linked_only_when_it_is_returned(rig):
    rig.boxes([region(TOP), region(BOTTOM, "chart")])
    plain = rig.parse(PAGE)
    assert plain["markdown"] == "text"
    assert statuses(plain) == ["ok", "skipped"]
    assert "images" not in plain
    result = rig.parse(PAGE, figures="true", read_figures=" Yes")
    assert result["markdown"] == "text\n\n![](imgs/page1_region1.jpg)\n\ntext"
    assert from_data_url(result["images"]["imgs/page1_region1.jpg"]).size == (800, 288)


def test_an_engine_with_no_log_probabilities_is_named_once(rig):
    rig.answers(Reply(body={"choices": [{"message": {"content": "code 1"}}]}))
    result = rig.run({"urls": [PAGE, PAGE], "confidence": True})
    assert codes(result) == ["no_confidence"]
    assert result["page_info"][0]["confidence"] is None


def test_confidence_comes_from_the_log_probabilities(rig):
    rig.boxes([region(TOP), region(BOTTOM, "table")])
    rig.engine.answer = lambda question: Reply("text", logprob=np.log(0.25) if "Table" in question.prompt else 0)
    result = rig.parse(PAGE, confidence=True)
    assert [each["confidence"] for each in result["layout_json"][0]] == [1, 0.25]
    assert result["page_info"][0]["confidence"] == 0.5


def test_a_result_is_valid_json_whatever_the_model_wrote(rig):
    rig.answers(Reply("a\ud83db\0", logprob=-float("inf")))
    result = rig.parse(PAGE, confidence=True)
    assert json.loads(json.dumps(result, ensure_ascii=False, allow_nan=False).encode())["markdown"] == "a\ufffdb\0"
