"""The state of a folder or a bucket of format 1, as that of today. output/upgrade.py does the same for its results.

Nothing is written here. A document gets today's state when it is next saved.
"""

import json
from collections.abc import Callable
from pathlib import PurePath

from ocr_worker.inputs.names import is_url, stored_address
from ocr_worker.output.schema import ParseResult
from ocr_worker.output.stored import StoredResult
from ocr_worker.store.backend import STATE
from ocr_worker.store.manifest import Manifest, Output, changes_digest, digest_of, id_of
from ocr_worker.store.names import markdown_file, result_name
from ocr_worker.store.store import Store
from ocr_worker.wire import Json


def record_name(result: str) -> str:
    """On a disk, this file came before the manifest. The first release had no digests in it."""
    return f"{STATE}/{id_of(result)}/record.json"


def document_manifest(store: Store, name: str, result: str, stored: StoredResult | None) -> Manifest:
    """For a document that has none. That also happens if a run is killed just before it writes the first one."""
    record = store.read_json(record_name(result)) if store.has(record_name(result)) else {}
    digests = dict(record.get("digests") or {})
    names = [
        *record.get("files", ()),
        *([result, *(name + each for each in stored.provenance.endings)] if stored else ()),
    ]
    if stored and isinstance(stored.result, ParseResult):
        # Its Markdown also stands in its JSON.
        digests.setdefault(f"{name}.md", digest_of(markdown_file(stored.result)))
        names.append(f"{name}.md")
    is_whole = stored and record.get("key", True)
    made_from = changes_digest(stored.provenance.corrections) if stored and is_whole else ""
    files = {each: Output(sha256=digests.get(each, ""), made_from=made_from) for each in names}
    return Manifest(files=files, being_written=record.get("being_written", []))


def file_manifest(name: str, sha256: str | None) -> Manifest:
    """For a report or a workbook, of which format 1 tells in another way what we wrote."""
    return Manifest(files={name: Output(sha256=sha256 or "")})


def is_part_for(name: str, digest: str, options: Json, reading_options: Json, settings: Json | None) -> bool:
    """The first two releases told how a job's pages were read only by the name of their folder."""
    recipes = {key: value for key, value in options.items() if key != "password"}, [reading_options, settings]
    return name.split("/")[2] in (digest_of(json.dumps([digest, each], sort_keys=True).encode()) for each in recipes)


def name_without_report(
    store: Store, task: str, address: str, depth: int, is_free: Callable[[str], bool]
) -> str | None:
    """A folder of the first release has no report, and may give a document a name that we would now shorten."""
    steps = () if is_url(address) else PurePath(address).parts[1:]
    for name in ("/".join(steps[-count:]) for count in range(depth, len(steps) + 1)):
        result = result_name(name, task)
        if is_free(name) and store.has(result) and store.read_json(result).get("source") == stored_address(address):
            return name
    return None


def is_same_reading(first: StoredResult, second: StoredResult) -> bool:
    """Format 1 does not note that a result was taken over from a former name. Its timings show it."""
    return bool(first.result.timings) and first.result.timings == second.result.timings
