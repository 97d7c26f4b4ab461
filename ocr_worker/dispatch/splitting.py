"""One document as many jobs, joined into the pages that one job would give."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace

from ocr_worker.dispatch.documents import OpenDocument, Part, TooLarge
from ocr_worker.errors import JobFailed, LimitExceeded, WorkerError
from ocr_worker.export.exports import needs_figures, needs_words
from ocr_worker.model.page import Page
from ocr_worker.model.results import Extraction, Reading, Summary
from ocr_worker.options import JobFields, ParseFields, for_reading
from ocr_worker.runtime.concurrency import gather_all

_MOST_PAGES = 16
_ATTEMPTS = 3
# With more, the endpoint is at fault and not the pages.
_MOST_FAILED_IN_A_ROW = 3
_TOO_SLOW = LimitExceeded("the page was not read within JOB_DEADLINE_S. Raise it.")


class SplitParse:
    def __init__(
        self,
        document: OpenDocument,
        fields: JobFields,
        run: Callable[[JobFields, OpenDocument], Awaitable[Part]],
        slots: asyncio.Semaphore,
        notify: Callable[[str], None],
    ) -> None:
        """`slots` bounds the open jobs of the whole client."""
        self._document, self._run, self._slots, self._notify = document, run, slots, notify
        # Is given what each job read, as it arrives.
        self.on_part: Callable[[Reading], Awaitable[None]] | None = None
        # The client joins the pages itself, so these would only cost the workers time.
        self._fields = for_reading(fields).with_values(include_page_data=True)
        if isinstance(fields, ParseFields):
            self._fields = self._fields.with_values(
                include_raw=False, words=needs_words(fields), figures=needs_figures(fields)
            )
        self._pages: dict[int, Page] = {}
        # A job that carries only some pages of a PDF does not carry its attachments.
        self._warnings = list(document.source.warnings)
        self._failed_in_a_row = 0
        self._usage: Counter[str] = Counter()
        self._seconds: dict[str, float] = {}
        self._model, self._began = "", time.monotonic()
        self._unreadable: JobFailed | None = None

    def add(self, reading: Reading) -> None:
        """Take in what a job read, from this run or an earlier one. No page is replaced by a worse reading."""
        for page in reading.pages:
            # The client sends a range again in halves, so only a page alone can have lost its figures.
            dropped = (each for each in reading.summary.warnings if each.code == "figures_dropped")
            if (held := self._pages.get(page.number)) is None or (
                not held.fully_read and page_rank(page) >= page_rank(held)
            ):
                self._pages[page.number] = replace(page, warnings=(*page.warnings, *dropped))
        for warning in reading.summary.warnings:
            is_settled = warning.code == "attachments_unread" and self._document.attachments_are_read
            if warning.kind.scope != "job" and not is_settled and warning not in self._warnings:
                self._warnings.append(warning)
        self._model = reading.summary.model
        self._usage.update(reading.summary.usage)
        for stage, seconds in reading.summary.timings.items():
            self._seconds[stage] = self._seconds.get(stage, 0) + seconds

    def missing(self, wanted: Sequence[int]) -> list[int]:
        return [page for page in wanted if page not in self._pages or not self._pages[page].fully_read]

    async def read(self, pages: Sequence[int], open_jobs: int) -> None:
        ranges = _ranges(pages, open_jobs)

        async def read_ranges() -> None:
            for chosen in ranges:
                async with self._slots:
                    await self._read_range(chosen)

        await gather_all(read_ranges() for _ in range(min(open_jobs, len(pages))))

    def reading(self, wanted: Sequence[int]) -> tuple[Reading, JobFailed | None]:
        """With the cause, if no page could be read."""
        pages = tuple(self._pages[page] for page in wanted)
        seconds = self._seconds | {"total": time.monotonic() - self._began}
        summary = Summary(
            total_pages=len(self._document.source.frames),
            model=self._model,
            usage=self._usage,
            timings={stage: round(value, 3) for stage, value in seconds.items()},
            warnings=tuple(self._warnings),
        )
        return Reading(pages, summary), self._unreadable if all(page.status == "failed" for page in pages) else None

    async def _read_range(self, chosen: list[int]) -> None:
        queue, attempts = deque([chosen]), Counter[int]()
        while queue:
            try:
                reading, failure = await self._send(pages := queue.popleft())
            except TooLarge:
                queue += _halves(pages)
                continue
            if reading and len(pages) > 1 and any(each.code == "figures_dropped" for each in reading.summary.warnings):
                queue += _halves(pages)
                continue
            if reading:
                if self.on_part:
                    await self.on_part(reading)
                self.add(reading)
            if reading and reading.pages and not failure:
                self._failed_in_a_row, next_page = 0, reading.summary.next_page
                queue += [pages[pages.index(next_page) :]] if next_page else []
            elif not failure or failure.code in ("engine_unavailable", "job_lost"):
                failure = failure or JobFailed.of(_TOO_SLOW)
                never_started = failure.code == "engine_unavailable" and not reading
                queue += self._after_failure(self.missing(pages), failure, attempts, never_started=never_started)
            elif reading and len(reading.pages) == len(pages):
                # Only an error for the document if none of its other pages can be read either.
                self._unreadable = failure
            else:
                raise failure

    async def _send(self, pages: list[int]) -> tuple[Reading | None, JobFailed | None]:
        document = self._document
        fields = await document.job_for(self._fields, pages, divisible=True)
        try:
            # A worker in this process reads the file where it lies.
            with document.source.unchanged(), document.attempts.timing():
                part = await self._run(fields, document)
        except JobFailed as lost:
            if lost.code != "job_lost":
                raise
            return None, lost
        document.attempts.count(part.usage, part.failure)
        assert not isinstance(part.result, Extraction)
        return part.result, part.failure

    def _after_failure(
        self, pages: list[int], failure: JobFailed, attempts: Counter[int], *, never_started: bool
    ) -> list[list[int]]:
        """What to send next. One page may be what ends its worker, so a range is narrowed down to it."""
        if len(pages) > 1 and not never_started:
            self._notify(f"Sending a job's pages again, in halves, after {failure}")
            return _halves(pages)
        attempts.update(pages[:1])
        if not pages or (failure.code == "engine_unavailable" and attempts[pages[0]] < _ATTEMPTS):
            if pages:
                self._notify(f"Sending a job again, after {failure}")
            return [pages] if pages else []
        self._failed_in_a_row += 1
        if never_started or self._failed_in_a_row > _MOST_FAILED_IN_A_ROW:
            raise failure
        self._unreadable = failure
        self._pages.setdefault(pages[0], Page.failed(pages[0], WorkerError(str(failure))))
        return []


def _halves(pages: list[int]) -> list[list[int]]:
    return [pages[: len(pages) // 2], pages[len(pages) // 2 :]]


def page_rank(page: Page) -> tuple[bool, int, int]:
    """Of two readings of a page, the higher has more of its text."""
    return (
        page.fully_read,
        sum(each.status == "ok" for each in page.regions),
        sum(len(each.text) for each in page.regions),
    )


def _ranges(pages: Sequence[int], open_jobs: int) -> Iterator[list[int]]:
    start = 0
    while start < len(pages):
        size = _range_size(len(pages) - start, len(pages), open_jobs)
        # A subset spans from its first page to its last, so a range stops at a wide gap.
        chosen = [page for page in pages[start : start + size] if page - pages[start] < 2 * _MOST_PAGES]
        start += len(chosen)
        yield chosen


def _range_size(pages_left: int, page_count: int, open_jobs: int) -> int:
    """Ranges shrink towards the end, so that no worker is left alone with a long one.

    The open jobs hold about a third of what is left, because one worker may take half of them at once.
    The last pages of a long document go one by one.
    """
    is_long = page_count // 4 > open_jobs
    if is_long and pages_left <= open_jobs:
        return 1
    return max(2, min(_MOST_PAGES, pages_left // (3 * open_jobs - 2)))
