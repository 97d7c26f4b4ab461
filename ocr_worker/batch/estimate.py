"""A dry run: what a run would read, and what that would cost. It writes nothing, and starts no engine."""

import asyncio
import functools
from collections import Counter

from ocr_worker.batch.done import done_before
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.run import Run
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import JobFailed, WorkerError
from ocr_worker.inputs.listing import Input
from ocr_worker.inputs.names import printable
from ocr_worker.inputs.office.conversion import office_for
from ocr_worker.inputs.walk import Visitor, Walk, Work
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.store.document import StoredDocument
from ocr_worker.wire import Json


class Estimate(Visitor):
    """The visitor of a walk that only counts."""

    def __init__(self, run: Run) -> None:
        self._run, self.stopped, self.extracts = run, False, run.task == "extract"
        self._documents, self._pages = Counter(done=0, left=0), Counter(done=0, left=0)
        self.unreadable = [f"{printable(folder.name)}: {error}" for folder, error in run.found.unreadable]

    async def count_all(self, session: Session, pages_per_second: float | None) -> Json:
        """Without `pages_per_second`, the time comes from a rate that was measured in the output folder."""
        run = self._run
        await run.set_up(session, asks_a_server=False)
        with office_for(session.settings) as office:
            await Walk(session, office, run.found, run.fields.password, self).run()
        measured = run.account and run.account.rate(run.engine)
        rate = {"pages_per_second": pages_per_second} if pages_per_second else measured and measured.as_json()
        seconds = self._pages["left"] / rate["pages_per_second"] if rate else None
        return {
            "documents": dict(self._documents),
            "pages": dict(self._pages),
            "unreadable": sorted(self.unreadable),
            "rate": rate,
            "seconds": seconds,
            "dollars": seconds and run.dollars_per_hour and seconds / 3600 * run.dollars_per_hour,
        }

    async def is_done(self, outermost: Input) -> bool:
        done = await done_before(self._run, outermost)
        for outcome in done.outcomes if done else ():
            self._add(outcome.brief.pages if outcome.brief else 0, 0)
        self._run.found.passed_over += done.passed_over if done else []
        return bool(done)

    async def work_for(self, document: Input, digest: str) -> Work | None:
        stored, plan = await asyncio.to_thread(lambda: self._run.plan(self._run.placed(document), digest))
        if not plan.stored or not await asyncio.to_thread(self._run.is_done, stored, plan):
            return functools.partial(self._count, stored, plan)
        self._add(plan.stored.result.pages or len(plan.stored.result.page_info), 0)
        return None

    def failed(self, document: Input, error: JobFailed | WorkerError | OSError, digest: str = "") -> None:
        error = JobFailed.of(error) if isinstance(error, WorkerError) else error
        self.unreadable.append(f"{printable(document.name)}: {self._run.listener.reword(str(error))}")

    async def _count(self, stored: StoredDocument | None, plan: Plan, document: OpenDocument) -> None:
        total = len(document.source.frames)
        left = wanted = set(choose_pages(self._run.fields.pages, 1, total)[0])
        if self._run.task == "extract" and self._run.has_its_values(plan):
            left = set()
        elif self._run.task == "parse":
            parts = await asyncio.to_thread(self._run.parts, stored, plan.recipe) if stored else []
            read = {page.number for part in parts for page in part.pages if page.fully_read}
            left = set(self._run.pages_to_read(stored, plan, total)) - read
        self._add(len(wanted - left), len(left))

    def _add(self, done: int, left: int) -> None:
        self._documents["left" if left else "done"] += 1
        self._pages.update(done=done, left=left)
