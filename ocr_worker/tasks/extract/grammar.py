"""A JSON Schema reduced to what vLLM's xgrammar backend accepts.

The copy only ever allows more than the schema does. The answer is validated against the whole schema afterwards.
"""

import re
from typing import Any

from ocr_worker.wire import Json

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
    """`schema` has no references left in it."""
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
    copy |= _inner_schemas(schema)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        # xgrammar ignores whatever stands beside anyOf, so each branch takes it along.
        copy = {"anyOf": [_merged(copy, for_grammar(branch)) for branch in branches]}
    for branch in schema.get("allOf", ()):
        copy = _merged(copy, for_grammar(branch))
    return copy


def _is_plain_pattern(pattern: str) -> bool:
    """xgrammar matches a pattern against the whole text, and JSON Schema against any part of it."""
    return pattern.startswith("^") and pattern.endswith("$") and not _BEYOND_XGRAMMAR.search(pattern)


def _inner_schemas(schema: Json) -> Json:
    inner: Json = {}
    if "properties" in schema:
        inner["properties"] = {
            name: for_grammar(rule) for name, rule in schema["properties"].items() if rule is not False
        }
    if "patternProperties" in schema or "propertyNames" in schema:
        inner["additionalProperties"] = True
    elif "additionalProperties" in schema:
        rule = schema["additionalProperties"]
        inner["additionalProperties"] = rule is not False and for_grammar(rule)
    # Before draft 2020-12, a list under "items" said what "prefixItems" says now.
    items, first_items = schema.get("items"), schema.get("prefixItems")
    if isinstance(items, list):
        items, first_items = schema.get("additionalItems"), items
    if first_items:
        inner["prefixItems"] = list(map(for_grammar, first_items))
    if items is not None:
        inner["items"] = items is not False and for_grammar(items)
    return inner


def _merged(first: Any, second: Any) -> Any:
    """A schema that allows everything that both allow. Where they have the same keyword, the first one's stays."""
    if not isinstance(first, dict) or not isinstance(second, dict):
        return first if isinstance(first, dict) else second
    if "anyOf" in first:
        return {"anyOf": [_merged(branch, second) for branch in first["anyOf"]]}
    if "anyOf" in second:
        return {"anyOf": [_merged(first, branch) for branch in second["anyOf"]]}
    merged = second | first
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        merged["properties"] = {name: _merged(ours.get(name), theirs.get(name)) for name in ours | theirs}
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    if "pattern" in merged or "format" in merged:
        merged = {key: value for key, value in merged.items() if key not in ("minLength", "maxLength")}
    return merged
