"""The workbooks and CSV files of a folder's extractions. Each has a row for every result in its folder."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ocr_worker import __version__
from ocr_worker.batch.bucket_folder import BucketFolder
from ocr_worker.batch.folder import STATE, Folder, seal_of
from ocr_worker.batch.names import as_link, is_url, path_of, printable, unlinked
from ocr_worker.batch.older_formats import FORMAT_VERSION, is_same_reading, parse_stored, read_stored
from ocr_worker.batch.report import read_report_of
from ocr_worker.batch.stored import each_result
from ocr_worker.export.extract_rows import Extracted
from ocr_worker.export.extract_workbook import extracts_workbook
from ocr_worker.export.rebuild import rebuild_extraction
from ocr_worker.export.spreadsheets import extracts_csv
from ocr_worker.runtime.files import locked, write_atomically
from ocr_worker.wire import Json, encode

_LIST, _ENDING = Path(STATE, "spreadsheets.json"), ".extract.json"
_SHOWN = ("data", "evidence", "checks", "documents", "separators", "warnings", "complete", "next_page")


def write_table(path: Path, folder: Folder | BucketFolder, say: Callable[[str], None]) -> bool:
    """Returns False if it shows the folder's results already. It then stays as it is, with a person's edits."""
    if isinstance(folder, BucketFolder):
        return _write(path, Folder(path.parent, say), lambda: _rows_of(folder), folder.address)
    key = as_link(_relative(path, folder.path))
    # It is listed first, so that a later command makes up for a write that fails.
    if (listed := _read_list(folder).get(key)) is None:
        with locked(folder.path / _LIST.with_suffix(".lock")):
            tables = {"format_version": FORMAT_VERSION, "spreadsheets": _read_list(folder) | {key: {}}}
            write_atomically(folder.path / _LIST, encode(tables))
    owner = as_link(_relative(folder.path, path.parent))
    return _write(path, folder, lambda: _rows_of(folder), owner, (listed or {}).get("sha256"))


def write_table_of_one_run(path: Path, rows: Sequence[Extracted], say: Callable[[str], None]) -> None:
    """With no output folder, its rows are stored nowhere else. So a copy is kept when other rows replace them."""
    _write(path, Folder(path.parent, say), lambda: rows, _digest(rows))


def refresh_tables(folder: Folder, say: Callable[[str], None]) -> list[Path]:
    """Those that runs have made of this folder, and that are still there. Returns those that were out of date."""
    paths = (Path(os.path.normpath(folder.path.resolve() / unlinked(key))) for key in _read_list(folder))
    # A list that was edited must not make us write over any other file.
    tables = (each for each in paths if each.suffix.lower() in (".xlsx", ".csv") or seal_of(each).exists())
    return [path for path in tables if path.is_file() and write_table(path, folder, say)]


def _write(
    path: Path,
    copies: Folder,
    read_rows: Callable[[], Sequence[Extracted]],
    owner: str,
    listed_digest: str | None = None,
) -> bool:
    """`listed_digest` is what an earlier release noted of the file."""
    content = extracts_workbook if path.suffix.lower() == ".xlsx" else extracts_csv
    # The rows are read under the file's lock, so the shard that writes last has seen those of all the others.
    with copies.sealed(path) as file:
        if file.is_made_from(digest := _digest(rows := read_rows())):
            return False
        file.write(
            lambda opened: opened.write(content(rows)),
            made_from=digest,
            owner=owner,
            is_unedited=lambda data: hashlib.sha256(data).hexdigest() == listed_digest,
        )
    return True


def _digest(rows: Sequence[Extracted]) -> str:
    digest = hashlib.sha256(__version__.encode())
    for name, result, error in rows:
        digest.update(encode([name, result and [result.get(key) for key in _SHOWN], error]))
    return digest.hexdigest()


def _rows_of(folder: Folder | BucketFolder) -> list[Extracted]:
    """In the report's order, with the documents that it lists as failed."""
    reported = {row["name"]: row for row in read_report_of(folder).get("documents", ()) if row["task"] == "extract"}
    results = {printable(name.removesuffix(_ENDING)): parse_stored(data, name) for name, data in _stored_in(folder)}
    results = {name: results[name] for name in dict.fromkeys([*reported, *results]) if name in results}
    renamed, rows = _under_former_names(results), list[Extracted]()
    for name in dict.fromkeys([*reported, *results]):
        row, result = reported.get(name, {}), results.get(name)
        if result is not None and not _can_be_shown(result):
            rows.append((name, None, "its result is damaged"))
        elif result is not None and name not in renamed:
            rows.append((name, result, row.get("error") or ""))
        elif result is None and row["state"] not in ("complete", "incomplete"):
            rows.append((name, None, row["error"] or "not tried"))
    return rows


def _stored_in(folder: Folder | BucketFolder) -> Iterator[tuple[str, bytes]]:
    if isinstance(folder, BucketFolder):
        yield from folder.results(_ENDING)
        return
    for path in (each for each in each_result(folder.path) if each.name.endswith(_ENDING)):
        yield path.relative_to(folder.path).as_posix(), path.read_bytes()


def _can_be_shown(result: Json) -> bool:
    try:
        rebuild_extraction(result)
    except (LookupError, TypeError, ValueError, AttributeError):
        return False
    return True


def _under_former_names(results: dict[str, Json]) -> set[str]:
    """A source that was renamed has left a result under each of its names. It is still one document."""
    by_content: dict[object, list[str]] = {}
    for name, result in results.items():
        by_content.setdefault(result.get("sha256") or name, []).append(name)
    return {
        name
        for names in by_content.values()
        for index, name in enumerate(names[:-1])
        if _is_gone(results[name])
        and any(
            name in results[later].get("former_names", ()) or is_same_reading(results[name], results[later])
            for later in names[index + 1 :]
        )
    }


def _is_gone(result: Json) -> bool:
    source = str(result.get("container") or result.get("source"))
    return not is_url(source) and not os.path.exists(path_of(source))


def _relative(path: Path, start: Path) -> str:
    """So that the two can be moved together."""
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:
        return str(path.resolve())


def _read_list(folder: Folder) -> Json:
    return dict(read_stored(folder.path / _LIST).get("spreadsheets", {}))
