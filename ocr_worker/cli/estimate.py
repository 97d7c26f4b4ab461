"""`--dry-run`: what a run would read, and what that would cost. It writes nothing, and starts no engine."""

import asyncio
import functools
from collections import Counter

from ocr_worker.cli.inputs import Input
from ocr_worker.cli.messages import dollars, duration, with_flags
from ocr_worker.cli.names import shown
from ocr_worker.cli.plan import Plan
from ocr_worker.cli.run import Run
from ocr_worker.cli.store import Entry
from ocr_worker.cli.walk import Work
from ocr_worker.client import JobFailed
from ocr_worker.client.documents import OpenDocument
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.tasks.fields import DocumentFields
from ocr_worker.viewer.document import counted


class Estimate:
    """The visitor of a walk that only counts."""

    def __init__(self, run: Run) -> None:
        self._run, self.stopped = run, False
        self._documents, self._pages = Counter[str](), Counter[str]()
        self.unreadable = [f"{shown(folder.name)}: {error}" for folder, error in run.found.unreadable]

    async def work_for(self, document: Input, digest: str) -> Work | None:
        entry, plan = await asyncio.to_thread(lambda: self._run.plan(self._run.placed(document), digest))
        if not await asyncio.to_thread(self._run.is_done, entry, plan):
            return functools.partial(self._count, entry, plan)
        self._add(plan.stored.get("pages") or len(plan.stored.get("page_info", ())), 0)
        return None

    def failed(self, document: Input, error: JobFailed | OSError) -> None:
        self.unreadable.append(f"{shown(document.name)}: {with_flags(str(error))}")

    def unpacked(self, container: Input) -> None:
        """Only its documents count."""

    def lines(self, pages_per_second: float | None) -> list[str]:
        def amount(*kinds: str) -> str:
            documents, pages = (sum(counts[kind] for kind in kinds) for counts in (self._documents, self._pages))
            return f"{counted(documents, 'document')}, {counted(pages, 'page')}"

        return [
            *(f"cannot be read: {each}" for each in sorted(self.unreadable)),
            f"Found {amount('done', 'left')}; {len(self.unreadable):,} more cannot be read.",
            f"Already done: {amount('done')}.",
            f"To read: {amount('left')}.",
            *([self._forecast(pages_per_second)] if self._pages["left"] else []),
        ]

    def _forecast(self, given: float | None) -> str:
        measured = self._run.report and self._run.report.rate(self._run.engine)
        if given:
            rate, basis = given, "as given"
        elif measured:
            rate, basis = (
                measured["pages_per_second"],
                f"as measured on {counted(measured['pages'], 'page')} in this folder",
            )
        else:
            return (
                "No estimate: no run has measured this engine in the output folder. "
                "Read a few documents into it first, or give --pages-per-second."
            )
        seconds, price = self._pages["left"] / rate, self._run.dollars_per_hour
        cost = (
            "--dollars-per-hour gives the cost"
            if price is None
            else f"{dollars(seconds / 3600 * price)} at ${price:g} an hour"
        )
        return f"Estimate: {duration(seconds)} at {rate:.3g} pages a second, {basis}; {cost}."

    async def _count(self, entry: Entry | None, plan: Plan, document: OpenDocument) -> None:
        total = len(document.source.frames)
        left = wanted = set(choose_pages(DocumentFields.read(self._run.options).pages, 1, total)[0])
        if self._run.task == "parse":
            parts = await asyncio.to_thread(entry.parts, plan.recipe) if entry else []
            read = {info["page"] for part in parts for info in part["page_info"] if info["status"] in ("ok", "blank")}
            left = set(self._run.pages_to_read(entry, plan, total)) - read
        self._add(len(wanted - left), len(left))

    def _add(self, done: int, left: int) -> None:
        self._documents["left" if left else "done"] += 1
        self._pages.update(done=done, left=left)
