"""JSON as it goes over the wire."""

import base64
import json
import math
import re
from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


def encode(value: Any) -> bytes:
    """As the runpod SDK encodes it, and always valid: it sends no result at all for a lone surrogate."""
    try:
        return _strict(value)
    except ValueError:
        return _strict(_with_replacements(value))


def json_lines(values: Iterable[Any]) -> bytes:
    """Some readers take these three characters for the end of a line, so they are escaped."""
    lines = b"".join(encode(value) + b"\n" for value in values).decode()
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", lines).encode()


def made_valid(value: Json) -> tuple[Json, int]:
    """The value with U+FFFD for each lone surrogate and null for NaN and infinity, and its encoded size."""
    try:
        return value, len(_strict(value))
    except ValueError:
        replaced: Json = _with_replacements(value)
        return replaced, len(_strict(replaced))


def data_url(data: bytes | memoryview, media_type: str = "application/octet-stream") -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _strict(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()


def _with_replacements(value: Any) -> Any:
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_with_replacements(key): _with_replacements(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_replacements(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
