"""Prints ocr_worker/client/arguments.py from the options. Editors and type checkers need them spelled out."""

import json

from ocr_worker.options import DocumentFields, ExtractFields, ParseFields
from ocr_worker.wire import Json

HEAD = '''"""The client's keyword arguments. `make docs` writes this file from `options.py`."""

from collections.abc import Callable, Sequence
from typing import Literal, TypedDict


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
NAMES = {"boolean": "bool", "integer": "int", "number": "float", "string": "str"}


def python_type(option: str, kind: str, schema: Json) -> str:
    if kind == "object":
        return {"chunks": "ChunkOptions", "split": "SplitOptions"}[option]
    if kind == "enum":
        return f"Literal{json.dumps(schema['enum'])}"
    return f"Sequence[{NAMES[schema['items']['type']]}]" if kind == "array" else NAMES[kind]


if __name__ == "__main__":
    print(HEAD)
    for name, fields in (("Document", DocumentFields), ("Extract", ExtractFields), ("Parse", ParseFields)):
        is_base = fields is DocumentFields
        print(f"\n\nclass {name}Options({'TypedDict' if is_base else 'DocumentOptions'}, total=False):")
        for option in (each for each in fields.options() if is_base or each not in DocumentFields.options()):
            types = (python_type(option, *each) for each in fields.json_types()[option].items() if each[0] != "null")
            print(f"    {option}: {' | '.join(types)}")
