"""A JSON Schema reduced to what vLLM's xgrammar backend accepts.

The copy only ever allows more than the schema does. The answer is validated against the whole schema afterwards.
"""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.wire import Json

MOST_CHARACTERS, _MOST_MERGES = 500_000, 20_000
_TOO_LARGE = (
    f'"schema" is too large. With its references and its combinations of "anyOf", "oneOf" and "allOf" written out, it '
    f"may have {MOST_CHARACTERS:,} characters and {_MOST_MERGES:,} combinations. Simplify it."
)
_KEPT = (
    *("type", "enum", "const", "required", "minItems", "maxItems", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "pattern", "format"),
)
_FORMATS = frozenset(
    {"email", "date", "time", "date-time", "duration", "ipv4", "ipv6", "hostname", "uuid"}
    | {"uri", "uri-reference", "uri-template", "json-pointer", "relative-json-pointer"}
)
# Look-arounds, flags, named groups, word boundaries, back references and Unicode classes.
_BEYOND_XGRAMMAR = re.compile(r"\(\?(?!:)|\\[bBAZkpP1-9]")


def for_grammar(schema: Any) -> Any:
    """`schema` has no references left in it. Raises InvalidInput if its alternatives multiply past the limit."""
    copy = _reduced(schema, itertools.count())
    require_small(copy)
    return copy


def require_small(schema: Any) -> None:
    """Parts of a schema may be shared, so it is measured as it is written out, and only up to the limit."""
    lengths = itertools.accumulate(map(len, json.JSONEncoder().iterencode(schema)))
    if any(each > MOST_CHARACTERS for each in lengths):
        raise InvalidInput(_TOO_LARGE)


def _reduced(schema: Any, merges: Iterator[int]) -> Any:
    """`merges` counts the work."""
    if not isinstance(schema, dict):
        return True
    # In draft 4, exclusiveMinimum and exclusiveMaximum are booleans.
    copy = {key: schema[key] for key in _KEPT if key in schema and (key == "const" or type(schema[key]) is not bool)}
    if copy.get("format") not in _FORMATS:
        copy.pop("format", None)
    if "pattern" in copy and not _is_plain_pattern(copy["pattern"]):
        del copy["pattern"]
    if "pattern" in copy or "format" in copy:
        copy.pop("minLength", None)
        copy.pop("maxLength", None)
    copy |= _inner_schemas(schema, merges)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        # xgrammar ignores whatever stands beside anyOf, so each branch takes it along.
        copy = {"anyOf": [_merged(copy, _reduced(branch, merges), merges) for branch in branches]}
    for branch in schema.get("allOf", ()):
        copy = _merged(copy, _reduced(branch, merges), merges)
    return copy


def _is_plain_pattern(pattern: str) -> bool:
    """xgrammar matches a pattern against the whole text, and JSON Schema against any part of it."""
    return pattern.startswith("^") and pattern.endswith("$") and not _BEYOND_XGRAMMAR.search(pattern)


def _inner_schemas(schema: Json, merges: Iterator[int]) -> Json:
    inner: Json = {}
    if "properties" in schema:
        inner["properties"] = {
            name: _reduced(rule, merges) for name, rule in schema["properties"].items() if rule is not False
        }
    if "patternProperties" in schema or "propertyNames" in schema:
        inner["additionalProperties"] = True
    elif "additionalProperties" in schema:
        rule = schema["additionalProperties"]
        inner["additionalProperties"] = rule is not False and _reduced(rule, merges)
    # Before draft 2020-12, a list under "items" said what "prefixItems" says now.
    items, first_items = schema.get("items"), schema.get("prefixItems")
    if isinstance(items, list):
        items, first_items = schema.get("additionalItems"), items
    if first_items:
        inner["prefixItems"] = [_reduced(each, merges) for each in first_items]
    if items is not None:
        inner["items"] = items is not False and _reduced(items, merges)
    return inner


def _merged(first: Any, second: Any, merges: Iterator[int]) -> Any:
    """A schema that allows everything that both allow. Where they have the same keyword, the first one's stays."""
    if next(merges) > _MOST_MERGES:
        raise InvalidInput(_TOO_LARGE)
    if not isinstance(first, dict) or not isinstance(second, dict):
        return first if isinstance(first, dict) else second
    if "anyOf" in first:
        return {"anyOf": [_merged(branch, second, merges) for branch in first["anyOf"]]}
    if "anyOf" in second:
        return {"anyOf": [_merged(first, branch, merges) for branch in second["anyOf"]]}
    merged = second | first
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        merged["properties"] = {name: _merged(ours.get(name), theirs.get(name), merges) for name in ours | theirs}
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    if "pattern" in merged or "format" in merged:
        merged = {key: value for key, value in merged.items() if key not in ("minLength", "maxLength")}
    return merged
