"""The parsers that we wrote take anything, and fail only with our own errors. `make fuzz` runs these for longer."""

import asyncio
import base64
import contextlib
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from image_input import Policy, decode_data_url, fetch_source
from ocr_worker.documents.formats import identify
from ocr_worker.errors import WorkerError
from ocr_worker.model.answer import Answer
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import choose_pages, format_ranges, parse_ranges
from ocr_worker.model.pointers import leaves
from ocr_worker.options import ParseFields
from ocr_worker.profiles import granite_docling, gta1
from ocr_worker.tasks.extract import schemas
from ocr_worker.tasks.extract.grammar import for_grammar
from ocr_worker.tasks.extract.in_the_print import compare_values
from ocr_worker.tasks.routing import route
from ocr_worker.viewer.content import content_html
from tests.texts import region


def mixture(words):
    return st.lists(st.sampled_from([*words.split(), " "]) | st.text(max_size=3), max_size=16).map("".join)


def json_of(keys, words):
    scalars = (
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats()
        | st.sampled_from(["", *words.split()])
        | st.text(max_size=4)
    )
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys.split()), inner, max_size=4),
        max_leaves=14,
    )


# No http: a made-up address must never be looked up.
@given(
    mixture("data: file: // / ;base64 , = % %00 .. ftp: /9j/ AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA").filter(
        lambda text: "http" not in text.lower()
    )
)
def test_sources(tmp_path_factory, source):
    folder = tmp_path_factory.getbasetemp() / "fuzz"
    folder.mkdir(exist_ok=True)
    with contextlib.suppress(WorkerError):
        fetching = fetch_source(source, folder / "target", Policy(folders=(str(folder),)), None)
        assert asyncio.run(fetching) == folder / "target"


@given(st.binary(), st.sampled_from([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes]), st.booleans())
def test_base64_comes_back_whole(data, encode, padded):
    text = encode(data).decode()
    assert decode_data_url("data:;base64," + (text if padded else text.rstrip("=\n"))) == data


@given(st.sampled_from([(b"\xff\xd8\xff", "JPEG"), (b"GIF89a", "GIF"), (b"%PDF-1.7", "PDF")]), st.binary())
def test_a_format_is_known_by_its_first_bytes_and_other_bytes_get_one_of_our_errors(known, rest):
    start, name = known
    assert identify(start + rest) == name
    with pytest.raises(WorkerError):
        identify(b"\1" * 12 + rest.replace(b"%PDF", b" "))


@given(mixture("1 2 30 0 - , ; – .. ² ٣ 9999999999") | json_of("a", "1-2"))
def test_page_ranges(value):
    with contextlib.suppress(WorkerError):
        pages, _ = choose_pages(parse_ranges(value), 1, 40)
        assert pages == sorted(set(pages) & set(range(1, 41)))
        assert choose_pages(parse_ranges(format_ranges(pages)), 1, 40) == (pages, [])


@given(
    json_of(
        "url urls image messages content role type text image_url task pages rotate stream "
        "schema user max_tokens openai_route openai_input",
        "image_url text parse auto 90 /v1/models",
    )
)
def test_job_input(job_input):
    with contextlib.suppress(WorkerError):
        _, fields = route(job_input, locates=False, use_sdk=True)
        assert all(isinstance(source, str) for source in ParseFields.read(fields).sources())


@given(
    json_of(
        "type properties items $ref $defs $schema a anyOf required enum",
        "object array string # #/a #/$defs/a #/anyOf/0",
    )
)
def test_schemas(wanted):
    with contextlib.suppress(WorkerError):
        schema = schemas.read_schema(wanted)
        assert isinstance(schemas.template_of(schemas.for_one_of_many_pages(for_grammar(schema))), dict | list)


@given(
    mixture(
        "<doctag> <text> </text> <otsl> </otsl> <picture> <loc_1><loc_2><loc_600><loc_4> <loc_9> "
        "<fcel> <ecel> <lcel> <ucel> <xcel> <ched> <nl> 甲 乙"
    ),
    st.booleans(),
)
def test_doctags_lose_no_text(text, whole):
    regions = granite_docling.PROFILE.parse_regions(Answer(text, "stop" if whole else "length", (), 0, 1))
    assert re.findall("[甲乙]", "".join(each.text for each in regions)) == re.findall("[甲乙]", text)
    assert all(0 <= edge <= 1000 for each in regions for edge in each.box)


@given(mixture("( ) [ ] , 12 -3 4.5 1e999 ٣"))
def test_points(answer):
    points = gta1.PROFILE.locator.parse_points(f"{answer} (3, 4)")
    assert points[-1] == (3, 4)
    assert all(math.isfinite(x + y) for x, y in points)


SPELLINGS = mixture("1 12 2026 0 . , ' - / $ ( ) jan März 年 月 ٣ ² <td>")


@given(st.lists(SPELLINGS | st.integers() | st.floats(allow_nan=False, allow_infinity=False), max_size=3), SPELLINGS)
def test_evidence(data, text):
    assert (
        compare_values(data, [Page(1, regions=(region("text", text),))], {}, {}, ()).evidence.keys()
        == dict(leaves(data)).keys()
    )


@given(mixture("<table> </table> <td <script> <img onerror=x > $ $$ \\text{ } \\href{ \\frac ``` ]( [ \n"))
def test_viewer_content(text):
    assert not re.search(r"<(script|img|a)\b|<[^<>]*\son\w+=", content_html(text))
