"""The account of a run that reads: each document's outcome, the totals, and when to stop."""

import asyncio
import contextlib
import errno
import functools
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ocr_worker.batch.document_reading import DocumentReading
from ocr_worker.batch.inputs import Input, PassedOver
from ocr_worker.batch.names import printable, stored_address
from ocr_worker.batch.office.conversion import office_for
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.progress import Progress
from ocr_worker.batch.report import Outcome
from ocr_worker.batch.run import Run
from ocr_worker.batch.saving import AnyEntry
from ocr_worker.batch.tables import write_table, write_table_of_one_run
from ocr_worker.batch.unchanged import done_before, has_a_result
from ocr_worker.batch.walk import Visitor, Walk, Work
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import JobFailed, WorkerError
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.sources.s3 import StoreFailed
from ocr_worker.wire import Json

# After one of these, every other document would fail the same way, and only slowly.
_STOPS_THE_RUN = frozenset({"endpoint_refused", "endpoint_unreachable", "second_reader_unavailable"})
_REPORT_EVERY_S = 10
_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class DiskFull(Exception):
    """Whatever is read from now on would be paid for and lost."""


class Batch(Visitor):
    """The visitor of a walk that reads what it meets."""

    def __init__(self, session: Session, run: Run, *, keeps_pages: bool) -> None:
        """With `keeps_pages`, each outcome has its whole result."""
        self._session, self._run, self._keeps_pages = session, run, keeps_pages
        self._outcomes: dict[str, Outcome] = {}
        # By the outermost file that they lie in, until that has been gone through.
        self._members: dict[str, list[Outcome]] = {}
        self._progress = Progress(run.listener, lambda: len(self._outcomes))
        self._engine_failures = 0
        self._began = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        self.stopped = self.disk_is_full = self.is_reported = self._finished = False
        # The report and the tables that could not be written.
        self.write_errors: list[str] = []

    async def read_all(self) -> None:
        """The report is written now and then, and at the end however that comes."""
        run, session = self._run, self._session
        session.check_key()
        in_use = run.folder.in_use(run.share.name if run.share else "") if run.folder else contextlib.nullcontext()
        with in_use, office_for(session.settings) as office:
            await run.set_up(session, asks_a_server=True)
            self._outcomes = {each.address: Outcome(run.placed(each)) for each in run.found.inputs if not each.only}
            self._outcomes |= {each.address: Outcome(each, "failed", error=why) for each, why in run.found.unreadable}
            walk = Walk(session, office, run.found, run.options.get("password"), self)
            walk.opens_attachments = not self._keeps_pages or bool(run.found.inputs[0].only)
            reporting = asyncio.create_task(self._keep_reporting())
            try:
                await walk.run()
                self._finished = True
            except DiskFull:
                self.disk_is_full = True
            finally:
                await cancel(reporting)
                self.is_reported = bool(run.report) and self._write(
                    "report.json", functools.partial(self._report, is_last=True)
                )
        if run.csv or run.xlsx:
            await asyncio.to_thread(self._write_tables)

    def _write_tables(self) -> None:
        run, say = self._run, self._run.listener.notice
        rows = [
            (printable(each.document.name), each.result, each.error or ("" if each.result else "not tried"))
            for each in self.outcomes()
        ]
        for path in filter(None, (run.csv, run.xlsx)):
            if run.folder:
                self._write(printable(path), functools.partial(write_table, path, run.folder, say))
            else:
                self._write(printable(path), functools.partial(write_table_of_one_run, path, rows, say))

    def _report(self, *, is_last: bool = False) -> None:
        if self._run.report:
            self._run.report.write(self.outcomes(), self._run.found.passed_over, self.totals(), is_last=is_last)

    async def _keep_reporting(self) -> None:
        """So that little is lost if the process is killed. A long report is written less often."""
        while True:
            began = time.monotonic()
            with contextlib.suppress(OSError, WorkerError):
                self._report()
            await asyncio.sleep(max(_REPORT_EVERY_S, 100 * (time.monotonic() - began)))

    def _write(self, name: str, write: Callable[[], object]) -> bool:
        try:
            write()
        except OSError as error:
            self.write_errors.append(f"cannot write {name}: {error.strerror}.")
            return False
        except WorkerError as error:
            self.write_errors.append(f"cannot write {name}: {error}")
            return False
        return True

    def outcomes(self) -> list[Outcome]:
        """In the order of the command line, with each container's documents in its place."""
        order = {each.address: index for index, each in enumerate(self._run.found.inputs)}

        def place(outcome: Outcome) -> tuple[int, str]:
            return order.get(outcome.document.container or outcome.document.address, 0), outcome.document.name

        return sorted(self._outcomes.values(), key=place)

    def totals(self) -> Json:
        """Of this run. Its seconds are from the first job to the last result, with any wait for a worker."""
        outcomes, price = list(self._outcomes.values()), self._run.dollars_per_hour
        first = min((each.attempts.first_sent_at for each in outcomes), default=0)
        seconds = max([0, *(each.attempts.last_ended_at - first for each in outcomes)])
        pages = sum(each.pages_read for each in outcomes)
        return {
            "task": self._run.task,
            "engine": self._run.engine,
            "began": self._began,
            "finished": self._finished and not self.stopped,
            "documents": dict(Counter(each.state for each in outcomes)),
            "pages": pages,
            "seconds": round(seconds, 3),
            "pages_per_second": float(f"{pages / seconds:.4g}") if seconds else None,
            "tokens": sum(each.attempts.tokens for each in outcomes),
            "dollars": None if price is None else round(seconds / 3600 * price, 6),
        }

    async def is_done(self, outermost: Input) -> bool:
        done = None
        # Its reading will meet the same error, and report it.
        with contextlib.suppress(WorkerError, OSError):
            done = None if self._keeps_pages else await done_before(self._run, outermost)
        if not done:
            return False
        self._outcomes.pop(outermost.address, None)
        self._run.found.passed_over += done.passed_over
        for outcome in done.outcomes:
            self._outcomes[outcome.document.address] = outcome
            self._progress.expect(0)
            self._finish(outcome, outcome.result or {})
        return True

    def has_a_result_for(self, address: str) -> bool:
        return bool(self._run.report and stored_address(address) in self._run.report.files_by_source)

    def gone_through(self, outermost: Input, passed_over: list[PassedOver]) -> list[PassedOver]:
        members = self._members.pop(outermost.address, [])
        stamp = "" if self.stopped else self._run.stamp_of(outermost)
        for outcome in filter(None, (self._outcomes.get(outermost.address), *members)):
            outcome.stamp = stamp
        return [replace(each, stamp=stamp) for each in passed_over]

    async def work_for(self, document: Input, digest: str) -> Work | None:
        def planned() -> tuple[AnyEntry | None, Plan, bool]:
            entry, plan = self._run.plan(outcome.document, digest)
            return entry, plan, self._run.is_done(entry, plan)

        outcome = self._outcome(document)
        entry, plan, is_done = (
            await asyncio.to_thread(planned) if has_a_result(self._run, outcome.document) else planned()
        )
        outcome.keeps_corrections, outcome.digest = plan.keeps_corrections, digest
        if not is_done:
            return functools.partial(self._read, outcome, entry, plan)
        outcome.from_earlier_run = True
        self._progress.expect(0)
        self._finish(outcome, plan.stored)
        return None

    def failed(self, document: Input, error: JobFailed | WorkerError | OSError) -> None:
        outcome = self._outcome(document)
        outcome.state = "failed"
        self.stopped |= isinstance(error.__cause__ or error, StoreFailed)
        if isinstance(error, WorkerError):
            error = JobFailed.of(error)
        if isinstance(error, JobFailed):
            outcome.error = self._run.listener.reword(str(error))
            self._engine_failures += error.code == "engine_unavailable"
            self.stopped |= error.code in _STOPS_THE_RUN or self._engine_failures >= self._session.jobs
            return
        outcome.error = f"cannot use {printable(error.filename2 or error.filename or 'the disk')}: {error.strerror}."
        if error.errno in _DISK_IS_FULL:
            raise DiskFull(outcome.error)

    def unpacked(self, container: Input) -> None:
        self._outcomes.pop(container.address, None)

    def _outcome(self, document: Input) -> Outcome:
        if document.address not in self._outcomes:
            self._outcomes[document.address] = outcome = Outcome(self._run.placed(document))
            if document.container:
                self._members.setdefault(document.container, []).append(outcome)
        return self._outcomes[document.address]

    async def _read(self, outcome: Outcome, entry: AnyEntry | None, plan: Plan, document: OpenDocument) -> None:
        outcome.state, outcome.attempts = "interrupted", document.attempts
        outcome.keeps_its_row = bool(plan.stored)
        choose_pages(self._run.fields.pages, 1, len(document.source.frames))
        outcome.keeps_its_row = False
        reading = DocumentReading(self._session, self._run, self._progress, outcome, entry, plan, document)
        self._finish(outcome, await (reading.parse() if self._run.task == "parse" else reading.extract()))
        if outcome.pages_read:
            self._engine_failures = 0

    def _finish(self, outcome: Outcome, result: Json) -> None:
        outcome.state = "failed" if outcome.error else "complete" if result["complete"] else "incomplete"
        kept = (
            "complete",
            "warnings",
            "pages",
            "usage",
            "data",
            "evidence",
            "checks",
            "documents",
            "separators",
            "next_page",
        )
        outcome.result = result if self._keeps_pages else {key: result[key] for key in kept if key in result}
