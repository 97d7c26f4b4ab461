"""One document as many jobs, joined into the result that one job would give."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator, Sequence

from ocr_worker.budget import together
from ocr_worker.client.parcels import Parcel, TooLarge
from ocr_worker.client.types import JobFailed
from ocr_worker.output.results import assemble, is_whole, pages_of
from ocr_worker.output.wire import Json

_MOST_PAGES = 16
_ATTEMPTS = 3
# These describe one job's trouble with its size or time limit, which following next_page has overcome.
_OVERCOME = frozenset({"deadline", "pages_dropped", "upload_failed", "figures_dropped"})


class SplitParse:
    def __init__(
        self,
        parcel: Parcel,
        options: Json,
        run: Callable[[Json], Awaitable[Json]],
        slots: asyncio.Semaphore,
        on_part: Callable[[Json], None],
    ) -> None:
        """`slots` bounds the open jobs of the whole client. `on_part` gets each job's result as it arrives."""
        self._parcel, self._options, self._run, self._slots, self._on_part = parcel, options, run, slots, on_part
        self._pages: dict[int, Json] = {}
        self._warnings: list[Json] = []
        self._usage: Counter[str] = Counter()
        self._seconds: dict[str, float] = {}
        self._model, self._began = "", time.monotonic()
        self._unreadable: JobFailed | None = None

    def add(self, part: Json) -> None:
        """Take in a job's result, from this run or an earlier one. A whole page is never replaced."""
        for page in pages_of(part):
            if page["page"] not in self._pages or not is_whole(self._pages[page["page"]]):
                self._pages[page["page"]] = page
        for warning in part["warnings"]:
            if "page" not in warning and warning["code"] not in _OVERCOME and warning not in self._warnings:
                self._warnings.append(warning)
        self._model = part["model"]
        self._usage.update(part["usage"])
        self._seconds |= {stage: self._seconds.get(stage, 0) + value for stage, value in part["timings"].items()}

    def missing(self, wanted: Sequence[int]) -> list[int]:
        return [page for page in wanted if page not in self._pages or not is_whole(self._pages[page])]

    async def read(self, pages: Sequence[int], width: int) -> None:
        """`width` is how many jobs may be open at once."""
        ranges = _ranges(pages, width)

        async def take_turns() -> None:
            for chosen in ranges:
                async with self._slots:
                    await self._read_range(chosen)

        await together(take_turns() for _ in range(min(width, len(pages))))

    def result(self, wanted: Sequence[int], warnings: Sequence[Json]) -> Json:
        pages = [self._pages[page] for page in wanted]
        if self._unreadable and all(page["status"] == "failed" for page in pages):
            raise self._unreadable
        seconds = self._seconds | {"total": time.monotonic() - self._began}
        summary = {
            "total_pages": len(self._parcel.source.frames),
            "complete": all(map(is_whole, pages)),
            "warnings": [*self._warnings, *warnings],
            "model": self._model,
            "usage": dict(self._usage),
            "timings": {stage: round(value, 3) for stage, value in seconds.items()},
        }
        return assemble(
            pages, summary, raw=bool(self._options.get("include_raw")), figures=bool(self._options.get("figures"))
        )

    async def _read_range(self, chosen: list[int]) -> None:
        queue, attempts = deque([chosen]), 0
        while queue:
            pages = queue.popleft()
            halves = [pages[: len(pages) // 2], pages[len(pages) // 2 :]]
            try:
                fields = await self._parcel.fields(pages, divisible=True)
            except TooLarge:
                queue += halves
                continue
            part = await self._run(self._options | fields | {"include_raw": False})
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


def _ranges(pages: Sequence[int], width: int) -> Iterator[list[int]]:
    """Ranges shrink towards the end, so that no worker is left alone with a long one."""
    start = 0
    while start < len(pages):
        # The open jobs hold about a third of what is left, because one worker may take half of them at once.
        left = len(pages) - start
        size = 1 if left <= width < len(pages) // 4 else max(2, min(_MOST_PAGES, left // (3 * width - 2)))
        # A subset spans from its first page to its last, so a range stops at a wide gap.
        chosen = [page for page in pages[start : start + size] if page - pages[start] < 2 * _MOST_PAGES]
        start += len(chosen)
        yield chosen
