"""Reading many documents, and keeping account of each."""

import asyncio
import contextlib
import errno
import functools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from ocr_worker.batch.folder import STATE, Folder
from ocr_worker.batch.inputs import Input, PassedOver
from ocr_worker.batch.names import printable, stored_address
from ocr_worker.batch.office import office_for
from ocr_worker.batch.older_formats import result_name
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.report import Outcome
from ocr_worker.batch.run import Run
from ocr_worker.batch.saving import AnyEntry, about_of, reading_as_read, save_extraction, save_reading
from ocr_worker.batch.spreadsheet_files import remember_table
from ocr_worker.batch.unchanged import done_before, has_a_result
from ocr_worker.batch.walk import Visitor, Walk, Work
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.dispatch.splitting import SplitParse
from ocr_worker.errors import JobFailed, WorkerError
from ocr_worker.export.extract_workbook import extracts_workbook
from ocr_worker.export.spreadsheets import extracts_csv
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import choose_pages, format_ranges
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import DocumentFields, ParseFields
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.runtime.files import write_atomically
from ocr_worker.sources.s3 import StoreFailed, is_s3
from ocr_worker.wire import Json

# After one of these, every other document would fail the same way, and only slowly.
_STOPS_THE_RUN = frozenset({"endpoint_refused", "endpoint_unreachable", "second_reader_unavailable"})
_REPORT_EVERY_S = 10
# In pages.
_SHORT = 2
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
        self._opened = self._pages_found = self._pages_done = self._engine_failures = 0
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
            self._write_tables()

    def _write_tables(self) -> None:
        rows = [
            (printable(each.document.name), each.result, each.error or ("" if each.result else "not tried"))
            for each in self.outcomes()
        ]
        for path, content in ((self._run.csv, extracts_csv), (self._run.xlsx, extracts_workbook)):
            if path:
                self._write(printable(path), functools.partial(write_atomically, path, content(rows)))
                if isinstance(self._run.folder, Folder):
                    files = [
                        result_name(each.document.name, "extract") if each.result else None for each in self.outcomes()
                    ]
                    self._write(STATE, functools.partial(remember_table, self._run.folder, path, rows, files))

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

    def _write(self, name: str, write: Callable[[], None]) -> bool:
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
            self._expect(0)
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
        self._expect(0)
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
        read = self._parse if self._run.task == "parse" else self._extract
        self._finish(outcome, await read(outcome, entry, plan, document))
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

    async def _parse(self, outcome: Outcome, entry: AnyEntry | None, plan: Plan, document: OpenDocument) -> Json:
        total = len(document.source.frames)
        wanted = self._run.pages_to_read(entry, plan, total)
        options = {name: value for name, value in plan.recipe.options.items() if name != "model"}
        options |= {name: value for name, value in self._run.options.items() if name == "password"}
        split = self._session.split(document, options)
        await self._read_in_parts(outcome, entry, plan, split, wanted)
        reading, failure = split.reading(wanted)
        if entry and plan.stored:
            stored = await asyncio.to_thread(reading_as_read, entry)
            pages, worse = plan.join(stored.pages, reading.pages)
            replaces_all = len(wanted) == len(pages) and not worse
            reading = Reading(tuple(pages), reading.summary if replaces_all else _added(stored.summary, reading))
            outcome.error, outcome.from_earlier_run = _why_left_out(worse), not wanted
        elif failure:
            raise failure
        else:
            plan.join((), reading.pages)
        past_end = choose_pages(plan.ranges, 1, total)[1]
        if not entry:
            return await self._session.result_of(
                document, reading.with_warnings(*past_end), ParseFields.read(plan.options)
            )
        return await save_reading(
            self._session, entry, _about(outcome, plan, document), reading.with_warnings(*past_end), document
        )

    async def _read_in_parts(
        self, outcome: Outcome, entry: AnyEntry | None, plan: Plan, split: SplitParse, wanted: Sequence[int]
    ) -> None:
        """Each job's pages are kept as they arrive, so that an interrupted run goes on from them."""

        async def on_part(part: Reading) -> None:
            self._count(outcome, len(part.pages))
            # A short document's result follows at once.
            if entry and (len(wanted) > _SHORT or len(part.pages) < len(wanted) or plan.options.get("pdf")):
                options = ParseFields.read(split.options | {"include_raw": False})
                options = options.with_values(words=options.words or self._run.task == "extract")
                await asyncio.to_thread(entry.add_part, plan.recipe, options, part)

        for part in (
            await asyncio.to_thread(entry.parts, plan.recipe) if entry and wanted and entry.may_have_parts else ()
        ):
            split.add(part)
        self._expect(len(missing := split.missing(wanted)))
        split.on_part = on_part
        await split.read(missing, self._session.jobs)

    async def _extract(self, outcome: Outcome, entry: AnyEntry | None, plan: Plan, document: OpenDocument) -> Json:
        options = self._run.options
        if entry and self._run.has_its_values(plan):
            # Only its rules or its corrections have changed.
            self._expect(0)
            outcome.from_earlier_run, about = (
                True,
                _origin(outcome, document) | about_of(plan.stored, with_origin=False),
            )
            about["options"] = {name: value for name, value in about["options"].items() if name != "checks"}
            about["options"] |= {name: value for name, value in options.items() if name == "checks"}
            return await asyncio.to_thread(lambda: save_extraction(entry, about, entry.as_read()))
        wanted = choose_pages(DocumentFields.read(options).pages, 1, len(document.source.frames))[0]
        if options.get("split"):
            await self._read_in_parts(outcome, entry, plan, stack := self._session.stack_of(document, options), wanted)
            result = await self._session.cut_stack(document, options, stack)
        else:
            self._expect(len(wanted))
            result = await self._session.extract_opened(document, options)
            self._count(outcome, len(wanted))
        if not entry:
            return result
        # The data of two jobs cannot be joined, so a whole result is not given up lightly.
        has_less = "pages" in options or not result["complete"]
        reason = "the new result has less of the document" if has_less and plan.stored.get("complete") else ""
        about = _about(outcome, plan.for_whole_result(), document)
        return await asyncio.to_thread(
            save_extraction,
            entry,
            about,
            result | {"pages": len(wanted), "total_pages": len(document.source.frames)},
            reason,
        )

    def _expect(self, pages: int) -> None:
        self._opened, self._pages_found = self._opened + 1, self._pages_found + pages
        self._show_progress()

    def _count(self, outcome: Outcome, pages: int) -> None:
        outcome.pages_read, self._pages_done = outcome.pages_read + pages, self._pages_done + pages
        self._show_progress()

    def _show_progress(self) -> None:
        """The documents that are not open yet are taken to be like those that are."""
        total = round(self._pages_found / self._opened * max(self._opened, len(self._outcomes)))
        self._run.listener.progress(self._pages_done, total)


def _about(outcome: Outcome, plan: Plan, document: OpenDocument) -> Json:
    return _origin(outcome, document) | plan.record()


def _origin(outcome: Outcome, document: OpenDocument) -> Json:
    if container := outcome.document.container:
        return {"container": stored_address(container)}
    # A PDF with attachments must be opened again, unless the report shows that they are done too.
    has_etag = is_s3(outcome.document.address) and outcome.document.stamp and not document.attachments_are_read
    return {"etag": outcome.document.stamp} if has_etag else {}


def _added(stored: Summary, new: Reading) -> Summary:
    """The summary of a result that has stored pages and new ones."""
    own = [each for each in stored.warnings if each.code != "attachments_unread" and each not in new.summary.warnings]
    summary = replace(stored, warnings=(*new.summary.warnings, *own))
    if not new.pages:
        return summary
    usage, seconds = Counter(stored.usage), dict(stored.timings)
    usage.update(new.summary.usage)
    for stage, value in new.summary.timings.items():
        seconds[stage] = round(seconds.get(stage, 0) + value, 3)
    return replace(summary, model=stored.model or new.summary.model, usage=usage, timings=seconds)


def _why_left_out(worse: list[Page]) -> str:
    if not worse:
        return ""
    cause = next((f"{each.code}: {each.message}" for each in worse[0].all_warnings()), "")
    return f"page {format_ranges(page.number for page in worse)} came out worse, so its earlier text is kept. {cause}"
