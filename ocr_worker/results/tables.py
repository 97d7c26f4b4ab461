"""The workbooks and CSV files of a folder's extractions. Each has a row for every result in its folder."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ocr_worker import __version__
from ocr_worker.errors import InvalidInput
from ocr_worker.export.extract_rows import Table, TableRow, tables_of
from ocr_worker.export.spreadsheets import csv_files
from ocr_worker.inputs.names import as_link, check_scheme, printable, unlinked
from ocr_worker.output.stored import FORMAT_VERSION
from ocr_worker.results.table_sources import TableSource, extracted, sources_in, stamp_of
from ocr_worker.store.backend import STATE
from ocr_worker.store.disk import check_can_write
from ocr_worker.store.manifest import Manifest, digest_of
from ocr_worker.store.store import Say, Store
from ocr_worker.store.upgrade import file_manifest
from ocr_worker.wire import Json, encode

# A workbook's rows as we last wrote them, by which a person's changes are told from ours.
_WRITTEN_ROWS = "written-rows"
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
        return _write(path, store.say, lambda: sources_in(store), store.backend.address)
    key, stamp = as_link(_relative(path, store.path)), f"{__version__} {stamp_of(store)}"
    # It is listed first, so that a later command makes up for a write that fails.
    if (listed := _read_list(store).get(key)) is None:
        _note(store, key, listed := {})
    shows, (own, name) = (
        as_link(_relative(store.path, path.parent)),
        Store.around(Path(os.path.realpath(path)), store.say),
    )
    manifest = own.manifest(name) or Manifest()
    if listed.get("stamp") == stamp and manifest.shows == shows and all(map(own.has, (name, *manifest.files))):
        return False
    is_written = _write(path, store.say, lambda: sources_in(store), shows, store, listed.get("sha256"))
    _note(store, key, {"stamp": stamp})
    return is_written


def _note(store: Store, key: str, entry: Json) -> None:
    with store.backend.locked():
        tables = {"format_version": FORMAT_VERSION, "spreadsheets": _read_list(store) | {key: entry}}
        store.backend.write(_LIST, encode(tables))


def write_table_of_one_run(path: Path, sources: Sequence[TableSource], say: Say) -> None:
    """With no output folder, its rows are stored nowhere else."""
    _write(path, say, lambda: sources, None)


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
    read_sources: Callable[[], Iterable[TableSource]],
    shows: str | None,
    copies_in: Store | None = None,
    listed_digest: str | None = None,
) -> bool:
    """`shows` names where its rows are stored. `listed_digest` is what format 1 noted of the file."""
    store, name = Store.around(real := Path(os.path.realpath(path)), say)
    is_a_workbook = path.suffix.lower() == ".xlsx"
    # The rows are read under the lock, so the shard that writes last has seen those of all the others.
    with store.backend.locked():
        tables = tables_of(extracted(read_sources(), real.parent), with_lists_as_json=not is_a_workbook)
        made_from = _digest(tables)
        manifest = store.manifest(name) or file_manifest(name, listed_digest).with_values(shows=shows or made_from)
        if store.is_made_from(name, made_from) and all(map(store.has, manifest.files)):
            return False
        # A workbook keeps its other rows, and a CSV file is written anew.
        is_of_others = not is_a_workbook and manifest.shows != (shows or made_from)
        reason, manifest = (
            "its rows are from another folder, or from none" * is_of_others,
            manifest.with_values(shows=shows or made_from),
        )
        files, written = _workbook(store, name, manifest, tables) if is_a_workbook else (csv_files(tables, name), b"")
        store.write_files(name, manifest, files, made_from, copy_because=reason, copies_in=copies_in)
        if written:
            store.backend.write(store.state_of(_WRITTEN_ROWS, name), written)
    return True


def _workbook(store: Store, name: str, manifest: Manifest, tables: Sequence[Table]) -> tuple[dict[str, bytes], bytes]:
    """The file, and the note of its rows. One that does not open is written anew, once the store has kept a copy."""
    # Imported here: openpyxl is slow to import, and few runs need it.
    from ocr_worker.export.extract_workbook import opened_workbook, updated_workbook

    noted = store.read_json(store.state_of(_WRITTEN_ROWS, name)).get("sheets", {})
    written = {title: [TableRow(*each) for each in noted.pop(title)] for title in list(noted)}
    is_untouched = not store.backup_reason(name, manifest)
    content, now = updated_workbook(
        opened_workbook(store.backend.read(name)), tables, written, is_untouched=is_untouched
    )
    sheets = {
        title: [[each.cells, each.marks, each.digest, each.fingerprint] for each in rows] for title, rows in now.items()
    }
    return {name: content}, json.dumps({"format_version": FORMAT_VERSION, "sheets": sheets}).encode()


def _digest(tables: Sequence[Table]) -> str:
    rows = (
        digest_of(encode([each.cells, each.marks, each.source, each.digest])) for table in tables for each in table.rows
    )
    return digest_of(encode([__version__, [each.columns for each in tables], *rows]))


def _relative(path: Path, start: Path) -> str:
    """So that the two can be moved together."""
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:
        return str(path.resolve())


def _read_list(store: Store) -> Json:
    return dict(store.read_json(_LIST).get("spreadsheets", {}))
