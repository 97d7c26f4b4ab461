"""The values in extracted data, each named by its JSON pointer."""

import json
from collections.abc import Iterator
from typing import Any

from ocr_worker.wire import Json


def child_pointer(pointer: str, key: str | int) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def leaves(data: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, child_pointer(pointer, key))
    else:
        yield pointer, data


def unsupported_values(data: Any, evidence: Json) -> list[str]:
    """The pointers of the values that were looked for and not found. Null, "" and booleans are never printed."""
    printed = (pointer for pointer, value in leaves(data) if value not in (None, "") and not isinstance(value, bool))
    return [pointer for pointer in printed if pointer in evidence and evidence[pointer] is None]


def shown(value: Any) -> str:
    """A value as a person reads it."""
    return value if isinstance(value, str) else json.dumps(value)


def with_value(data: Any, pointer: str, value: Any, here: str = "") -> Any:
    """A copy in which the value at that pointer is another."""
    if here == pointer or not pointer.startswith(f"{here}/"):
        return value if here == pointer else data
    if isinstance(data, dict):
        return {key: with_value(inner, pointer, value, child_pointer(here, key)) for key, inner in data.items()}
    if isinstance(data, list):
        return [with_value(inner, pointer, value, child_pointer(here, index)) for index, inner in enumerate(data)]
    return data
