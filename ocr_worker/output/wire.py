"""JSON as it goes over the wire."""

import json
import math
import re
from typing import Any

Json = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


def encode(value: Any) -> bytes:
    """As the runpod SDK encodes it, and always valid: it sends no result at all for a lone surrogate."""
    try:
        return _strict(value)
    except ValueError:
        return _strict(_mended(value))


def valid(value: Json) -> tuple[Json, int]:
    """The value with U+FFFD for each lone surrogate and null for NaN and infinity, and its encoded size."""
    try:
        return value, len(_strict(value))
    except ValueError:
        mended: Json = _mended(value)
        return mended, len(_strict(mended))


def _strict(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode()


def _mended(value: Any) -> Any:
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_mended(key): _mended(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mended(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
