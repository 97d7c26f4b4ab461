"""The values in extracted data, each named by its JSON pointer."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import jsonpointer

from ocr_worker.model.findings import Finding
from ocr_worker.wire import Json

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)


def child_pointer(pointer: str, key: str | int) -> str:
    return f"{pointer}/{jsonpointer.escape(str(key))}"


def leaves(data: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, child_pointer(pointer, key))
    else:
        yield pointer, data


def printed_values(data: Any) -> Json:
    """By pointer. Null, "" and booleans are never printed."""
    return {
        pointer: value for pointer, value in leaves(data) if value not in (None, "") and not isinstance(value, bool)
    }


def unsupported_values(data: Any, evidence: Mapping[str, Any]) -> list[str]:
    """The pointers of the values that were looked for and not found."""
    return [pointer for pointer in printed_values(data) if pointer in evidence and evidence[pointer] is None]


def no_evidence(pointer: str) -> Finding:
    return Finding("no_evidence", f"The value at {pointer} was not found on the page.", pointer=pointer)


def shown(value: Any) -> str:
    """A value as a person reads it."""
    return value if isinstance(value, str) else json.dumps(value)
