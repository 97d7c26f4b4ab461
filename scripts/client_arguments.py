"""Prints ocr_worker/client/arguments.py from the options and the schema. Type checkers need them spelled out."""

import json

from ocr_worker.options import DocumentFields, ExtractFields, ParseFields
from ocr_worker.output.schema import ExtractResult, ParseResult
from ocr_worker.wire import Json

HEAD = '''"""The client's keyword arguments, and the keys of its results. `make docs` writes this file."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NotRequired, TypedDict


class ChunkOptions(TypedDict, total=False):
    max_chars: int
    max_tokens: int
    count_tokens: Callable[[str], int]


class SplitOptions(TypedDict, total=False):
    on: str
    pages: Sequence[str]
    barcode: str
    blank: bool
    two_sided: bool'''
# These have a default only so that an older result can be read.
ALWAYS = ("verdict", "coverage", "model", "usage", "timings")
NAMES = {"boolean": "bool", "integer": "int", "number": "float", "string": "str"}


def python_type(option: str, kind: str, schema: Json) -> str:
    if kind == "object":
        return {"chunks": "ChunkOptions", "split": "SplitOptions"}[option]
    if kind == "enum":
        return f"Literal{json.dumps(schema['enum'])}"
    return f"Sequence[{NAMES[schema['items']['type']]}]" if kind == "array" else NAMES[kind]


def result_type(schema: Json) -> str:
    (own,) = (each for each in schema.get("anyOf", [schema]) if each.get("type") != "null")
    if "enum" in own:
        return f"Literal{json.dumps(own['enum'])}"
    if own.get("type") == "array":
        return f"list[{result_type(own['items'])}]"
    return "dict[str, Any]" if "$ref" in own or own.get("type") == "object" else NAMES.get(own.get("type"), "Any")


if __name__ == "__main__":
    print(HEAD)
    for name, fields in (("Document", DocumentFields), ("Extract", ExtractFields), ("Parse", ParseFields)):
        is_base = fields is DocumentFields
        print(f"\n\nclass {name}Options({'TypedDict' if is_base else 'DocumentOptions'}, total=False):")
        for option in (each for each in fields.options() if is_base or each not in DocumentFields.options()):
            types = (python_type(option, *each) for each in fields.json_types()[option].items() if each[0] != "null")
            print(f"    {option}: {' | '.join(types)}")
    for result, always in ((ParseResult, {"pages", "total_pages"}), (ExtractResult, {"unchecked_values"})):
        print(f"\n\nclass {result.__name__}(TypedDict):")
        for key, schema in (described := result.model_json_schema())["properties"].items():
            is_there = key in {*described["required"], *ALWAYS, *always}
            print(f"    {key}: {result_type(schema) if is_there else f'NotRequired[{result_type(schema)}]'}")
