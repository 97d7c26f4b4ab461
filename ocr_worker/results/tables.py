"""The workbooks and CSV files of a folder's extractions. Each has a row for every result in its folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ocr_worker import __version__
from ocr_worker.errors import InvalidInput
from ocr_worker.export.extract_rows import Extracted, document_rows
from ocr_worker.export.extract_workbook import extracts_workbook
from ocr_worker.export.spreadsheets import extracts_csv
from ocr_worker.inputs.names import as_link, check_scheme, is_gone, printable, unlinked
from ocr_worker.output.reader import extraction_of
from ocr_worker.output.schema import ExtractResult
from ocr_worker.output.stored import FORMAT_VERSION, StoredResult
from ocr_worker.store.backend import STATE
from ocr_worker.store.disk import check_can_write
from ocr_worker.store.listing import list_documents
from ocr_worker.store.manifest import digest_of
from ocr_worker.store.store import Say, Store
from ocr_worker.store.upgrade import file_manifest, is_same_reading
from ocr_worker.wire import Json, encode

_LIST = f"{STATE}/spreadsheets.json"


def check_table_path(path: Path, flag: str) -> None:
    check_scheme(os.fspath(path), "")
    ending = path.suffix.lower()
    if flag == "--csv" and ending in (".xlsx", ".xls", ".xlsm", ".ods"):
        raise InvalidInput(f"--csv writes text, which Excel cannot open as {ending}. Use --xlsx for a workbook.")
    if flag == "--xlsx" and ending != ".xlsx":
        raise InvalidInput("--xlsx needs a name that ends in .xlsx. Use --csv for text.")
    if os.path.isdir(path) or len(os.fsencode(path.name)) > 255:
        raise InvalidInput(f"{flag}: {printable(path)} is a folder, or its name is too long. Name a file.")
    check_can_write(path.parent, flag)


def write_table(path: Path, store: Store) -> bool:
    """Returns False if it shows the store's results already. It then stays as it is, with a person's edits."""
    if not store.path:
        return _write(path, store.say, lambda: _rows_of(store), store.backend.address)
    key = as_link(_relative(path, store.path))
    # It is listed first, so that a later command makes up for a write that fails.
    if (listed := _read_list(store).get(key)) is None:
        with store.backend.locked():
            tables = {"format_version": FORMAT_VERSION, "spreadsheets": _read_list(store) | {key: {}}}
            store.backend.write(_LIST, encode(tables))
    shows = as_link(_relative(store.path, path.parent))
    return _write(path, store.say, lambda: _rows_of(store), shows, store, (listed or {}).get("sha256"))


def write_table_of_one_run(path: Path, files: Sequence[Extracted], say: Say) -> None:
    """With no output folder, its rows are stored nowhere else. So a copy is kept when other rows replace them."""
    _write(path, say, lambda: files, _digest(files))


def refresh_tables(store: Store) -> list[Path]:
    """Those that runs have made of a local folder, and that are still there. Returns those that were out of date."""
    if not (top := store.path):
        return []

    def is_a_table(path: Path) -> bool:
        """A list that was edited must not make us write over any other file."""
        own, name = Store.around(path, store.say)
        return path.is_file() and (path.suffix.lower() in (".xlsx", ".csv") or bool(own.manifest(name)))

    paths = (Path(os.path.normpath(top.resolve() / unlinked(key))) for key in _read_list(store))
    return [path for path in paths if is_a_table(path) and write_table(path, store)]


def _write(
    path: Path,
    say: Say,
    read_files: Callable[[], Sequence[Extracted]],
    shows: str,
    copies_in: Store | None = None,
    listed_digest: str | None = None,
) -> bool:
    """`shows` names where its rows are stored. `listed_digest` is what format 1 noted of the file."""
    store, name = Store.around(Path(os.path.realpath(path)), say)
    # The rows are read under the lock, so the shard that writes last has seen those of all the others.
    with store.backend.locked():
        manifest = store.manifest(name) or file_manifest(name, listed_digest).with_values(shows=shows)
        if store.is_made_from(name, made_from := _digest(files := read_files())):
            return False
        content = (extracts_workbook if path.suffix.lower() == ".xlsx" else extracts_csv)(files)
        reason = "its rows are from another folder, or from none" * (manifest.shows != shows)
        manifest = manifest.with_values(shows=shows)
        store.write_files(name, manifest, {name: content}, made_from, copy_because=reason, copies_in=copies_in)
    return True


def _digest(files: Sequence[Extracted]) -> str:
    rows = ([row.own, row.record and row.record.data, row.notes] for row in document_rows(files))
    return digest_of(encode([__version__, *rows]))


def _rows_of(store: Store) -> list[Extracted]:
    """A source that was renamed has left a result under each of its names. It is still one document."""
    listed, later, rows = list(list_documents(store, task="extract")), defaultdict[str, list[StoredResult]](list), []
    for each in reversed(listed):
        name, stored = printable(each.name), each.stored
        if not stored:
            rows.append(Extracted(name, None, each.error))
        elif isinstance(stored.result, ExtractResult):
            copies = later[stored.provenance.sha256]
            is_renamed = any(
                name in other.provenance.former_names or is_same_reading(stored, other) for other in copies
            )
            if not (is_renamed and is_gone(stored.provenance.container or stored.provenance.source)):
                rows.append(Extracted(name, extraction_of(stored.result), each.error, each.is_outdated))
            copies.append(stored)
    return rows[::-1]


def _relative(path: Path, start: Path) -> str:
    """So that the two can be moved together."""
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:
        return str(path.resolve())


def _read_list(store: Store) -> Json:
    return dict(store.read_json(_LIST).get("spreadsheets", {}))
