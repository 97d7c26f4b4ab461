"""Bringing a folder's files up to date with its corrections."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ocr_worker.batch.folder import Folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.older_formats import result_name
from ocr_worker.batch.report import update_report
from ocr_worker.batch.run import Listener
from ocr_worker.batch.saving import about_of, reading_as_read, save_extraction, save_reading
from ocr_worker.batch.spreadsheet_files import rewrite_tables
from ocr_worker.batch.store import Entry
from ocr_worker.batch.stored import SourceOpener, entry_of, read_result, task_of
from ocr_worker.batch.view import View, has_index
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.wire import Json


class _Quiet(Listener):
    def notice(self, message: str) -> None:
        """What the viewer says was said when its pages were first written."""


@dataclass
class Rewriter:
    """Its caller holds the folder's lock."""

    folder: Folder
    opener: SourceOpener
    listener: Listener
    # For one result: its document, if that has moved.
    source: str | None = None
    # Every file that shows a result has followed.
    is_whole: bool = True

    async def rewrite_results(self, paths: Collection[Path]) -> dict[tuple[str, str], Json]:
        """Each one's own files. Returns the results, by their task and their document's name."""
        results = {}
        for path in paths:
            stored = await asyncio.to_thread(read_result, path)
            entry = await asyncio.to_thread(entry_of, self.folder, path, stored)
            if task_of(stored) == "extract":
                result = await asyncio.to_thread(
                    save_extraction, entry, about_of(stored), await asyncio.to_thread(entry.as_read)
                )
            else:
                result = await self._rewrite_reading(entry, stored)
            results[task_of(stored), entry.name] = {"warnings": result["warnings"]}
        return results

    async def rewrite_overviews(self, results: dict[tuple[str, str], Json]) -> list[Path]:
        """The report, the workbooks and the viewer's pages. Returns the workbooks and CSV files."""
        await asyncio.to_thread(update_report, self.folder.path, results)
        names = [result_name(name, task) for task, name in results]
        tables = await asyncio.to_thread(list, rewrite_tables(self.folder, names))
        viewed = [path for each in names if (path := self.folder.path / each).with_suffix(".html").exists()]
        if viewed := [self.folder.path] if has_index(self.folder.path) else viewed:
            await View(None, None, self.opener.password, _Quiet()).write_all(viewed)
        return tables

    async def _rewrite_reading(self, entry: Entry, stored: Json) -> Json:
        as_read, about, saved = await asyncio.to_thread(reading_as_read, entry), about_of(stored), []

        async def save(document: OpenDocument | None) -> None:
            saved.append(await save_reading(self.opener.session, entry, about, as_read, document))

        if about["options"].get("pdf") and (error := await self.opener.visit(stored, save, self.source)):
            self.listener.notice(f"warning: the searchable PDF of {printable(entry.name)} stays as it was: {error}")
            self.is_whole = False
        if not saved:
            await save(None)
        return saved[0]
