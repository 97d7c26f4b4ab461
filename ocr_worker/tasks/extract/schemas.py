"""What an extract job wants: a JSON Schema or a template, checked, and in the forms that the model needs."""

import itertools
import json
from pathlib import Path
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.options import SCHEMA_NAMES
from ocr_worker.tasks.extract.grammar import MOST_CHARACTERS, for_grammar, require_small
from ocr_worker.wire import Json

_MOST_NODES = 5000
_MOST_DEPTH = 40
_MOST_VALIDATIONS = 100
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_BRANCHES = ("allOf", "anyOf", "oneOf", "if", "dependentSchemas", "contains", "additionalProperties")
# Their values are data, in which a key named "$ref" means nothing.
_LITERALS = ("const", "enum", "default", "examples")


def named_schema(name: str) -> str:
    return (Path(__file__).with_name("named_schemas") / f"{name.strip().lower()}.json").read_text("utf-8")


def read_schema(wanted: Any) -> Json:
    """A checked JSON Schema with no references left in it."""
    if isinstance(wanted, str):
        try:
            wanted = json.loads(named_schema(wanted) if wanted.strip().lower() in SCHEMA_NAMES else wanted)
        except (ValueError, RecursionError):
            raise InvalidInput(f'"schema" is text, but neither JSON nor one of {", ".join(SCHEMA_NAMES)}.') from None
    if not isinstance(wanted, dict | list) or not wanted or _depth(wanted, _MOST_DEPTH) > _MOST_DEPTH:
        raise InvalidInput('"schema" must be a JSON Schema, or a template such as {"total": ""}.')
    # Checking a schema takes about half a millisecond for each object in it.
    if len(encoded := json.dumps(wanted)) > MOST_CHARACTERS or encoded.count('{"') > _MOST_NODES:
        raise InvalidInput('"schema" is too large. Ask for fewer fields in one job.')
    if _is_template(wanted):
        return _template_schema(wanted)
    refuse_remote_references(wanted)
    if not isinstance(wanted, dict) or not isinstance(wanted.get("$schema", ""), str):
        raise InvalidInput('"schema" is not a valid JSON Schema, at $: a template\'s values must all be empty strings.')
    _require_valid(wanted)
    schema: Json = _without_references(wanted)
    require_small(schema)
    # A reference may point at a part that the first check did not take for a schema.
    if schema != wanted:
        _require_valid(schema)
    if _times_validated(schema) > _MOST_VALIDATIONS:
        raise InvalidInput('"schema" nests "unevaluatedProperties" or "unevaluatedItems" too deeply. Simplify it.')
    try:
        template = template_of(for_grammar(schema))
    except (TypeError, AttributeError):
        raise InvalidInput('"schema" misuses a keyword of a later draft than its "$schema" names.') from None
    if not isinstance(template, dict | list):
        raise InvalidInput('"schema" must describe an object or a list. In a template, every value is "".')
    return schema


def refuse_remote_references(value: Any) -> None:
    unvisited = [value]
    while unvisited:
        node = unvisited.pop()
        if isinstance(node, dict):
            if any(isinstance(node.get(key), str) and not node[key].startswith("#") for key in _REFERENCES):
                raise InvalidInput('a "$ref" is never fetched. Put what it names under "$defs", and point there.')
            unvisited += node.values()
        elif isinstance(node, list):
            unvisited += node


def template_of(schema: Any) -> Any:
    """The shape that the model was trained to fill in: every value an empty string. Takes `for_grammar`'s copy."""
    if not isinstance(schema, dict):
        return ""
    if "properties" in schema or schema.get("type") == "object":
        return {name: template_of(each) for name, each in schema.get("properties", {}).items()}
    if "items" in schema or schema.get("type") == "array":
        return [template_of(schema.get("items"))]
    return next(filter(None, (template_of(each) for each in schema.get("anyOf", ()))), "")


def for_one_of_many_pages(schema: Any, *, is_field: bool = False) -> Any:
    """A page may lack any field's value. Were it still required, the model would have to invent it."""
    if not isinstance(schema, dict):
        return schema
    if "anyOf" in schema and isinstance(template_of(schema), dict | list):
        return schema | {"anyOf": [for_one_of_many_pages(each, is_field=is_field) for each in schema["anyOf"]]}
    if "properties" in schema:
        properties = {name: for_one_of_many_pages(each, is_field=True) for name, each in schema["properties"].items()}
        return schema | {"properties": properties}
    if isinstance(template_of(schema), list):
        return {key: value for key, value in schema.items() if key != "minItems"}
    return {"anyOf": [schema, {"type": "null"}]} if is_field else schema


def _require_valid(schema: Json) -> None:
    # Imported here: jsonschema is slow to import, and only extract needs it.
    from ocr_worker.tasks.extract.validator import first_fault_of

    if fault := first_fault_of(schema):
        raise InvalidInput(f'"schema" is not a valid JSON Schema, at {fault.json_path}: {fault.message[:200]}.')


def _depth(value: Any, most: int) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + (max((_depth(each, most - 1) for each in inner), default=0) if most else 0)


def _times_validated(node: Any) -> int:
    """How often one value may be validated. Each of these two keywords has the parts beside it validated again."""
    if not isinstance(node, dict | list):
        return 1
    inner = max(map(_times_validated, node.values() if isinstance(node, dict) else node), default=1)
    repeats = isinstance(node, dict) and any(node.get(key) is not None for key in _UNEVALUATED)
    return inner * 3 if repeats and any(key in node for key in _BRANCHES) else inner


def _is_template(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(map(_is_template, value.values()))
    return all(map(_is_template, value)) if isinstance(value, list) else bool(value == "")


def _template_schema(template: Any) -> Json:
    if isinstance(template, list):
        return {"type": "array", "items": _template_schema(template[0] if template else "")}
    if isinstance(template, dict):
        properties = {name: _template_schema(value) for name, value in template.items()}
        return {"type": "object", "properties": properties, "required": list(template), "additionalProperties": False}
    return {"type": "string"}


def _without_references(root: Json) -> Any:
    """The schema with each reference replaced by what it points to."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    resource = specification_with(root.get("$schema", ""), default=DRAFT202012).create_resource(root)
    resolver, visited = Registry().resolver_with_root(resource), itertools.count()

    def target(reference: Any) -> Any:
        try:
            return resolver.lookup(reference).contents
        except (Unresolvable, ValueError, TypeError, AttributeError):
            raise InvalidInput(f'"schema" refers to {str(reference)[:80]!r}, which is missing from it.') from None

    def inline(node: Any, depth: int, *, keys_are_names: bool = False) -> Any:
        """With `keys_are_names`, the node's keys are the user's field names, not keywords."""
        if next(visited) >= _MOST_NODES or depth > 2 * _MOST_DEPTH:
            raise InvalidInput('"schema" is too large, or refers to itself. Write it out to the depth that you need.')
        if isinstance(node, list):
            return [inline(each, depth + 1) for each in node]
        if not isinstance(node, dict):
            return node
        if keys_are_names:
            return {name: inline(rule, depth + 1) for name, rule in node.items()}
        result = {
            key: value if key in _LITERALS else inline(value, depth + 1, keys_are_names=key == "properties")
            for key, value in node.items()
            if key not in (*_REFERENCES, "$defs", "definitions")
        }
        for reference in (node[key] for key in _REFERENCES if key in node):
            if not isinstance(found := inline(target(reference), depth + 1), dict):
                raise InvalidInput(f'"schema" refers to {str(reference)[:80]!r}, which is not a schema object.')
            result = found | result
        return result

    return inline(root, 0)
