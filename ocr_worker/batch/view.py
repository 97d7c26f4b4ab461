"""Stored results as HTML files, with the pages of their documents."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ocr_worker import __version__
from ocr_worker.batch.folder import Folder, folder_above
from ocr_worker.batch.names import as_link, printable
from ocr_worker.batch.office import office_for
from ocr_worker.batch.report import read_report
from ocr_worker.batch.result_page import drawn_html, pictures_in, result_html
from ocr_worker.batch.run import Listener
from ocr_worker.batch.stored import SourceOpener, find_results, read_result
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.files import write_atomically
from ocr_worker.viewer.document import viewer_digest
from ocr_worker.viewer.index import Listed, index_html, listed_result
from ocr_worker.wire import Json

_INDEX = "index.html"
_INDEX_MARK = b"<!-- the index of ocr-worker -->"


def _results(argument: Path) -> list[Path]:
    if not argument.is_dir():
        return [argument]
    if not (found := find_results(argument)) and not _report_rows(argument) and not read_report(argument):
        raise InvalidInput(f"{printable(argument)} holds no results of `ocr-worker parse` or `ocr-worker extract`.")
    return found


def _report_rows(folder: Path) -> dict[str, Json]:
    """Of the documents in this folder, which may lie inside an output folder. By the link to each from here."""
    top = folder_above(folder) or folder
    start = "".join(f"{as_link(step)}/" for step in Path(os.path.relpath(folder, top)).parts)
    return {
        row["file"].removeprefix(start) + ".extract" * (row["task"] == "extract"): row
        for row in read_report(top).get("documents", ())
        if row["file"].startswith(start)
    }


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
        indexes = {path: each / _INDEX for each, found in results.items() if each.is_dir() for path in found}
        left, is_alone = iter(paths), len(paths) == 1 and paths[0] in results

        async def write_some(opener: SourceOpener) -> None:
            for path in left:
                try:
                    listed[path] = await self._write(path, opener, indexes.get(path) or _index_above(path, self.output))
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
                    opener = SourceOpener(session, office, self.password)
                    await gather_all(write_some(opener) for _ in range(2 * session.decoders.pool.size))
            for folder in filter(os.path.isdir, arguments):
                _write_index(folder, {path: listed[path] for path in results[folder]}, self.listener.notice)
        except OSError as error:
            raise InvalidInput(
                f"cannot write {printable(error.filename2 or error.filename)}: {error.strerror}."
            ) from None
        return [self._target(path) for path in paths if listed[path].link]

    def _target(self, path: Path) -> Path:
        return self.output or path.with_suffix(".html")

    async def _write(self, path: Path, opener: SourceOpener, index: Path | None) -> Listed:
        result, target, title = await asyncio.to_thread(read_result, path), self._target(path), printable(path.stem)
        back = _link(index, target) if index else None
        # At the end of a page that has its pictures, so that the next run can leave it as it is.
        digest = hashlib.sha256(
            await asyncio.to_thread(path.read_bytes) + f"{back} {viewer_digest()}".encode()
        ).hexdigest()
        mark, pages = f"<!-- {__version__} {digest} -->".encode(), []

        async def draw(document: OpenDocument) -> None:
            pages.append(await drawn_html(title, result, back, document))

        if self.source or not _ends_with(target, mark):
            if error := await opener.visit(result, draw, self.source):
                pictures = await asyncio.to_thread(pictures_in, target, result)
                shown = "with the pictures that it had" if pictures else "without its pages"
                self.listener.notice(f"warning: {printable(path)} is shown {shown}: {error}")
                self.is_whole, mark, pages = False, b"", [result_html(title, result, back, pictures)]
            await asyncio.to_thread(write_atomically, target, pages[0].encode(errors="replace") + mark)
        return listed_result(title, target.name, result)


def _link(index: Path, page: Path) -> str:
    return as_link(Path(os.path.relpath(index, page.parent)).as_posix())


def has_index(folder: Path) -> bool:
    return _ends_with(folder / _INDEX, _INDEX_MARK)


def _index_above(path: Path, output: Path | None) -> Path | None:
    top = None if output else folder_above(path)
    return top / _INDEX if top and has_index(top) else None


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
    for key, row in _report_rows(folder).items():
        if row["state"] in ("failed", "interrupted", "not_tried") and (row["error"] or key not in listed):
            listed[key] = replace(
                listed.get(key, Listed(row["name"], "")), state=row["state"], error=row["error"] or ""
            )
    page = index_html(printable(folder.resolve().name), list(listed.values()), len(report.get("passed_over", ())))
    if (target := folder / _INDEX).exists() and not _ends_with(target, _INDEX_MARK):
        Folder(folder, say).keep_copies({target.name: "it is not an index of ours"})
    write_atomically(target, page.encode(errors="replace") + _INDEX_MARK)
    say(f"Open {printable(target)} for all the documents, worst first.")
