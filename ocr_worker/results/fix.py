"""`ocr-worker fix`: from what a person typed to one correction, and to every file that shows it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import printable
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import shown
from ocr_worker.output.corrections import Correction
from ocr_worker.output.reader import extraction_of
from ocr_worker.results.corrections.added_rows import with_rows_added
from ocr_worker.results.corrections.in_text import corrected_page, corrected_reading
from ocr_worker.results.corrections.in_values import correction_of, find_values, is_spelled, record_of_page
from ocr_worker.results.corrections.places import correction_at, find_places
from ocr_worker.results.files import reading_as_read
from ocr_worker.results.opening import document_of, output_folder_of, read_result
from ocr_worker.results.refresh import Refresh
from ocr_worker.results.saving import extraction_now, stored_extraction
from ocr_worker.results.sources import SourceOpener
from ocr_worker.runtime.listener import Listener
from ocr_worker.store.document import StoredDocument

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
        task, (store, result) = read_result(self.path).task, output_folder_of(self.path, listener.notice)
        with store.backend.in_use():
            async with SourceOpener.started(password, source, 1) as opener:
                refresh = Refresh(store, opener, listener)
                correction, tables = await self._correct(refresh, lambda: document_of(store, result, task))
        what = correction.pointer or f"{correction.before} […] {correction.after}".strip()
        listener.notice(
            printable(f"Page {correction.page}, {what}: {shown(correction.old)} is now {shown(correction.new)}.")
        )
        for table in tables:
            listener.notice(f"Rewrote {printable(table)}.")
        for finding in (each for each in read_result(self.path).result.findings() if each.rule and not each.settled):
            listener.notice(f"warning: {finding.code}: {printable(finding.message)}")
        return result not in refresh.left_stale

    async def _correct(self, refresh: Refresh, load: Callable[[], StoredDocument]) -> tuple[Correction, list[Path]]:
        """Also returns the tables that were written. After a command that failed half-way, the same one finishes it."""

        async def write_outputs() -> list[Path]:
            await refresh.documents([(document.name, document.task)])
            return await refresh.overviews()

        document = load()
        is_repeated = bool(document.corrections) and self._is_like(document.corrections[-1])
        if is_repeated and ((tables := await write_outputs()) or refresh.has_rewritten):
            return document.corrections[-1], tables
        try:
            correction = await asyncio.to_thread(
                self._in_text if document.task == "parse" else self._in_values, document
            )
        except _Nowhere:
            if is_repeated:
                return document.corrections[-1], []
            raise
        document.set_corrections([*document.corrections, correction])
        return correction, await write_outputs()

    def _is_like(self, made: Correction) -> bool:
        if self.page not in (None, made.page):
            return False
        if made.pointer is not None:
            return is_spelled(made.old, self.old) and is_spelled(made.new, self.new)
        return bool(self.old) and made.old.replace(self.old, self.new.strip(), 1) == made.new

    def _in_text(self, document: StoredDocument) -> Correction:
        pages = corrected_reading(reading_as_read(document), document.corrections).pages
        self._check_page([each.number for each in pages])
        places = [
            (page, place) for page in pages if self.page in (None, page.number) for place in find_places(page, self.old)
        ]
        found = [correction_at(page, place, place.prefix + self.new.strip() + place.suffix) for page, place in places]
        index = self._choose([f"page {each.page}: {each.before} [{each.old}] {each.after}" for each in found])
        if not corrected_page(places[index][0], found[index]):
            raise InvalidInput("that cannot be written there as plain text. Correct fewer words, with no markup.")
        return found[index]

    def _in_values(self, document: StoredDocument) -> Correction:
        as_read, spec = stored_extraction(document)
        extraction = extraction_now(document, as_read, spec)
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
        with_its_rows = with_rows_added(extraction_of(as_read), document.corrections)[0]
        return correction_of(with_its_rows, record, page, pointer, self.new, spec)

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
