"""The workbooks and CSV files that runs have made of a folder's extractions, so that a correction can reach them."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ocr_worker.batch.folder import STATE, Folder
from ocr_worker.batch.names import as_link, unlinked
from ocr_worker.batch.older_formats import FORMAT_VERSION, read_stored
from ocr_worker.documents.source import file_digest
from ocr_worker.export.extract_rows import Extracted
from ocr_worker.export.extract_workbook import extracts_workbook
from ocr_worker.export.spreadsheets import extracts_csv
from ocr_worker.runtime.files import write_atomically
from ocr_worker.wire import Json, encode

_LIST = Path(STATE, "spreadsheets.json")


def remember_table(folder: Folder, path: Path, rows: Sequence[Extracted], files: Sequence[str | None]) -> None:
    """`files` has the name in the folder of each row's result."""
    listed = [[name, file and as_link(file), error] for (name, _, error), file in zip(rows, files, strict=True)]
    try:
        # So that the two can be moved together.
        key = os.path.relpath(path.resolve(), folder.path.resolve())
    except ValueError:
        key = str(path.resolve())
    _write_list(folder, _read_list(folder) | {as_link(key): {"sha256": file_digest(path), "rows": listed}})


def rewrite_tables(folder: Folder, changed: Collection[str]) -> Iterator[Path]:
    """Those that show one of these result files, and are still there. A copy is kept of one that was edited."""
    tables, links = _read_list(folder), set(map(as_link, changed))
    for key, table in tables.items():
        path = Path(os.path.normpath(folder.path.resolve() / unlinked(key)))
        if not path.is_file() or links.isdisjoint(file for _, file, _ in table["rows"]):
            continue
        if file_digest(path) != table["sha256"]:
            if path.suffix.lower() not in (".xlsx", ".csv"):
                continue
            folder.keep_copy_of(path, "it was edited")
        rows = [
            (name, (read_stored(folder.path / unlinked(file)) or None) if file else None, error)
            for name, file, error in table["rows"]
        ]
        write_atomically(path, extracts_workbook(rows) if path.suffix.lower() == ".xlsx" else extracts_csv(rows))
        table["sha256"] = file_digest(path)
        _write_list(folder, tables)
        yield path


def _read_list(folder: Folder) -> Json:
    return dict(read_stored(folder.path / _LIST).get("spreadsheets", {}))


def _write_list(folder: Folder, tables: Json) -> None:
    write_atomically(folder.path / _LIST, encode({"format_version": FORMAT_VERSION, "spreadsheets": tables}))
