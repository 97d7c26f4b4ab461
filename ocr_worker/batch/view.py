"""Stored results as HTML files, with the pages of their documents."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from image_input import path_of_file_url
from ocr_worker import __version__
from ocr_worker.batch.folder import Folder
from ocr_worker.batch.inputs import Found, Input
from ocr_worker.batch.kinds import kind_by_name, kind_of
from ocr_worker.batch.names import as_link, is_url, printable
from ocr_worker.batch.office import Office, office_for
from ocr_worker.batch.older_formats import check_version
from ocr_worker.batch.report import read_report
from ocr_worker.batch.result_page import PARSE_KEYS, result_html
from ocr_worker.batch.run import Listener
from ocr_worker.batch.walk import Walk, Work
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput, JobFailed
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.files import read_json, write_atomically
from ocr_worker.viewer.index import Listed, doubts, index_html
from ocr_worker.wire import Json

_EXTRACT_KEYS = {"data", "evidence"}
_INDEX_MARK = b"<!-- the index of ocr-worker -->"


def _results(argument: Path) -> list[Path]:
    if not argument.is_dir():
        return [argument]
    found = []
    for root, folders, names in os.walk(argument):
        folders[:] = [each for each in folders if not each.startswith(".")]
        paths, present = (Path(root, name) for name in names if name.endswith(".json")), set(names)
        found += [path for path in paths if path.name.endswith(".extract.json") or f"{path.stem}.md" in present]
    if not found and not read_report(argument):
        raise InvalidInput(f"{printable(argument)} holds no results of `ocr-worker parse` or `ocr-worker extract`.")
    return sorted(found)


def _read(path: Path) -> Json:
    stored = read_json(path)
    # As RunPod's /status gives it.
    result = stored.get("output", stored) if isinstance(stored, dict) else None
    if not isinstance(result, dict) or not any(keys <= result.keys() for keys in (PARSE_KEYS, _EXTRACT_KEYS)):
        raise InvalidInput(f"{printable(path)} is not the result of a parse or an extract job.")
    return check_version(result, path)


@dataclass
class View:
    """Writes a page for each result, and an index for each folder."""

    # For one result: its document, and the HTML file.
    source: str | None
    output: Path | None
    password: str | None
    listener: Listener
    # Every result is shown, and with its pages.
    is_whole: bool = True

    async def write_all(self, arguments: Sequence[Path]) -> list[Path]:
        """Returns the pages' files. Among several, a result that is damaged costs only its own page."""
        results = {argument: _results(argument) for argument in arguments}
        paths, listed = [path for found in results.values() for path in found], dict[Path, Listed]()
        if len(paths) > 1 and (self.source or self.output):
            raise InvalidInput("--source and -o are for a single result.")
        left, is_alone = iter(paths), len(paths) == 1 and paths[0] in results

        async def write_some(session: Session, office: Office) -> None:
            for path in left:
                try:
                    listed[path] = await self._write(path, session, office)
                except (InvalidInput, LookupError, TypeError, ValueError, AttributeError) as error:
                    message = str(error) if isinstance(error, InvalidInput) else f"{printable(path)} is damaged."
                    if is_alone:
                        raise InvalidInput(message) from None
                    self.listener.notice(f"failed: {message}")
                    listed[path], self.is_whole = Listed(path.stem, "failed", error=message), False
                self.listener.progress(len(listed), len(paths))

        try:
            async with contextlib.aclosing(Session(None, None, 1)) as session:
                with office_for(session.settings) as office:
                    await gather_all(write_some(session, office) for _ in range(2 * session.decoders.pool.size))
            for folder in filter(os.path.isdir, arguments):
                _write_index(folder, {path: listed[path] for path in results[folder]}, self.listener.notice)
        except OSError as error:
            raise InvalidInput(
                f"cannot write {printable(error.filename2 or error.filename)}: {error.strerror}."
            ) from None
        return [self._target(path) for path in paths if listed[path].link]

    def _target(self, path: Path) -> Path:
        return self.output or path.with_suffix(".html")

    async def _write(self, path: Path, session: Session, office: Office) -> Listed:
        result, target, title = await asyncio.to_thread(_read, path), self._target(path), printable(path.stem)
        # At the end of a page that has its pictures, so that the next run can leave it as it is.
        mark = f"<!-- {__version__} {hashlib.sha256(await asyncio.to_thread(path.read_bytes)).hexdigest()} -->".encode()
        if self.source or not _ends_with(target, mark):
            drawing = _Drawing(title, result, checks_digest=not self.source)
            if address := self.source or result.get("source"):
                found = Found((), [_input(address, None if self.source else result.get("container"))])
                await Walk(session, office, found, self.password, drawing).run()
            if drawing.html is None:
                self.listener.notice(f"warning: {printable(path)} is shown without its pages: {drawing.error}")
                self.is_whole, mark = False, b""
            page = drawing.html or await result_html(title, result, None)
            await asyncio.to_thread(write_atomically, target, page.encode(errors="replace") + mark)
        found_doubts = doubts(result.get("warnings", ()), result.get("page_info", ()))
        count = result.get("pages") or len(result.get("page_info", ()))
        return Listed(title, "complete" if result.get("complete") else "incomplete", target.name, count, found_doubts)


class _Drawing:
    """The visitor of a walk that leads to one result's document."""

    def __init__(self, title: str, result: Json, *, checks_digest: bool) -> None:
        self._title, self._result, self._checks_digest = title, result, checks_digest
        self.html: str | None = None
        self.error, self.stopped = "the result does not name its document. Give it with --source.", False

    async def work_for(self, document: Input, digest: str) -> Work | None:
        # What the document itself holds has results of its own.
        self.stopped = True
        if self._checks_digest and self._result.get("sha256") != digest:
            raise InvalidInput("the document has changed since it was read. Parse it again, or insist with --source.")
        return self._draw

    def failed(self, document: Input, error: JobFailed | OSError) -> None:
        self.error = error.message if isinstance(error, JobFailed) and error.code == "invalid_input" else str(error)

    def unpacked(self, container: Input) -> None:
        """Only its document matters."""

    async def _draw(self, document: OpenDocument) -> None:
        self.html = await result_html(self._title, self._result, document)


def _input(address: str, container: str | None) -> Input:
    def plain(source: str) -> str:
        path = path_of_file_url(source) if source.startswith("file:") else source
        return source if is_url(source) else Path(os.path.abspath(path)).as_posix()

    outermost = plain(container or address)
    kind = kind_by_name(outermost) if is_url(outermost) else kind_of(outermost, Path(outermost))
    return Input(outermost, outermost, kind or "document", True, only=plain(address) if container else None)


def _ends_with(path: Path, mark: bytes) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        file.seek(-len(mark), os.SEEK_END)
        return file.read() == mark
    return False


def _write_index(folder: Path, results: dict[Path, Listed], say: Callable[[str], None]) -> None:
    listed = {}
    for path, each in results.items():
        name = path.relative_to(folder).with_suffix("").as_posix()
        listed[as_link(name)] = replace(each, name=printable(name), link=each.link and as_link(f"{name}.html"))
    report = read_report(folder)
    for row in report.get("documents", ()):
        key = row["file"] + (".extract" if row["task"] == "extract" else "")
        if row["state"] in ("failed", "interrupted", "not_tried") and (row["error"] or key not in listed):
            listed[key] = replace(
                listed.get(key, Listed(row["name"], "")), state=row["state"], error=row["error"] or ""
            )
    page = index_html(printable(folder.resolve().name), list(listed.values()), len(report.get("passed_over", ())))
    if (target := folder / "index.html").exists() and not _ends_with(target, _INDEX_MARK):
        Folder(folder, say).keep_copies({target.name: "it is not an index of ours"})
    write_atomically(target, page.encode(errors="replace") + _INDEX_MARK)
    say(f"Open {printable(target)} for all the documents, worst first.")
