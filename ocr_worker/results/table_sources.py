"""The extractions that a workbook or a CSV file shows."""

import functools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from ocr_worker.errors import InvalidInput
from ocr_worker.export.extract_rows import Extracted, SchemaField
from ocr_worker.inputs.names import is_gone, is_url, path_of, printable
from ocr_worker.output.reader import extraction_of
from ocr_worker.output.schema import ExtractResult
from ocr_worker.output.stored import Provenance, StoredResult
from ocr_worker.output.upgrade import load_result
from ocr_worker.results.duplicates import Duplicates, with_any_unmarked
from ocr_worker.store.listing import list_documents
from ocr_worker.store.manifest import digest_of
from ocr_worker.store.report import read_report
from ocr_worker.store.rows import Identity
from ocr_worker.store.store import Store
from ocr_worker.store.upgrade import is_same_reading
from ocr_worker.tasks.extract.field_facts import read_facts
from ocr_worker.tasks.extract.schemas import read_schema
from ocr_worker.wire import encode


class TableSource(NamedTuple):
    name: str
    provenance: Provenance
    result: ExtractResult | None
    error: str = ""
    # The result is that of an earlier file of this name.
    is_outdated: bool = False


def sources_in(store: Store) -> Iterator[TableSource]:
    """A source that was renamed has left a result under each of its names. It is still one document."""
    copies = defaultdict(list)
    for row in (each for each in read_report(store).documents if each.task == "extract" and each.name_in_store):
        copies[row.sha256].append(f"{row.name_in_store}.extract.json")
    for each in list_documents(store, task="extract"):
        if not (stored := each.stored):
            yield TableSource(printable(each.name), Provenance(), None, each.error)
        elif isinstance(stored.result, ExtractResult):
            own = copies.get(stored.provenance.sha256, [])
            later = own[own.index(each.result_name) + 1 :] if each.result_name in own else []
            if not (later and _is_renamed(store, printable(each.name), stored, later)):
                yield TableSource(printable(each.name), stored.provenance, stored.result, each.error, each.is_outdated)


def _is_renamed(store: Store, name: str, stored: StoredResult, later: Iterable[str]) -> bool:
    if not is_gone(stored.provenance.container or stored.provenance.source):
        return False
    others = filter(None, (load_result(store.read_json(each)) for each in later))
    return any(name in each.provenance.former_names or is_same_reading(stored, each) for each in others)


def stamp_of(store: Store) -> str:
    """It changes whenever `sources_in` could, and needs no result to be read."""
    versions = [(each, store.backend.version(each)) for each in store.backend.names() if each.endswith(".extract.json")]
    rows = [(each.file, each.state, each.error, each.sha256) for each in read_report(store).documents]
    return digest_of(json.dumps([versions, rows]).encode())


def extracted(sources: Iterable[TableSource], folder: Path) -> Iterator[Extracted]:
    """For a table in that folder."""
    duplicates = Duplicates()
    for name, how, result, error, is_outdated in sources:
        source, extraction = how.container or how.source, extraction_of(result) if result else None
        if result and extraction:
            twins = duplicates.findings(name, how.sha256, source, how.former_names, Identity.all_in(result))
            extraction = with_any_unmarked(extraction, twins)
        fields = _fields_of(encode(how.options.get("schema")))
        yield Extracted(name, extraction, error, is_outdated, how.sha256, _link(source, folder), fields)


@functools.lru_cache(16)
def _fields_of(schema: bytes) -> tuple[SchemaField, ...]:
    try:
        facts = read_facts(read_schema(json.loads(schema))).values()
    except InvalidInput:
        return ()
    return tuple(SchemaField(each.path, "number" in each.types) for each in facts if each.is_single)


def _link(source: str, folder: Path) -> str:
    """That of a local file is relative, so that the two can be moved together."""
    if not source or is_url(source):
        return source if source.lower().startswith(("http://", "https://")) else ""
    try:
        return quote(os.fsencode(os.path.relpath(path_of(source), folder)).replace(os.fsencode(os.sep), b"/"))
    except ValueError:
        return Path(path_of(source)).as_uri()
