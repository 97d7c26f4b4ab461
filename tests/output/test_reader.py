"""A result gives back the pages that it was made from."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.model.page import Page
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import ParseFields
from ocr_worker.output.reader import reading_of
from ocr_worker.output.schema import ParseResult
from ocr_worker.output.writer import parse_result
from stand_ins.platform import ROOT
from tests.golden.comparing import without_new_keys
from tests.texts import LABELS, TEXTS, region

RELEASED = {
    f"{release}: {name}": answer["output"]
    for release in ("c55e0a4", "c323ab7")
    for scenario in ("jobs", "other_models")
    for name, answer in json.loads((ROOT / "tests/golden" / release / f"{scenario}.json").read_text()).items()
    if isinstance(answer, dict) and "layout_json" in answer.get("output", ()) and "dropped" not in name
}


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_workers_result_is_rebuilt_whole(name):
    result = {key: value for key, value in RELEASED[name].items() if key != "code"}
    result["timings"] = dict.fromkeys(result["timings"], 0.5)
    options = ParseFields(
        headers_footers="markdown" if "headers and" in name else "layout",
        figures="images" in result,
        confidence="confidence" in result["page_info"][0],
        include_raw="raw" in result,
    )
    assert (
        without_new_keys(parse_result(reading_of(ParseResult.model_validate(result)), options).as_json(), result)
        == result
    )


@given(st.lists(st.lists(st.tuples(LABELS, TEXTS), max_size=4), max_size=3))
def test_page_data_carries_the_text_as_it_was_read(pages):
    read = [Page(number, regions=tuple(region(*each) for each in page)) for number, page in enumerate(pages, 1)]
    result = parse_result(Reading(tuple(read), Summary(len(read), "model")), ParseFields(include_page_data=True))
    assert list(reading_of(ParseResult.model_validate(json.loads(json.dumps(result.as_json())))).pages) == read
