import json
import os

import jsonschema
import pytest

from stand_ins.boxes import region
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf, data_url
from tests.rig import Rig, codes
from tests.texts import stands

BOX = [0, 100, 1000, 900]
SCHEMA = {
    "type": "object",
    "properties": {
        "total": {"$ref": "#/$defs/money"},
        "date": {"type": "string"},
        "items": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["total"],
    "$defs": {"money": {"type": "number"}},
}


def extract(rig, schema, *pages, **fields):
    """Each page is its parsed text, and the model's answer to the extraction prompt."""

    def answer(question):
        text, data = pages[int(read_bars(question).split()[1])]
        return (
            text
            if "response_format" not in question.body
            else data
            if isinstance(data, str | Reply)
            else json.dumps(data)
        )

    rig.engine.answer = answer
    rig.boxes([region(BOX)])
    return rig.run({"url": data_url(coded_pdf(range(len(pages)))), "schema": schema, **fields})


def test_a_template_is_the_prompt_and_holds_the_answer(rig):
    result = extract(
        rig, {"name": "", "rows": [{"a": ""}]}, ("Ada Ltd", '```json\n{"name": "Ada Ltd", "rows": [{"a": ""}]}\n```')
    )
    assert result["data"] == {"name": "Ada Ltd", "rows": []}
    assert result["evidence"] == {"/name": {"page": 1, "bbox_2d": list(BOX)}}
    (asked,) = [question for question in rig.engine.questions if "response_format" in question.body]
    prompt, _, template = asked.prompt.partition("\n")
    assert (prompt, json.loads(template)) == ("请按下列JSON格式输出图中信息:", {"name": "", "rows": [{"a": ""}]})
    assert asked.body["response_format"]["json_schema"]["schema"]["required"] == ["name", "rows"]


def test_pages_join_and_disagreements_and_inventions_are_reported(rig):
    first = ("Pens, due 31.01.2022", {"total": None, "date": "2022-01-31", "items": ["pens"]})
    second = ("Ink and pens, 1.250,00 EUR", {"total": 1250, "date": "2022-02-01", "items": ["Pens", "paper"]})
    result = extract(rig, SCHEMA, first, second)
    assert result["data"] == {"total": 1250, "date": "2022-01-31", "items": ["pens", "Pens", "paper"]}
    pages = {pointer: place and place["page"] for pointer, place in result["evidence"].items()}
    assert pages == {"/total": 2, "/date": 1, "/items/0": 1, "/items/1": 2, "/items/2": None}
    assert codes(result) == ["values_disagree", "no_evidence"]
    assert result["complete"] is True


def test_a_page_with_no_usable_answer_makes_the_result_incomplete(rig):
    result = extract(rig, SCHEMA, ("5", {"total": 5, "date": None}), ("x", "not JSON"), evidence=False)
    assert result["data"] == {"total": 5}
    assert result["complete"] is False
    assert codes(result) == ["page_failed"]
    assert len(rig.engine.questions) == 2


@pytest.mark.parametrize(
    "answer", ["prose", Reply('{"total": 1', "length"), {"total": "many"}, '{"total": NaN}', '{"total": 1e999}']
)
def test_an_answer_that_does_not_fit_is_unusable(rig, answer):
    assert extract(rig, SCHEMA, ("x", answer))["code"] == "unusable_answer"


def test_a_bad_schema_costs_no_gpu_time_and_no_reference_is_fetched(rig, files):
    def field(rule):
        return {"type": "object", "properties": {"a": rule}}

    rules = [
        {"type": "text"},
        {"$ref": files.add("schema", b"{}")},
        {"$ref": "#/nowhere"},
        {"$ref": "#/properties/a"},
        {"pattern": "("},
    ]
    for schema in (*map(field, rules), {}, 5, "{", {"total": "number"}, {"type": "string"}):
        assert extract(rig, schema, ("x", {}))["code"] == "invalid_input", schema
    assert (rig.engine.questions, files.hits) == ([], [])


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "#/parts/a", "parts": {"a": {"properties": "total"}}}, "at $.properties"),
        ({"items": {"$ref": "#/parts/a"}, "parts": {"a": {"type": "text"}}}, "at $.items.type"),
        ({"$ref": "#/parts/a", "parts": {"a": {"$schema": {}}}}, '"$schema" is no address'),
        ({"$schema": "//[", "type": "object"}, '"$schema" is no address'),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "prefixItems": 2}, "a later draft"),
        *(
            ({"properties": {"a": {"pattern": each}}}, "at $.properties.a.pattern")
            for each in ("(?a)(?u)x", "a{99999999999999999999}", "(" * 3000 + ")" * 3000)
        ),
        ({"properties": {"a": {"multipleOf": float("nan")}}}, "finite"),
    ],
)
def test_a_fault_anywhere_in_a_schema_is_named(rig, schema, cause):
    result = extract(rig, json.dumps(schema), ("5", {"a": 5}))
    assert result["code"] == "invalid_input"
    assert cause in result["error"]


@pytest.mark.parametrize("schema", [{"type": "object"}, {"anyOf": [{"type": "object"}, {"type": "array"}]}])
def test_no_page_may_answer_null_for_a_whole_schema_that_names_no_field(rig, schema):
    result = extract(rig, schema, ("x", {"a": 1}), ("y", {"b": 2}), evidence=False)
    assert result["data"] == {"a": 1, "b": 2}
    assert [each.body["response_format"]["json_schema"]["schema"] for each in rig.engine.questions] == [schema] * 2


def test_the_whole_schema_is_validated_though_the_engine_gets_less(rig):
    rules = {"price": {"type": "number", "multipleOf": 0.01}, "tags": {"type": "array", "uniqueItems": True}}
    schema = {"allOf": [{"type": "object", "properties": {name: rule}} for name, rule in rules.items()]}
    for price in (19.99, 0.07, 1234567.89, 3):
        assert extract(rig, schema, ("x", {"price": price}), evidence=False)["data"] == {"price": price}
    sent = rig.engine.questions[0].body["response_format"]["json_schema"]["schema"]
    assert sent == {"type": "object", "properties": {"price": {"type": "number"}, "tags": {"type": "array"}}}
    for wrong in ({"price": 19.995}, {"tags": ["a", "a"]}):
        assert extract(rig, schema, ("x", wrong), evidence=False)["code"] == "unusable_answer"


def test_a_deadline_returns_the_data_so_far_and_fails_a_chat():
    with Rig(job_deadline_s=6) as rig:
        result = extract(rig, SCHEMA, ("pens", {"total": None, "items": ["pens"]}), ("5", Reply(delay=3600)))
        assert result["data"]["items"] == ["pens"]
        assert result["next_page"] == 2
        assert result["complete"] is False
        assert (codes(result), result["evidence"]["/items/0"]["page"]) == (["deadline"], 1)
        rig.answers(Reply(delay=3600))
        assert "JOB_DEADLINE_S" in rig.run({"messages": [{"role": "user", "content": "Hi"}]})["error"]


def object_of(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


@pytest.mark.parametrize(
    "rule",
    [
        {"enum": ["EUR", "USD"]},
        {"anyOf": [{"type": "string"}, {"type": "number"}]},
        {"type": ["string", "number"]},
        {"const": 1},
    ],
)
def test_an_optional_value_that_no_page_has_is_left_out(rig, rule):
    schema = object_of(a=rule, inner=object_of("b", b=rule), rows={"type": "array", "minItems": 1})
    page = ("x", {"a": None, "inner": {"b": None}, "rows": []})
    assert extract(rig, schema, page, page)["data"] == {}


def test_an_optional_object_may_be_spread_over_pages(rig):
    seller = {"anyOf": [object_of("name", "city", name={"type": "string"}, city={"type": "string"}), {"type": "null"}]}
    pages = [("Ada", {"seller": {"name": "Ada", "city": None}}), ("Ulm", {"seller": {"name": None, "city": "Ulm"}})]
    assert extract(rig, object_of(seller=seller), *pages)["data"] == {"seller": {"name": "Ada", "city": "Ulm"}}
    (sent, _) = (each.body["response_format"] for each in rig.engine.questions if "response_format" in each.body)
    assert jsonschema.Draft202012Validator(sent["json_schema"]["schema"]).is_valid(pages[0][1])


def test_joined_lists_keep_to_their_schema_and_say_what_did_not_fit(rig):
    pages = [("a b", {"tags": ["a", "b"]}), ("b c", {"tags": ["b", "c"]})]
    unique = extract(rig, object_of(tags={"type": "array", "uniqueItems": True}), *pages)
    assert unique["data"] == {"tags": ["a", "b", "c"]}
    assert unique["complete"] is True
    assert codes(unique) == []
    short = extract(rig, object_of(tags={"type": "array", "maxItems": 3}), *pages)
    assert short["data"] == {"tags": ["a", "b", "b"]}
    assert short["complete"] is False
    assert codes(short) == ["items_dropped"]
    assert '["c"]' in short["warnings"][0]["message"]


def crash(*_):
    os.abort()


def test_a_failed_search_for_evidence_keeps_the_data(rig, monkeypatch):
    monkeypatch.setattr("ocr_worker.tasks.extract.records.compare_values", crash)
    result = extract(rig, SCHEMA, ("5", {"total": 5}))
    assert (result["data"], result["evidence"], codes(result)) == ({"total": 5}, {"/total": None}, ["evidence_failed"])


def test_a_huge_schema_is_refused_for_its_size_before_it_is_checked(rig):
    for schema in (object_of(**{str(n): {"type": "wrong"} for n in range(6000)}), object_of(*map(str, range(99_000)))):
        assert "too large" in extract(rig, schema, ("x", {}))["error"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (127.5, "Total: $127.50"),
        ("127.50", "127,50 €"),
        (1250, "1 250,00"),
        ("$1,250.00", "1'250.00"),
        (-5, "(5.00)"),
        (-5, "−$5"),
        (12, "<td>A</td><td>12</td><td>500</td>"),
        (100000, "1,00,000"),
        ("2022-01-01", "Jan 1, 2022"),
        ("3 March 2026", "03/03/26"),
        ("2026-10-03", "3. Oktober 2026"),
        ("2026-03-04", "2026年3月4日"),
        ("A & B gmbh", "<td>A &amp; B GmbH</td>"),
        (1234.5, "CHF 1’234.50"),
        (-45, "Credit –45.00"),
        (-45, "金额-45.00元"),
        (-45, "EUR-45.00"),
        (0.75, "Rate .75"),
        (".75", "0.75"),
        (75, "No.75"),
        (20, "pages 10–20"),
        ("2026-10-03", "2026 年 10 月 03 日"),
        ("2026-10-03", "Datum 3. 10. 2026"),
        ("2026-10-01", "le 1er octobre 2026"),
        ("2026-10-03", "3 października 2026"),
        ("2026-10-03", "3 октября 2026 г."),
        ("2026-10-03", "3 de outubro de 2026"),
        ("2026-09-03", "Sept. 3rd, 2026"),
        ("2026-10-03", "03-Oct-26"),
        ("DE00123456789012345678", "IBAN DE00 1234 5678 9012 3456 78"),
        ("DE00 1234 5678", "DE0012345678"),
        ("发票", "专用发票章"),
        ("INV-007", "No. inv 007"),
        ("+49 30 1234", "Tel. +49 30 1234"),
        (-64.2, "Balance $64.20 CR"),
        (64.2, "Balance 64.20CR"),
        (-1250, "1,250.00 Dr"),
        (-12000, "値引 ▲12,000円"),
        (-3500, "△ ¥3,500"),
        (5, "Sales ▲5%"),
        ("2026-03-14", "発行日 令和8年3月14日"),
        ("2019-05-01", "令和元年５月１日"),
        ("1989-01-07", "昭和64年1月7日"),
        ("2019-04-30", "H31.4.30"),
    ],
)
def test_evidence_allows_for_spelling(value, text):
    assert stands(value, text)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (127, "127.50"),
        (27.5, "127.50"),
        ("12", "12.50"),
        (5, "-5"),
        ("-5", "5"),
        (12500, "<td>12</td><td>500</td>"),
        (12, "25 Dec 2012"),
        ("2022-01-02", "Jan 1, 2022"),
        (234.5, "CHF 1’234.50"),
        (234.5, "1\u202f234,50 €"),
        (45, "Credit –45.00"),
        ("45.00", "Credit –45.00"),
        (45, "金额-45.00元"),
        (75, "Rate .75"),
        ("75", "Rate .75"),
        (102, "10²"),
        (-20, "pages 10–20"),
        ("DE0012345678", "DE00 1234 5678 9012"),
        ("Ann", "Annual"),
        ("007", "7"),
        ("", "text"),
        (True, "true"),
        (3500, "調整 △3,500円"),
        (-12, "12 crates"),
        ("2008-03-14", "令和8年3月14日"),
    ],
)
def test_evidence_is_null_for_a_value_that_stands_nowhere(value, text):
    assert not stands(value, text)
