"""Stored results as HTML files, with the pages of their documents."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import as_link, printable
from ocr_worker.model.page import Page
from ocr_worker.output.reader import reading_of
from ocr_worker.output.schema import ParseResult
from ocr_worker.output.stored import StoredResult
from ocr_worker.results.opening import read_result
from ocr_worker.results.sources import SourceOpener, SourceRequest
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.listener import Listener
from ocr_worker.store.disk import folder_above
from ocr_worker.store.listing import list_documents
from ocr_worker.store.manifest import digest_of
from ocr_worker.store.report import read_report
from ocr_worker.store.store import Say, Store
from ocr_worker.tasks.searchable import with_words
from ocr_worker.viewer.index import IndexRow, index_html
from ocr_worker.viewer.result import result_html
from ocr_worker.viewer.templates import viewer_digest
from ocr_worker.wire import encode

_INDEX, _INDEX_MARK = "index.html", b"<!-- the index of ocr-worker -->"


def viewed_in(store: Store) -> list[Path]:
    """The folders of a store that have an index, and the results outside those that have a page."""
    if not (top := store.path):
        return []
    pages = [top / name for name in store.backend.names() if name.endswith(".html")]
    folders = [path.parent for path in pages if path.name == _INDEX and _is_our_index(path)]
    alone = (path.with_suffix(".json") for path in pages if not any(map(path.is_relative_to, folders)))
    return [*folders, *filter(Path.is_file, alone)]


@dataclass
class View:
    """Writes a page for each result, and an index for each folder."""

    opener: SourceOpener
    # For one result: its HTML file.
    output: Path | None
    listener: Listener
    # It is told of each copy that is kept.
    say: Say
    # Every result is shown, and with its pages.
    is_whole: bool = True
    # The user named the paths, so a single result that cannot be read is an error, and so is a folder without results.
    is_for_named_paths: bool = False

    async def write_all(self, arguments: Sequence[Path]) -> list[Path]:
        """Returns the pages' files. Among several, a result that is damaged costs only its own page."""
        self._stores: dict[Path | None, Store] = {}
        self._indexes: dict[Path, Path] = {}
        rows = {each: await asyncio.to_thread(list, self._rows_in(each)) for each in arguments if each.is_dir()}
        paths = [
            *sorted(self._indexes),
            *(each for each in arguments if each not in rows and self._is_readable(each, arguments)),
        ]
        if len(paths) > 1 and (self.opener.has_one_source or self.output):
            raise InvalidInput("-o is for a single result, and so is --source unless it names a folder.")
        # By the outermost file, so that an archive is opened once for all its documents.
        groups: dict[str, list[tuple[Path, SourceRequest]]] = defaultdict(list)
        for path in paths:
            if request := await asyncio.to_thread(self._request, path):
                groups[request.outermost].append((path, request))
        left, self._done, self._total = iter(groups.values()), 0, sum(map(len, groups.values()))

        async def write_some() -> None:
            for group in left:
                for (path, _), error in zip(group, await self.opener.visit([each for _, each in group]), strict=True):
                    if error:
                        await asyncio.to_thread(self._write_without_source, path, error)

        await gather_all(write_some() for _ in range(2 * self.opener.session.decoders.pool.size))
        for folder, own in rows.items():
            await asyncio.to_thread(self._write_index, folder, own)
        return list(map(self._target, paths))

    def _rows_in(self, folder: Path) -> Iterator[IndexRow]:
        (store, start), count = self._store_of(folder), 0
        for count, each in enumerate(list_documents(store, start), 1):  # noqa: B007
            name = each.result_name.removeprefix(start and f"{start}/").removesuffix(".json")
            row = IndexRow(printable(name), each.verdict, error=each.error)
            if each.is_damaged:
                self._fail(f"{printable(folder / name)}.json is damaged.")
            if each.stored:
                self._indexes[folder / f"{name}.json"] = folder / _INDEX
                row = replace(row, link=as_link(f"{name}.html")).showing(each.stored.result)
            yield row
        if self.is_for_named_paths and not count and not read_report(store).run:
            raise InvalidInput(f"{printable(folder)} holds no results of `ocr-worker parse` or `ocr-worker extract`.")

    def _is_readable(self, path: Path, arguments: Sequence[Path]) -> bool:
        try:
            return bool(read_result(path))
        except InvalidInput as error:
            if len(arguments) == 1 and self.is_for_named_paths:
                raise
            self._fail(str(error))
            return False

    def _fail(self, message: str) -> None:
        self.listener.notice(f"failed: {message}")
        self.is_whole = False

    def _store_of(self, path: Path) -> tuple[Store, str]:
        """One for each folder, so that the copies of one command lie together."""
        store, name = Store.around(path, self.say)
        return self._stores.setdefault(store.path, store), name

    def _target(self, path: Path) -> Path:
        return self.output or path.with_suffix(".html")

    def _back(self, path: Path) -> str | None:
        """The link to its index."""
        index = self._indexes.get(path)
        if not index and not self.output and (top := folder_above(path)) and _is_our_index(top / _INDEX):
            index = top / _INDEX
        return as_link(Path(os.path.relpath(index, self._target(path).parent)).as_posix()) if index else None

    def _made_from(self, path: Path) -> str:
        return digest_of(path.read_bytes() + f"{self._back(path)} {viewer_digest()}".encode())

    def _request(self, path: Path) -> SourceRequest | None:
        """None if its page is up to date."""

        async def draw(source: OpenDocument) -> None:
            made_from, stored = await asyncio.to_thread(lambda: (self._made_from(path), read_result(path)))
            pictures, pages = await _pictures(source, stored), None
            if isinstance(stored.result, ParseResult):
                pages = await with_words(source.decoders, source.job, source.source, reading_of(stored.result).pages)
            await asyncio.to_thread(self._write_page, path, stored, pictures, pages, made_from)

        store, name = self._store_of(self._target(path))
        if not self.opener.has_one_source and store.is_made_from(name, self._made_from(path)):
            return None
        return self.opener.request(*self._store_of(path), read_result(path).provenance, draw)

    def _write_without_source(self, path: Path, error: str) -> None:
        stored, (store, name) = read_result(path), self._store_of(self._target(path))
        kept = store.read_json(store.state_of("pictures", name)).get(_pictures_key(stored), {})
        shown, self.is_whole = "with the pictures that it had" if kept else "without its pages", False
        self.listener.notice(f"warning: {printable(path)} is shown {shown}: {error}")
        self._write_page(path, stored, {int(page): picture for page, picture in kept.items()}, None, "")

    def _write_page(
        self, path: Path, stored: StoredResult, pictures: dict[int, str], pages: tuple[Page, ...] | None, made_from: str
    ) -> None:
        """With no `made_from`, the next command tries again."""
        store, name = self._store_of(self._target(path))
        page = result_html(printable(path.stem), stored, self._back(path), pictures, pages)
        store.write_file(name, page.encode(errors="replace"), made_from)
        if made_from:
            # For the day when its source is gone.
            store.backend.write(store.state_of("pictures", name), encode({_pictures_key(stored): pictures}))
        self._done += 1
        self.listener.progress(self._done, self._total)

    def _write_index(self, folder: Path, rows: Sequence[IndexRow]) -> None:
        store, name = self._store_of(folder / _INDEX)
        passed_over = [(each.source, each.reason) for each in read_report(store).passed_over] if name == _INDEX else []
        page = index_html(printable(folder.resolve().name), rows, passed_over)
        store.write_file(name, page.encode(errors="replace") + _INDEX_MARK)
        self.listener.notice(f"Open {printable(folder / _INDEX)} for all the documents, worst first.")


def _is_our_index(path: Path) -> bool:
    if not path.is_file() or (size := path.stat().st_size) < len(_INDEX_MARK):
        return False
    with path.open("rb") as file:
        file.seek(size - len(_INDEX_MARK))
        return file.read() == _INDEX_MARK


def _pictures_key(stored: StoredResult) -> str:
    turns = sorted(set(map(str, stored.page_rotations().values())))
    return " ".join([stored.provenance.sha256, *turns])


async def _pictures(source: OpenDocument, stored: StoredResult) -> dict[int, str]:
    """By page number."""
    # Imported here, so that a run which draws nothing loads no OpenCV.
    from ocr_worker.rendering.pages import render_preview

    decoders, frames, rotations = source.decoders, dict(enumerate(source.source.frames, 1)), stored.page_rotations()
    numbers = [number for number in rotations if number in frames]
    previews = (
        decoders.decode(source.job, render_preview, source.source, frames[each], decoders.options(rotations[each]))
        for each in numbers
    )
    return dict(zip(numbers, await gather_all(previews), strict=True))
