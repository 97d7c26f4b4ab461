"""Stored results as HTML files, with the pages of their documents."""

import asyncio
import contextlib
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ocr_worker import __version__
from ocr_worker.batch.folder import Folder, folder_above
from ocr_worker.batch.names import as_link, printable
from ocr_worker.batch.office.conversion import office_for
from ocr_worker.batch.report import read_report
from ocr_worker.batch.result_page import drawn_html, pictures_in, result_html
from ocr_worker.batch.run import Listener
from ocr_worker.batch.stored import SourceOpener, Wanted, find_results, read_result
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.viewer.document import viewer_digest
from ocr_worker.viewer.index import Listed, index_html, listed_result
from ocr_worker.wire import Json

_INDEX, _AT_ONCE = "index.html", 4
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

    # For one result, its document and the HTML file. `source` may also be the folder that the documents have moved to.
    source: str | None
    output: Path | None
    password: str | None
    listener: Listener
    # Every result is shown, and with its pages.
    is_whole: bool = True

    async def write_all(self, arguments: Sequence[Path]) -> list[Path]:
        """Returns the pages' files. Among several, a result that is damaged costs only its own page."""
        results = {argument: _results(argument) for argument in arguments}
        paths = [path for found in results.values() for path in found]
        self._has_moved = bool(self.source and os.path.isdir(self.source))  # noqa: ASYNC240
        if len(paths) > 1 and ((self.source and not self._has_moved) or self.output):
            raise InvalidInput("-o is for a single result, and so is --source unless it names a folder.")
        self._indexes = {path: each / _INDEX for each, found in results.items() if each.is_dir() for path in found}
        self._listed, self._total, self._is_alone = (
            dict[Path, Listed](),
            len(paths),
            len(paths) == 1 and paths[0] in results,
        )
        # By the outermost file, so that an archive is opened once for all its documents.
        groups: dict[str, list[tuple[Path, Wanted]]] = defaultdict(list)
        for path in paths:
            with self._guarded(path):
                if wanted := await asyncio.to_thread(self._wanted, path):
                    groups[wanted.outermost].append((path, wanted))
        left = iter(groups.values())

        async def write_some(opener: SourceOpener) -> None:
            for group in left:
                for (path, _), error in zip(group, await opener.visit_all([each for _, each in group]), strict=True):
                    if error:
                        with self._guarded(path):
                            await asyncio.to_thread(self._write_without_source, path, error)

        try:
            async with contextlib.aclosing(Session(None, None, _AT_ONCE)) as session:
                with office_for(session.settings) as office:
                    opener = SourceOpener(session, office, self.password)
                    await gather_all(write_some(opener) for _ in range(2 * session.decoders.pool.size))
            for folder in filter(os.path.isdir, arguments):
                _write_index(folder, {path: self._listed[path] for path in results[folder]}, self.listener)
        except OSError as error:
            raise InvalidInput(
                f"cannot write {printable(error.filename2 or error.filename)}: {error.strerror}."
            ) from None
        return [self._target(path) for path in paths if self._listed[path].link]

    @contextlib.contextmanager
    def _guarded(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (InvalidInput, LookupError, TypeError, ValueError, AttributeError) as error:
            message = str(error) if isinstance(error, InvalidInput) else f"{printable(path)} is damaged."
            if self._is_alone:
                raise InvalidInput(message) from None
            self.listener.notice(f"failed: {message}")
            self._listed[path], self.is_whole = Listed(path.stem, "failed", error=message), False
        self.listener.progress(len(self._listed), self._total)

    def _target(self, path: Path) -> Path:
        return self.output or path.with_suffix(".html")

    def _back(self, path: Path) -> str | None:
        index = self._indexes.get(path) or _index_above(path, self.output)
        return _link(index, self._target(path)) if index else None

    def _mark(self, path: Path) -> bytes:
        """It ends a page that has its pictures, so that the next run can leave that page as it is."""
        digest = hashlib.sha256(path.read_bytes() + f"{self._back(path)} {viewer_digest()}".encode()).hexdigest()
        return f"<!-- {__version__} {digest} -->".encode()

    def _wanted(self, path: Path) -> Wanted | None:
        """None if its page is up to date."""

        async def draw(document: OpenDocument) -> None:
            with self._guarded(path):
                result = await asyncio.to_thread(read_result, path)
                page = await drawn_html(printable(path.stem), result, self._back(path), document)
                await asyncio.to_thread(self._save, path, result, page.encode(errors="replace") + self._mark(path))

        result = read_result(path)
        if not self.source and _ends_with(self._target(path), self._mark(path)):
            self._listed[path] = listed_result(printable(path.stem), self._target(path).name, result)
            return None
        if not self._has_moved:
            return Wanted.of(result, draw, self.source)
        wanted = Wanted.of(result, draw)
        return _found_below(Path(os.path.abspath(self.source or "")), wanted) if wanted.outermost else wanted

    def _write_without_source(self, path: Path, error: str) -> None:
        result = read_result(path)
        pictures, self.is_whole = pictures_in(self._target(path), result), False
        page = result_html(printable(path.stem), result, self._back(path), pictures)
        shown = "with the pictures that it had" if pictures else "without its pages"
        self.listener.notice(f"warning: {printable(path)} is shown {shown}: {error}")
        self._save(path, result, page.encode(errors="replace"))

    def _save(self, path: Path, result: Json, page: bytes) -> None:
        _write_page(self._target(path), page, self.listener.replaced)
        self._listed[path] = listed_result(printable(path.stem), self._target(path).name, result)


def _found_below(folder: Path, wanted: Wanted) -> Wanted:
    """In the folder that its sources were moved to: at the longest end of its old path that is there."""
    steps = wanted.outermost.split("/")
    moved = next((path for start in range(1, len(steps)) if (path := folder.joinpath(*steps[start:])).is_file()), None)
    if not moved:
        return wanted
    return wanted._replace(
        address=moved.as_posix() + wanted.address.removeprefix(wanted.outermost), outermost=moved.as_posix()
    )


def _write_page(path: Path, page: bytes, say: Callable[[str], None]) -> None:
    with Folder(folder_above(path) or path.parent, say).sealed(path) as file:
        if not file.is_made_from(digest := hashlib.sha256(page).hexdigest()):
            file.write(lambda opened: opened.write(page), made_from=digest)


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


def _write_index(folder: Path, results: dict[Path, Listed], listener: Listener) -> None:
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
    _write_page(target := folder / _INDEX, page.encode(errors="replace") + _INDEX_MARK, listener.replaced)
    listener.notice(f"Open {printable(target)} for all the documents, worst first.")
