"""A request's JSON. Parsing holds the GIL, so a large body is parsed in one of the pool's processes."""

import hashlib
import json
from pathlib import Path
from typing import Any

from image_input import decode_data_url
from ocr_worker.errors import InvalidInput, LimitExceeded

# Each takes 8 to 200 bytes once it is parsed. No job needs so many.
_MOST_VALUES = 1_000_000
_LARGE_TEXT = 100_000
# Those under which some route takes a source.
_SOURCE_KEYS = frozenset({"url", "urls", "image", "images", "file", "document_url", "image_url", "input", "inputs"})


def parse_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not valid JSON: {error}.") from None


def parse_large_json(path: Path) -> tuple[Any, dict[str, Path]]:
    """Each large data URL is saved beside the body, and stands as its name. Returns those files too."""
    data, files = path.read_bytes(), dict[str, Path]()
    if sum(map(data.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        raise LimitExceeded(f"the body has over {_MOST_VALUES:,} values. Send a file as base64, or as a form.")

    def without_files(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: without_files(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [without_files(each, key) for each in value]
        if (
            key not in _SOURCE_KEYS
            or not isinstance(value, str)
            or len(value) < _LARGE_TEXT
            or not value.startswith("data:")
        ):
            return value
        # "url" and "image" may both be sent if they are the same.
        name = f"file {hashlib.sha256(content := decode_data_url(value)).hexdigest()[:16]}"
        files[name] = path.with_name(name)
        files[name].write_bytes(content)
        return name

    try:
        return without_files(parse_json(data), ""), files
    except RecursionError:
        raise InvalidInput("the body is nested too deeply.") from None
    finally:
        path.unlink()
