"""A run that reads: each document's outcome, the totals, and when to stop."""

import asyncio
import contextlib
import errno
import functools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ocr_worker.batch.account import Account, Outcome
from ocr_worker.batch.document_reading import DocumentReading
from ocr_worker.batch.done import done_before
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.progress import Progress
from ocr_worker.batch.run import Run
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import JobFailed, WorkerError
from ocr_worker.inputs.listing import Input, PassedOver
from ocr_worker.inputs.names import as_link, printable, stored_address
from ocr_worker.inputs.office.conversion import office_for
from ocr_worker.inputs.walk import Visitor, Walk, Work
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.output.schema import ExtractResult, Result, present
from ocr_worker.output.stored import Provenance
from ocr_worker.results.refresh import Refresh
from ocr_worker.results.sources import SourceOpener
from ocr_worker.results.table_sources import TableSource
from ocr_worker.results.tables import write_table, write_table_of_one_run
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.sources.s3 import StoreFailed, WriteRefused
from ocr_worker.store.document import StoredDocument
from ocr_worker.store.names import REPORT
from ocr_worker.store.report import write_report
from ocr_worker.store.rows import Brief, RunTotals
from ocr_worker.wire import Json

# After one of these, every other document would fail the same way, and only slowly.
_STOPS_THE_RUN = frozenset({"endpoint_refused", "endpoint_unreachable", "second_reader_unavailable"})
_REPORT_EVERY_S = 10
_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
# A disk that refuses so many documents in a row will refuse the others too.
_MOST_REFUSED = 3


class _CannotStore(Exception):
    """Whatever is read from now on would be paid for and lost."""


class Batch(Visitor):
    """The visitor of a walk that reads what it meets."""

    def __init__(self, session: Session, run: Run, *, is_one_document: bool = False) -> None:
        """With `is_one_document`, a PDF's attachments are not read as documents of their own."""
        self._session, self._run, self._is_one_document = session, run, is_one_document
        self.extracts = run.task == "extract"
        self._outcomes: dict[str, Outcome] = {}
        # By the outermost file that they lie in, until that has been gone through.
        self._members: dict[str, list[Outcome]] = {}
        self._progress = Progress(run.listener, lambda: len(self._outcomes))
        self._engine_failures = self._refused_in_a_row = 0
        self._began = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        self.stopped = self.is_reported = self._finished = False
        # Why the store takes no more, if so.
        self.cannot_store = ""
        # About the report, the tables and the viewer, if they could not be written.
        self.write_errors: list[str] = []

    async def read_all(self) -> None:
        """The report is written now and then, and at the end however that comes."""
        run, session = self._run, self._session
        session.check_key()
        in_use = (
            run.store.backend.in_use(run.share.name if run.share else "") if run.store else contextlib.nullcontext()
        )
        with in_use, contextlib.closing(run.s3), office_for(session.settings) as office:
            await run.set_up(session, asks_a_server=True)
            for each in (each for each in run.found.inputs if not each.only):
                self._outcome(each)
            self._outcomes |= {each.address: Outcome(each, "failed", error=why) for each, why in run.found.unreadable}
            walk = Walk(session, office, run.found, run.fields.password, self)
            walk.opens_attachments = not self._is_one_document or bool(run.found.inputs[0].only)
            reporting = asyncio.create_task(self._keep_reporting())
            try:
                await walk.run()
                self._finished = True
            except _CannotStore as error:
                self.cannot_store = str(error)
            finally:
                await cancel(reporting)
                with self._writing(REPORT):
                    self._report(is_last=True)
                    self.is_reported = bool(run.account)
            await self._write_overviews(SourceOpener(session, office, run.fields.password))

    async def _write_overviews(self, opener: SourceOpener) -> None:
        run = self._run
        refresh = None if self.cannot_store or not run.store else Refresh(run.store, opener, run.listener)
        # Other shards may be writing their documents.
        if refresh and run.account and self.is_reported and not run.share:
            with self._writing("the outputs"):
                await self._take_refreshed(run.account, refresh)
        for path in filter(None, (run.csv, run.xlsx)):
            with self._writing(printable(path)):
                if run.store:
                    await asyncio.to_thread(write_table, path, run.store)
                else:
                    files = [_extracted(each, run.options) for each in self.outcomes()]
                    await asyncio.to_thread(write_table_of_one_run, path, files, run.listener.notice)
        if refresh and not self.write_errors:
            with self._writing("the outputs"):
                await refresh.overviews()

    async def _take_refreshed(self, account: Account, refresh: Refresh) -> None:
        """A document that turns out to be a duplicate gets another verdict."""
        account.content = await refresh.documents(report=(before := account.content))
        if account.content is not before:
            rows = {row.file: row for row in account.content.documents if row.task == self._run.task}
            for each in (each for each in self._outcomes.values() if each.brief):
                each.brief = rows.get(as_link(each.document.name), each.brief)
            account.content = account.content.with_values(run=self.totals())
            await asyncio.to_thread(write_report, refresh.store, account.content)

    def _report(self, *, is_last: bool = False) -> None:
        if self._run.account:
            self._run.account.write(self.outcomes(), self._run.found.passed_over, self.totals(), is_last=is_last)

    async def _keep_reporting(self) -> None:
        """So that little is lost if the process is killed. A long report is written less often."""
        pause = _REPORT_EVERY_S / 10
        while True:
            await asyncio.sleep(pause)
            began = time.monotonic()
            with contextlib.suppress(OSError, WorkerError):
                self._report()
            pause = max(_REPORT_EVERY_S, 100 * (time.monotonic() - began))

    @contextlib.contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.write_errors.append(f"cannot write {name}: {error.strerror}.")
        except WorkerError as error:
            self.write_errors.append(f"cannot write {name}: {error}")

    def outcomes(self) -> list[Outcome]:
        """In the order of the command line, with each container's documents in its place."""
        order = {each.address: index for index, each in enumerate(self._run.found.inputs)}

        def place(outcome: Outcome) -> tuple[int, str]:
            return order.get(outcome.document.container or outcome.document.address, 0), outcome.document.name

        return sorted(self._outcomes.values(), key=place)

    def totals(self) -> RunTotals:
        outcomes, price = list(self._outcomes.values()), self._run.dollars_per_hour
        first = min((each.attempts.first_sent_at for each in outcomes), default=0)
        seconds = max([0, *(each.attempts.last_ended_at - first for each in outcomes)])
        pages = sum(each.pages_read for each in outcomes)
        return RunTotals(
            task=self._run.task,
            engine=self._run.engine,
            began=self._began,
            finished=self._finished and not self.stopped,
            documents=Counter[str](each.state for each in outcomes),
            verdicts=Counter[str](each.verdict for each in outcomes),
            pages=pages,
            seconds=round(seconds, 3),
            pages_per_second=float(f"{pages / seconds:.4g}") if seconds else None,
            tokens=sum(each.attempts.tokens for each in outcomes),
            dollars=None if price is None else round(seconds / 3600 * price, 6),
            **present(settings=self._run.recipe.settings, deployment=self._run.deployment),
        )

    async def is_done(self, outermost: Input) -> bool:
        done = None
        # Its reading will meet the same error, and report it.
        with contextlib.suppress(WorkerError, OSError):
            done = await done_before(self._run, outermost)
        if not done:
            return False
        self._outcomes.pop(outermost.address, None)
        self._run.found.passed_over += done.passed_over
        for outcome in done.outcomes:
            self._add(outcome)
            self._progress.expect(0)
        return True

    def has_a_result_for(self, address: str) -> bool:
        return bool(self._run.account and stored_address(address) in self._run.account.rows_by_source)

    def on_input_finished(self, outermost: Input, passed_over: list[PassedOver]) -> list[PassedOver]:
        members = self._members.pop(outermost.address, [])
        stamp = "" if self.stopped else self._run.stamp_of(outermost)
        for outcome in filter(None, (self._outcomes.get(outermost.address), *members)):
            outcome.stamp = stamp
        return [replace(each, stamp=stamp) for each in passed_over]

    async def work_for(self, document: Input, digest: str) -> Work | None:
        def planned() -> tuple[StoredDocument | None, Plan, bool]:
            stored, plan = self._run.plan(outcome.document, digest)
            return stored, plan, self._run.is_done(stored, plan)

        outcome = self._outcome(document)
        outcome.document, outcome.digest = replace(outcome.document, stamp=document.stamp), digest
        stored, plan, is_done = (
            await asyncio.to_thread(planned) if self._run.has_a_result(outcome.document) else planned()
        )
        outcome.keeps_corrections = plan.keeps_corrections
        if not is_done or not plan.stored:
            return functools.partial(self._read, outcome, stored, plan)
        outcome.from_earlier_run = True
        self._progress.expect(0)
        self._finish(outcome, plan.stored.result, stored)
        return None

    def failed(self, document: Input, error: JobFailed | WorkerError | OSError, digest: str = "") -> None:
        outcome, cause = self._outcome(document), error.__cause__ or error
        outcome.state, outcome.digest = "failed", outcome.digest or digest
        self.stopped |= isinstance(cause, StoreFailed)
        if isinstance(error, OSError):
            outcome.error = (
                f"cannot use {printable(error.filename2 or error.filename or 'the disk')}: {error.strerror}."
            )
            self._refused_in_a_row += bool(outcome.pages_read)
            if error.errno in _DISK_IS_FULL:
                raise _CannotStore("the disk is full. Make room")
            if self._refused_in_a_row >= _MOST_REFUSED:
                raise _CannotStore("the results cannot be written. Mend that")
            return
        failure = JobFailed.of(error) if isinstance(error, WorkerError) else error
        outcome.error = self._run.listener.reword(str(failure))
        self._engine_failures += failure.code == "engine_unavailable"
        self.stopped |= failure.code in _STOPS_THE_RUN or self._engine_failures >= self._session.jobs
        if isinstance(cause, WriteRefused):
            raise _CannotStore("the bucket refuses to store the results. Mend that")

    def unpacked(self, container: Input) -> None:
        self._outcomes.pop(container.address, None)

    def _outcome(self, document: Input) -> Outcome:
        if document.address not in self._outcomes:
            self._add(outcome := Outcome(self._run.placed(document)))
            if document.container:
                self._members.setdefault(document.container, []).append(outcome)
        return self._outcomes[document.address]

    def _add(self, outcome: Outcome) -> None:
        if self._run.account:
            outcome.earlier = self._run.account.rows.get(as_link(outcome.document.name))
        self._outcomes[outcome.document.address] = outcome

    async def _read(self, outcome: Outcome, stored: StoredDocument | None, plan: Plan, source: OpenDocument) -> None:
        outcome.state, outcome.attempts = "interrupted", source.attempts
        outcome.keeps_its_row = bool(plan.stored)
        choose_pages(self._run.fields.pages, 1, len(source.source.frames))
        outcome.keeps_its_row = False
        reading = DocumentReading(self._session, self._run, self._progress, outcome, stored, plan, source)
        self._finish(outcome, await (reading.parse() if self._run.task == "parse" else reading.extract()), stored)
        if outcome.pages_read:
            self._engine_failures = self._refused_in_a_row = 0

    def _finish(self, outcome: Outcome, result: Result, stored: StoredDocument | None) -> None:
        outcome.state = "failed" if outcome.error else "complete" if result.complete else "incomplete"
        outcome.brief, outcome.tokens = Brief.of(result, stored), result.usage.get("total_tokens", 0)
        outcome.result = None if stored else result


def _extracted(outcome: Outcome, options: Json) -> TableSource:
    document, result = outcome.document, outcome.result if isinstance(outcome.result, ExtractResult) else None
    how = Provenance(
        options=options, sha256=outcome.digest, source=stored_address(document.container or document.address)
    )
    return TableSource(printable(document.name), how, result, outcome.error or ("" if result else "not tried"))
