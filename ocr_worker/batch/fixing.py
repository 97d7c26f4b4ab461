"""`ocr-worker fix`: from what a person typed to one correction, and to every file that shows it."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ocr_worker.batch.corrections.in_text import corrected_page, corrected_reading, correction_at, find_places
from ocr_worker.batch.corrections.in_values import correction_of, find_values, record_of_page
from ocr_worker.batch.corrections.log import Correction
from ocr_worker.batch.folder import Folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.office.conversion import office_for
from ocr_worker.batch.rewriting import Rewriter
from ocr_worker.batch.run import Listener
from ocr_worker.batch.saving import extraction_now, reading_as_read
from ocr_worker.batch.store import Entry
from ocr_worker.batch.stored import SourceOpener, entry_of, output_folder_of, read_result, task_of
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import shown
from ocr_worker.tasks.extract.schemas import read_schema
from ocr_worker.wire import Json

_MOST_LISTED = 20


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
        result = read_result(self.path)
        folder = Folder(output_folder_of(self.path), listener.notice)
        with folder.in_use():
            entry = entry_of(folder, self.path, result)
            correction = await asyncio.to_thread(
                self._in_text if task_of(result) == "parse" else self._in_values, entry, result
            )
            entry.set_corrections([*entry.corrections, correction])
            async with contextlib.aclosing(Session(None, None, 1)) as session:
                with office_for(session.settings) as office:
                    rewriter = Rewriter(folder, SourceOpener(session, office, password), listener, source)
                    tables = await rewriter.rewrite_overviews(results := await rewriter.rewrite_results([self.path]))
        what = correction.pointer or f"{correction.before} […] {correction.after}".strip()
        listener.notice(
            printable(f"Page {correction.page}, {what}: {shown(correction.old)} is now {shown(correction.new)}.")
        )
        for table in tables:
            listener.notice(f"Rewrote {printable(table)}.")
        for warning in (each for own in results.values() for each in own["warnings"] if each["code"] == "check_failed"):
            listener.notice(f"warning: check_failed: {printable(warning['message'])}")
        return rewriter.is_whole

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
        extraction = extraction_now(entry, entry.as_read(), result["options"])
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
        return correction_of(record, page, pointer, self.new, read_schema(result["options"]["schema"]))

    def _check_page(self, numbers: Sequence[int]) -> None:
        if self.page is not None and self.page not in numbers:
            raise InvalidInput(f"the result has no page {self.page}. It has {format_ranges(sorted(numbers))}.")

    def _choose(self, places: Sequence[str]) -> int:
        where = f"on page {self.page}" if self.page else f"in {printable(self.path)}"
        if not places:
            raise InvalidInput(f"{self.old!r} stands nowhere {where}. Give whole words, or a whole value.")
        if (len(places) == 1 and self.at is None) or 0 < (self.at or 0) <= len(places):
            return (self.at or 1) - 1
        listed = "".join(f"\n  {number}. {printable(each)}" for number, each in enumerate(places[:_MOST_LISTED], 1))
        more = f"\n  and {len(places) - _MOST_LISTED} more" * (len(places) > _MOST_LISTED)
        raise InvalidInput(f"{self.old!r} stands {len(places)} times {where}. Choose one with --at N:{listed}{more}")
