"""Bringing a folder's files up to date with its corrections. It makes up for any earlier try that failed."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ocr_worker.batch.corrections.log import CorrectionLog
from ocr_worker.batch.folder import Folder
from ocr_worker.batch.names import printable, unlinked
from ocr_worker.batch.older_formats import result_name
from ocr_worker.batch.report import read_report_of, update_report
from ocr_worker.batch.run import Listener
from ocr_worker.batch.saving import about_of, reading_as_read, save_extraction, save_reading
from ocr_worker.batch.store import Entry
from ocr_worker.batch.stored import SourceOpener, entry_of, read_result, task_of
from ocr_worker.batch.tables import refresh_tables
from ocr_worker.batch.view import View, has_index
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.wire import Json


class _OnlyCopies(Listener):
    """What else the viewer says was said when its pages were first written."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def notice(self, message: str) -> None:
        pass

    def replaced(self, message: str) -> None:
        self._listener.replaced(message)


def corrected_results(folder: Folder) -> dict[Path, list[Path]]:
    """By each file of corrections: the results that the report lists for it. Copies of a document share theirs."""
    found: dict[Path, list[Path]] = {}
    for row in (each for each in read_report_of(folder).get("documents", ()) if str(each.get("sha256")).isalnum()):
        log, name = CorrectionLog(folder.path, row["task"], row.get("sha256", "")), unlinked(row["file"])
        path = folder.path / result_name(name, row["task"])
        if ".." not in name.split("/") and not name.startswith("/") and log.path.exists() and path.exists():
            found.setdefault(log.path, []).append(path)
    return found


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
    # A result's own files were out of date.
    has_rewritten: bool = False

    async def rewrite_results(self, paths: Collection[Path]) -> dict[str, list[Json]]:
        """The own files of each that is out of date. Returns the warnings of all, by the name of their result."""
        warnings = {}
        for path in paths:
            result = await asyncio.to_thread(read_result, path)
            entry = await asyncio.to_thread(entry_of, self.folder, path, result)
            name = result_name(entry.name, task := task_of(result))
            if not entry.is_up_to_date:
                self.has_rewritten = True
                if task == "extract":
                    as_read = await asyncio.to_thread(entry.as_read)
                    result = await asyncio.to_thread(save_extraction, entry, about_of(result), as_read)
                else:
                    result = await self._rewrite_reading(entry, result)
            warnings[name] = result["warnings"]
        return warnings

    async def rewrite_overviews(self, warnings: dict[str, list[Json]]) -> list[Path]:
        """The report, the viewer's pages and the workbooks. Returns the workbooks and CSV files that it wrote."""
        await asyncio.to_thread(update_report, self.folder, warnings)
        viewed = [path for each in warnings if (path := self.folder.path / each).with_suffix(".html").exists()]
        if viewed := [self.folder.path] if has_index(self.folder.path) else viewed:
            await View(None, None, self.opener.password, _OnlyCopies(self.listener)).write_all(viewed)
        if not any(each.endswith(".extract.json") for each in warnings):
            return []
        return await asyncio.to_thread(refresh_tables, self.folder, self.listener.replaced)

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
