"""Reading what any release stored. Every difference between their folders is handled here."""

import json
import os
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from ocr_worker.batch.names import is_url, stored_address
from ocr_worker.batch.result_files import markdown_file
from ocr_worker.errors import InvalidInput
from ocr_worker.model.labels import FURNITURE
from ocr_worker.options import DocumentFields
from ocr_worker.profiles.choice import role_of_any_label
from ocr_worker.wire import Json

# Of result files and of the state. Every later release must open what an earlier one wrote.
FORMAT_VERSION = 1


def check_version(stored: Json, path: Path | str) -> Json:
    if stored.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InvalidInput(f"{path} was written by a newer ocr-worker. Upgrade, or choose another folder.")
    return stored


def read_stored(path: Path) -> Json:
    """Empty for a file that is missing or damaged."""
    try:
        return parse_stored(path.read_bytes(), path)
    except OSError:
        return {}


def parse_stored(data: bytes | None, name: Path | str) -> Json:
    try:
        stored = dict(json.loads(data or b""))
    except (ValueError, TypeError):
        return {}
    return check_version(stored, name)


def result_name(name: str, task: str) -> str:
    return f"{name}.json" if task == "parse" else f"{name}.{task}.json"


def name_without_report(
    folder: Path, task: str, address: str, depth: int, is_free: Callable[[str], bool]
) -> str | None:
    """A folder of the first release has no report, and may give a document a name that we would now shorten."""
    steps = () if is_url(address) else PurePath(address).parts[1:]
    for name in ("/".join(steps[-count:]) for count in range(depth, len(steps) + 1)):
        path = folder / result_name(name, task)
        if is_free(name) and os.path.isfile(path) and read_stored(path).get("source") == stored_address(address):
            return name
    return None


def first_identity(options: Json) -> Json:
    """The first release named a folder of finished jobs by all the options, and knew no settings."""
    return {name: value for name, value in options.items() if name != "password"}


def is_unedited_markdown(data: bytes, result: Json) -> bool:
    """The first release kept no digests of its files, but its Markdown also stands in its JSON."""
    return data == markdown_file(result)


def page_rotations(result: Json) -> dict[int, Any]:
    """Without evidence, or from the first release, an extract result does not list its pages."""
    listed = {info["page"]: info["rotation"] for info in result.get("page_info", ()) if info["width"]}
    if listed or "evidence" not in result:
        return listed
    rotate = DocumentFields.read({"rotate": result.get("options", {}).get("rotate")}).rotate
    return dict.fromkeys([place["page"] for place in result["evidence"].values() if place] or [1], rotate)


def is_same_reading(first: Json, second: Json) -> bool:
    """Earlier releases did not note that a result was taken over from a former name. Its timings show it."""
    return bool(first.get("timings")) and first["timings"] == second.get("timings")


def options_of_outputs(result: Json) -> Json:
    """A result that does not name "headers_footers" was written when the default was "layout"."""
    options: Json = result.get("options", {})
    if "headers_footers" in options:
        return options
    regions = (region for page in result.get("layout_json", ()) for region in page)
    has_any = any((each.get("role") or role_of_any_label(each["native_label"])) in FURNITURE for each in regions)
    return options | ({"headers_footers": "layout"} if has_any else {})
