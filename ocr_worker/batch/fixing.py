"""`ocr-worker fix`: from what a person typed to one correction, and to every file that shows it."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ocr_worker.batch.corrections.in_text import corrected_page, corrected_reading
from ocr_worker.batch.corrections.in_values import correction_of, find_values, is_spelled, record_of_page
from ocr_worker.batch.corrections.log import Correction
from ocr_worker.batch.corrections.places import correction_at, find_places
from ocr_worker.batch.folder import Folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.office.conversion import office_for
from ocr_worker.batch.rewriting import Rewriter, corrected_results
from ocr_worker.batch.run import Listener
from ocr_worker.batch.saving import extraction_now, reading_as_read
from ocr_worker.batch.store import Entry
from ocr_worker.batch.stored import SourceOpener, entry_of, output_folder_of, read_result, task_of
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput
from ocr_worker.export.rebuild import rebuild_extraction
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import shown
from ocr_worker.tasks.extract.schemas import read_schema
from ocr_worker.wire import Json

_MOST_LISTED = 20


class _Nowhere(InvalidInput):
    pass


@dataclass(frozen=True)
class Fix:
    path: Path
    # None for every page.
    page: int | None
    old: str
    new: str
    # Which of several places is meant, from 1.
    at: int | None = None

    async def apply(self, listener: Listener, source: str | None, password: str | None) -> bool:
        """Whether every output has followed."""
        read_result(self.path)
        folder = Folder(output_folder_of(self.path), listener.notice)
        with folder.in_use():
            async with contextlib.aclosing(Session(None, None, 1)) as session:
                with office_for(session.settings) as office:
                    rewriter = Rewriter(folder, SourceOpener(session, office, password), listener, source)
                    correction, tables = await self._correct(rewriter)
        what = correction.pointer or f"{correction.before} […] {correction.after}".strip()
        listener.notice(
            printable(f"Page {correction.page}, {what}: {shown(correction.old)} is now {shown(correction.new)}.")
        )
        for table in dict.fromkeys(tables):
            listener.notice(f"Rewrote {printable(table)}.")
        for warning in (each for each in read_result(self.path)["warnings"] if each["code"] == "check_failed"):
            listener.notice(f"warning: check_failed: {printable(warning['message'])}")
        return rewriter.is_whole

    async def _correct(self, rewriter: Rewriter) -> tuple[Correction, list[Path]]:
        """Also returns the tables that were written. After a command that failed half-way, the same one finishes it."""

        async def rewrite() -> list[Path]:
            copies = (await asyncio.to_thread(corrected_results, rewriter.folder)).get(entry.log_path, [])
            paths = dict.fromkeys([Path(os.path.abspath(self.path)), *copies])  # noqa: ASYNC240
            return await rewriter.rewrite_overviews(await rewriter.rewrite_results(paths))

        entry = entry_of(rewriter.folder, self.path, result := read_result(self.path))
        is_repeated, tables = bool(entry.corrections) and self._is_like(entry.corrections[-1]), list[Path]()
        if is_repeated and ((tables := await rewrite()) or rewriter.has_rewritten):
            return entry.corrections[-1], tables
        try:
            find = self._in_text if task_of(result) == "parse" else self._in_values
            correction = await asyncio.to_thread(find, entry, result)
        except _Nowhere:
            if is_repeated:
                return entry.corrections[-1], tables
            raise
        entry.set_corrections([*entry.corrections, correction])
        return correction, await rewrite()

    def _is_like(self, made: Correction) -> bool:
        if self.page not in (None, made.page):
            return False
        if made.pointer is not None:
            return is_spelled(made.old, self.old) and is_spelled(made.new, self.new)
        return bool(self.old) and made.old.replace(self.old, self.new.strip(), 1) == made.new

    def _in_text(self, entry: Entry, _: Json) -> Correction:
        pages = corrected_reading(reading_as_read(entry), entry.corrections).pages
        self._check_page([each.number for each in pages])
        places = [
            (page, place) for page in pages if self.page in (None, page.number) for place in find_places(page, self.old)
        ]
        found = [correction_at(page, place, place.prefix + self.new.strip() + place.suffix) for page, place in places]
        index = self._choose([f"page {each.page}: {each.before} [{each.old}] {each.after}" for each in found])
        if not corrected_page(places[index][0], found[index]):
            raise InvalidInput("that cannot be written there as plain text. Correct fewer words, with no markup.")
        return found[index]

    def _in_values(self, entry: Entry, result: Json) -> Correction:
        extraction = extraction_now(entry, as_read := entry.as_read(), result["options"])
        numbers = [page for each in extraction.records for page in each.pages] or [self.page or 1]
        self._check_page(numbers)
        found = {
            (record.pages, pointer): (record, page, pointer)
            for page in reversed([self.page] if self.page else numbers)
            if (record := record_of_page(extraction, page))
            for pointer in reversed(find_values(record, page, self.old))
        }
        places = list(reversed(found.values()))
        record, page, pointer = places[self._choose([f"page {page}: {pointer}" for _, page, pointer in places])]
        schema = read_schema(result["options"]["schema"])
        return correction_of(rebuild_extraction(as_read), record, page, pointer, self.new, schema)

    def _check_page(self, numbers: Sequence[int]) -> None:
        if self.page is not None and self.page not in numbers:
            raise InvalidInput(f"the result has no page {self.page}. It has {format_ranges(sorted(numbers))}.")

    def _choose(self, places: Sequence[str]) -> int:
        where = f"on page {self.page}" if self.page else f"in {printable(self.path)}"
        if not places:
            raise _Nowhere(f"{self.old!r} stands nowhere {where}. Give whole words, or a whole value.")
        if (len(places) == 1 and self.at is None) or 0 < (self.at or 0) <= len(places):
            return (self.at or 1) - 1
        listed = "".join(f"\n  {number}. {printable(each)}" for number, each in enumerate(places[:_MOST_LISTED], 1))
        more = f"\n  and {len(places) - _MOST_LISTED} more" * (len(places) > _MOST_LISTED)
        raise InvalidInput(f"{self.old!r} stands {len(places)} times {where}. Choose one with --at N:{listed}{more}")
