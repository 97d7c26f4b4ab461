"""One document as many jobs, joined into the pages that one job would give."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator, Sequence

from ocr_worker.client.documents import OpenDocument, TooLarge
from ocr_worker.client.types import JobFailed
from ocr_worker.export.rebuild import rebuild
from ocr_worker.export.wire import Json
from ocr_worker.model.page import Page
from ocr_worker.model.reading import Reading, Summary
from ocr_worker.model.warnings import JobWarning
from ocr_worker.runtime.concurrency import gather_all

_MOST_PAGES = 16
_ATTEMPTS = 3
# These say that one job hit its size or time limit. The client gets the rest with further jobs.
_JOB_LIMIT_WARNINGS = frozenset({"deadline", "pages_dropped", "upload_failed", "figures_dropped"})


class SplitParse:
    def __init__(
        self,
        document: OpenDocument,
        options: Json,
        run: Callable[[Json], Awaitable[Json]],
        slots: asyncio.Semaphore,
        on_part: Callable[[Json], None],
    ) -> None:
        """`slots` bounds the open jobs of the whole client. `on_part` gets each job's result as it arrives."""
        self._document, self._run, self._slots, self._on_part = document, run, slots, on_part
        self._options = options | {"include_raw": False, "include_page_data": True}
        self._pages: dict[int, Page] = {}
        self._warnings: list[JobWarning] = []
        self._usage: Counter[str] = Counter()
        self._seconds: dict[str, float] = {}
        self._model, self._began = "", time.monotonic()
        self._unreadable: JobFailed | None = None

    def add(self, part: Json) -> None:
        """Take in a job's result, from this run or an earlier one. A complete page is never replaced."""
        reading = rebuild(part)
        for page in reading.pages:
            if self.missing([page.number]):
                self._pages[page.number] = page
        for warning in reading.summary.warnings:
            if _concerns_the_user(warning) and warning not in self._warnings:
                self._warnings.append(warning)
        self._model = reading.summary.model
        self._usage.update(reading.summary.usage)
        for stage, seconds in reading.summary.timings.items():
            self._seconds[stage] = self._seconds.get(stage, 0) + seconds

    def missing(self, wanted: Sequence[int]) -> list[int]:
        return [page for page in wanted if page not in self._pages or not self._pages[page].complete]

    async def read(self, pages: Sequence[int], open_jobs: int) -> None:
        ranges = _ranges(pages, open_jobs)

        async def read_ranges() -> None:
            for chosen in ranges:
                async with self._slots:
                    await self._read_range(chosen)

        await gather_all(read_ranges() for _ in range(min(open_jobs, len(pages))))

    def reading(self, wanted: Sequence[int], warnings: Sequence[JobWarning]) -> Reading:
        pages = tuple(self._pages[page] for page in wanted)
        if self._unreadable and all(page.status == "failed" for page in pages):
            raise self._unreadable
        seconds = self._seconds | {"total": time.monotonic() - self._began}
        summary = Summary(
            total_pages=len(self._document.source.frames),
            model=self._model,
            usage=self._usage,
            timings={stage: round(value, 3) for stage, value in seconds.items()},
            warnings=(*self._warnings, *warnings),
        )
        return Reading(pages, summary)

    async def _read_range(self, chosen: list[int]) -> None:
        queue, attempts = deque([chosen]), 0
        while queue:
            pages = queue.popleft()
            halves = [pages[: len(pages) // 2], pages[len(pages) // 2 :]]
            try:
                fields = await self._document.fields(pages, divisible=True)
            except TooLarge:
                queue += halves
                continue
            part = await self._run(self._options | fields)
            if len(pages) > 1 and any(each["code"] == "figures_dropped" for each in part.get("warnings", ())):
                queue += halves
                continue
            if "page_info" in part:
                self._on_part(part)
                self.add(part)
            if part.get("code") == "engine_unavailable" and (attempts := attempts + 1) < _ATTEMPTS:
                # That worker is being replaced, or had a bad moment.
                queue += filter(None, [self.missing(pages)])
            elif "error" in part and (part.get("pages") != len(pages) or part["code"] == "engine_unavailable"):
                raise JobFailed.from_result(part)
            elif "error" in part:
                # Only an error for the document if none of its other pages can be read either.
                self._unreadable = JobFailed.from_result(part)
            elif "next_page" in part and not part["pages"]:
                if len(pages) == 1:
                    raise JobFailed("limit_exceeded", f"page {pages[0]} was not read within JOB_DEADLINE_S. Raise it.")
                queue += halves
            elif "next_page" in part:
                queue.append(pages[pages.index(part["next_page"]) :])


def _concerns_the_user(warning: JobWarning) -> bool:
    # A worker of the first release does not know this field, and its pages are rebuilt without it.
    about_our_own_field = warning.code == "unknown_field" and warning.message.startswith('"include_page_data"')
    return warning.code not in _JOB_LIMIT_WARNINGS and not about_our_own_field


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
