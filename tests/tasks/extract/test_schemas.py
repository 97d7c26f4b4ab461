"""A small schema or rule costs little, whatever it says."""

import json

import pytest

from stand_ins.pages import coded_image, data_url

PAGE = data_url(coded_image(1))
OBJECT = {"type": "object", "properties": {"a": {"type": "string"}}}


def nested(times, wrap):
    return wrap(nested(times - 1, wrap)) if times else OBJECT


@pytest.mark.parametrize(
    "schema",
    [
        OBJECT | {"allOf": [{"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}] * 18},
        nested(17, lambda inner: {"type": "object", "properties": {"a": inner}, "anyOf": [{}, {}, {}]}),
        nested(15, lambda inner: {"allOf": [inner], "unevaluatedProperties": False}),
        {
            "$defs": {"code": {"enum": list(map(str, range(20_000)))}},
            "properties": {f"field{index}": {"$ref": "#/$defs/code"} for index in range(1000)},
        },
    ],
    ids=["alternatives side by side", "alternatives in one another", "validated again and again", "references"],
)
def test_a_schema_that_multiplies_is_refused_before_any_reading(rig, schema):
    result = rig.run({"url": PAGE, "schema": schema})
    assert result["code"] == "invalid_input"
    assert result["error"].endswith("Simplify it.")
    assert rig.engine.questions == []


def test_a_few_alternatives_side_by_side_are_fine(rig):
    rig.answers('{"a": "x"}')
    schema = OBJECT | {"allOf": [{"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}] * 5}
    assert rig.run({"url": PAGE, "schema": schema, "evidence": False})["data"] == {"a": "x"}


@pytest.mark.parametrize("dialect", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"properties": {"a": {"pattern": "^(a+)+$"}}}, "does not match"),
        ({"properties": {"a": {"pattern": "^(?=a)(a|aa)+$"}}}, "took over 1 s for one value"),
        (OBJECT | {"patternProperties": {"^(a+)+$": {}}, "additionalProperties": False}, "Additional properties"),
    ],
)
def test_a_pattern_that_would_backtrack_for_ever_gives_an_answer(rig, dialect, rules, cause):
    rig.answers(json.dumps({"a": (text := "a" * 80 + "!"), text: 1}))
    assert cause in rig.run({"url": PAGE, "schema": dialect | rules, "evidence": False})["error"]


def test_a_pattern_that_looks_ahead_is_still_applied(rig):
    rig.answers('{"a": "12.50"}', '{"a": "."}')
    job = {"url": PAGE, "schema": {"properties": {"a": {"pattern": r"^(?![.]$)\d*\.?\d*$"}}}, "evidence": False}
    assert rig.run(job)["data"] == {"a": "12.50"}
    assert "does not match" in rig.run(job)["error"]


def test_a_row_that_fails_a_rule_does_not_name_every_row_of_a_sum(rig):
    rig.answers(json.dumps({"items": [{"amount": "2", "share": "7"}] * 500}))
    schema, rule = {"items": [{"amount": "", "share": ""}]}, "items.amount / sum(items.amount) = items.share"
    result = rig.run({"url": PAGE, "schema": schema, "checks": [rule], "evidence": False})
    assert [each["pointers"] for each in result["warnings"]] == [
        [f"/items/{index}/amount", f"/items/{index}/share"] for index in range(500)
    ]
