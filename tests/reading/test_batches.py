"""A page's crops in few requests, and crops with fewer tokens."""

import math

import numpy as np
import pytest
from PIL import ImageDraw

from ocr_worker.rendering import ink
from stand_ins.boxes import region
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf, data_url, sentence, text_image
from stand_ins.servers import eventually
from tests.rig import Rig, coded_text, codes, column_of_codes

PAGE, BOXES = column_of_codes(range(10))


@pytest.fixture(scope="module")
def module_rig():
    with Rig(crops_per_request=4) as rig:
        yield rig


@pytest.fixture
def rig(rig):
    rig.boxes(BOXES)
    rig.engine.batches = []
    return rig


def test_each_region_gets_its_own_answer_from_a_batch(rig):
    rig.engine.answer = lambda question: Reply(text := read_bars(question), logprob=-int(text[-1]) / 10)
    result = rig.parse(PAGE, confidence=True)
    assert (result["markdown"], sorted(rig.engine.batches)) == (coded_text(range(10)), [2, 4, 4])
    confidences = [each["confidence"] for each in result["layout_json"][0]]
    assert confidences == pytest.approx([math.exp(-number / 10) for number in range(10)], abs=0.001)
    assert result["usage"]["prompt_tokens"] == 100


@pytest.mark.parametrize("status", [400, 500])
def test_a_crop_that_fails_its_batch_fails_alone(rig, status):
    rig.engine.answer = lambda question: Reply(text := read_bars(question), status=status if text == "code 3" else 200)
    result = rig.parse(PAGE)
    assert (result["markdown"], codes(result)) == (coded_text([0, 1, 2, *range(4, 10)]), ["region_failed"])


def test_an_answer_that_loops_in_a_batch_is_retried_alone(rig):
    def answer(question):
        loops = read_bars(question) == "code 3" and not question.body["temperature"]
        return Reply("3 3 3", "repetition") if loops else read_bars(question)

    rig.engine.answer = answer
    result = rig.parse(PAGE)
    assert result["markdown"] == coded_text(range(10))
    assert codes(result) == ["region_retried"]
    assert len(rig.engine.questions) == 11


def test_a_cancelled_job_closes_its_batches(rig):
    rig.answers(Reply(delay=600))
    job = rig.worker.submit({"input": PAGE})
    eventually(lambda: rig.engine.open == 10)
    job.cancel()
    eventually(lambda: rig.engine.open == 0 == rig.worker.services.request_gate.in_use)


def test_an_engine_with_no_batch_route_is_asked_crop_by_crop():
    with Rig(crops_per_request=4) as rig:
        rig.boxes(BOXES)
        rig.engine.batches = None
        assert rig.parse(PAGE)["markdown"] == coded_text(range(10))
        rig.engine.batches = []
        assert (rig.parse(PAGE)["markdown"], rig.engine.batches) == (coded_text(range(10)), [])


def test_a_running_header_is_read_once_and_one_that_differs_is_read_again():
    with Rig(max_num_seqs=1) as rig:
        rig.boxes([region((0, 0, 1000, 1000), "header"), region((0, 0, 1000, 999))])
        numbers = [7] * 58 + [8, 7]
        result = rig.parse(data_url(coded_pdf(numbers)))
    assert [page[0]["content"] for page in result["layout_json"]] == [f"code {number}" for number in numbers]
    assert 62 <= len(rig.engine.questions) < 90


@pytest.fixture(scope="module")
def tight_rig():
    with Rig(crop_line_height=16) as rig:
        yield rig


def test_large_print_shrinks_to_the_line_height_and_small_print_only_loses_its_margins(tight_rig):
    lines = [sentence(line, 4) for line in range(4)]
    (large,), (small,) = (tight_rig.seen(data_url(text_image(lines, (1800, 900), px=px))) for px in (60, 14))
    assert 14 <= ink.line_height(np.asarray(large)) <= 24
    as_printed = ink.line_height(np.asarray(text_image(lines, (1800, 900), px=14)))
    assert ink.line_height(np.asarray(small)) == pytest.approx(as_printed, abs=2)
    assert small.width < 400


def test_trimming_keeps_a_faint_mark_and_does_not_enlarge_a_single_word(tight_rig):
    page = text_image(["Total"], (1400, 600), px=14)
    (word,) = tight_rig.seen(data_url(page))
    rows = np.flatnonzero((np.asarray(word.convert("L")) < 128).any(axis=1))
    assert len(rows) <= 14
    ImageDraw.Draw(page).text((1300, 550), "12", fill=(235, 235, 235))
    assert tight_rig.seen(data_url(page))[0].width > 1200
