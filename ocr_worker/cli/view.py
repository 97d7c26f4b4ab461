"""`ocr-worker view`: find results and their documents, and write a page for each and an index for a folder."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from image_input import path_of_file_url
from ocr_worker import __version__
from ocr_worker.cli.folder import Folder
from ocr_worker.cli.inputs import Found, Input
from ocr_worker.cli.kinds import kind_by_name, kind_of
from ocr_worker.cli.messages import say
from ocr_worker.cli.names import as_link, is_url, shown
from ocr_worker.cli.office import Office
from ocr_worker.cli.report import read_report
from ocr_worker.cli.result_page import PARSE_KEYS, result_html
from ocr_worker.cli.store import check_version
from ocr_worker.cli.walk import Walk, Work, office_for
from ocr_worker.client import JobFailed
from ocr_worker.client.documents import OpenDocument
from ocr_worker.client.session import Session
from ocr_worker.errors import InvalidInput
from ocr_worker.export.wire import Json
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.files import read_json, write_atomically
from ocr_worker.viewer.index import Listed, doubts, index_html

_EXTRACT_KEYS = {"data", "evidence"}
_INDEX_MARK = b"<!-- the index of ocr-worker -->"


async def view(arguments: Sequence[Path], source: str | None, password: str | None, output: Path | None) -> int:
    results = {argument: _results(argument) for argument in arguments}
    paths = [path for found in results.values() for path in found]
    if len(paths) > 1 and (source or output):
        raise InvalidInput("--source and -o are for a single result.")
    async with Session(None, None, 1) as session:
        with office_for(session) as office:
            pages = _Pages(session, office, source, password, output)
            try:
                await pages.write_all(paths, alone=len(paths) == 1 and paths[0] in results)
                for folder in filter(os.path.isdir, arguments):
                    _write_index(folder, {path: pages.listed[path] for path in results[folder]})
            except OSError as error:
                raise InvalidInput(
                    f"cannot write {shown(error.filename2 or error.filename)}: {error.strerror}."
                ) from None
    return pages.exit_code


def _results(argument: Path) -> list[Path]:
    if not argument.is_dir():
        return [argument]
    found = []
    for root, folders, names in os.walk(argument):
        folders[:] = [each for each in folders if not each.startswith(".")]
        paths, beside = (Path(root, name) for name in names if name.endswith(".json")), set(names)
        found += [path for path in paths if path.name.endswith(".extract.json") or f"{path.stem}.md" in beside]
    if not found and not read_report(argument):
        raise InvalidInput(f"{shown(argument)} holds no results of `ocr-worker parse` or `ocr-worker extract`.")
    return sorted(found)


def _read(path: Path) -> Json:
    stored = read_json(path)
    # As RunPod's /status gives it.
    result = stored.get("output", stored) if isinstance(stored, dict) else None
    if not isinstance(result, dict) or not any(keys <= result.keys() for keys in (PARSE_KEYS, _EXTRACT_KEYS)):
        raise InvalidInput(f"{shown(path)} is not the result of a parse or an extract job.")
    return check_version(result, path)


class _Pages:
    def __init__(
        self, session: Session, office: Office, source: str | None, password: str | None, output: Path | None
    ) -> None:
        self._session, self._office, self._source, self._password, self._output = (
            session,
            office,
            source,
            password,
            output,
        )
        self.listed: dict[Path, Listed] = {}
        self.exit_code = 0

    async def write_all(self, paths: Sequence[Path], *, alone: bool) -> None:
        """Unless it is `alone`, a result that is damaged costs only its own page."""
        left = iter(paths)

        async def write_some() -> None:
            for path in left:
                try:
                    self.listed[path] = await self._write(path)
                except (InvalidInput, LookupError, TypeError, ValueError, AttributeError) as error:
                    message = str(error) if isinstance(error, InvalidInput) else f"{shown(path)} is damaged."
                    if alone:
                        raise InvalidInput(message) from None
                    say(f"failed: {message}")
                    self.listed[path], self.exit_code = Listed(path.stem, "failed", error=message), 1
                bar.update()

        with tqdm(total=len(paths), unit="document", disable=alone or None) as bar:
            await gather_all(write_some() for _ in range(2 * self._session.renderer.pool.size))
        for path in paths:
            if self.listed[path].link:
                print(shown(self._target(path)))

    def _target(self, path: Path) -> Path:
        return self._output or path.with_suffix(".html")

    async def _write(self, path: Path) -> Listed:
        result, target, title = await asyncio.to_thread(_read, path), self._target(path), shown(path.stem)
        # At the end of a page that has its pictures, so that the next run can leave it as it is.
        mark = f"<!-- {__version__} {hashlib.sha256(await asyncio.to_thread(path.read_bytes)).hexdigest()} -->".encode()
        if self._source or not _ends_with(target, mark):
            drawing = _Drawing(title, result, checks_digest=not self._source)
            if address := self._source or result.get("source"):
                found = Found((), [_input(address, None if self._source else result.get("container"))])
                await Walk(self._session, self._office, found, self._password, drawing).run()
            if drawing.html is None:
                say(f"warning: {shown(path)} is shown without its pages: {drawing.error}")
                self.exit_code, mark = 1, b""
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
        self.error = str(error).removeprefix("invalid_input: ")

    def unpacked(self, container: Input) -> None:
        """Only its document matters."""

    async def _draw(self, document: OpenDocument) -> None:
        self.html = await result_html(self._title, self._result, document)


def _input(address: str, container: str | None) -> Input:
    def plain(source: str) -> str:
        return (
            source
            if is_url(source)
            else os.path.abspath(path_of_file_url(source) if source.startswith("file:") else source)
        )

    outermost = plain(container or address)
    kind = kind_by_name(outermost) if is_url(outermost) else kind_of(outermost, Path(outermost))
    return Input(outermost, outermost, kind or "document", True, only=plain(address) if container else None)


def _ends_with(path: Path, mark: bytes) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        file.seek(-len(mark), os.SEEK_END)
        return file.read() == mark
    return False


def _write_index(folder: Path, results: dict[Path, Listed]) -> None:
    listed = {}
    for path, each in results.items():
        name = path.relative_to(folder).with_suffix("").as_posix()
        listed[as_link(name)] = replace(each, name=shown(name), link=each.link and as_link(f"{name}.html"))
    report = read_report(folder)
    for row in report.get("documents", ()):
        key = row["file"] + (".extract" if row["task"] == "extract" else "")
        if row["state"] in ("failed", "interrupted", "not_tried") and (row["error"] or key not in listed):
            listed[key] = replace(
                listed.get(key, Listed(row["name"], "")), state=row["state"], error=row["error"] or ""
            )
    page = index_html(shown(folder.resolve().name), list(listed.values()), len(report.get("passed_over", ())))
    if (target := folder / "index.html").exists() and not _ends_with(target, _INDEX_MARK):
        Folder(folder, say).keep_copies({target.name: "it is not an index of ours"})
    write_atomically(target, page.encode(errors="replace") + _INDEX_MARK)
    say(f"Open {shown(target)} for all the documents, worst first.")
