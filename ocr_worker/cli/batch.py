"""`ocr-worker parse` and `ocr-worker extract`: reading many documents, and keeping account of each."""

import asyncio
import errno
import functools
import time
from collections import Counter
from dataclasses import replace

from tqdm import tqdm

from ocr_worker.cli.inputs import Input
from ocr_worker.cli.messages import with_flags
from ocr_worker.cli.names import shown, stored_address
from ocr_worker.cli.plan import Plan
from ocr_worker.cli.report import Outcome
from ocr_worker.cli.result_files import files_of, stored_reading
from ocr_worker.cli.run import Run
from ocr_worker.cli.store import Entry
from ocr_worker.cli.walk import Work
from ocr_worker.client import JobFailed
from ocr_worker.client.documents import OpenDocument
from ocr_worker.client.session import Session
from ocr_worker.export.result import result_json
from ocr_worker.export.wire import Json
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import choose_pages, format_ranges
from ocr_worker.model.reading import Reading, Summary
from ocr_worker.tasks.fields import DocumentFields, ParseFields

# After one of these, every other document would fail the same way, and only slowly.
_STOPS_THE_RUN = frozenset({"endpoint_refused", "endpoint_unreachable"})
_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class DiskFull(Exception):
    """Whatever is read from now on would be paid for and lost."""


class Batch:
    """The visitor of a walk that reads what it meets."""

    def __init__(self, session: Session, run: Run, *, keeps_pages: bool) -> None:
        """With `keeps_pages`, each outcome has its whole result."""
        self._session, self._run, self._keeps_pages = session, run, keeps_pages
        self._outcomes = {each.address: Outcome(run.placed(each)) for each in run.found.inputs if not each.only}
        for folder, error in run.found.unreadable:
            self._outcomes[folder.address] = Outcome(folder, "failed", error=error)
        self.bar = tqdm(total=0, unit="page", disable=None, dynamic_ncols=True, smoothing=0.1)
        self._opened = self._pages_found = self._engine_failures = 0
        self._began = time.strftime("%Y-%m-%dT%H:%M:%S%z")
        self.stopped = False

    def outcomes(self) -> list[Outcome]:
        """In the order of the command line, with each container's documents in its place."""
        order = {each.address: index for index, each in enumerate(self._run.found.inputs)}

        def place(outcome: Outcome) -> tuple[int, str]:
            return order.get(outcome.document.container or outcome.document.address, 0), outcome.document.name

        return sorted(self._outcomes.values(), key=place)

    def totals(self, *, finished: bool) -> Json:
        """Of this run. Its seconds are from the first job to the last result, with any wait for a worker."""
        outcomes, price = list(self._outcomes.values()), self._run.dollars_per_hour
        seconds = max(0, self._session.last_result_at - self._session.first_job_at)
        pages = sum(each.pages_read for each in outcomes)
        return {
            "task": self._run.task,
            "engine": self._run.engine,
            "began": self._began,
            "finished": finished and not self.stopped,
            "documents": dict(Counter(each.state for each in outcomes)),
            "pages": pages,
            "seconds": round(seconds, 3),
            "pages_per_second": float(f"{pages / seconds:.4g}") if seconds else None,
            "tokens": sum(each.attempts.tokens for each in outcomes),
            "dollars": None if price is None else round(seconds / 3600 * price, 6),
        }

    async def work_for(self, document: Input, digest: str) -> Work | None:
        outcome = self._outcome(document)
        entry, plan = await asyncio.to_thread(self._run.plan, outcome.document, digest)
        outcome.keeps_corrections = plan.keeps_corrections
        if not await asyncio.to_thread(self._run.is_done, entry, plan):
            return functools.partial(self._read, outcome, entry, plan)
        outcome.from_earlier_run = True
        self._expect(0)
        self._finish(outcome, plan.stored)
        return None

    def failed(self, document: Input, error: JobFailed | OSError) -> None:
        outcome = self._outcome(document)
        outcome.state = "failed"
        if isinstance(error, JobFailed):
            outcome.error = with_flags(str(error))
            self._engine_failures += error.code == "engine_unavailable"
            self.stopped |= error.code in _STOPS_THE_RUN or self._engine_failures >= self._session.jobs
            return
        outcome.error = f"cannot use {shown(error.filename2 or error.filename or 'the disk')}: {error.strerror}."
        if error.errno in _DISK_IS_FULL:
            raise DiskFull(outcome.error)

    def unpacked(self, container: Input) -> None:
        self._outcomes.pop(container.address, None)

    def _outcome(self, document: Input) -> Outcome:
        if document.address not in self._outcomes:
            self._outcomes[document.address] = Outcome(self._run.placed(document))
        return self._outcomes[document.address]

    async def _read(self, outcome: Outcome, entry: Entry | None, plan: Plan, document: OpenDocument) -> None:
        outcome.state, outcome.attempts = "interrupted", document.attempts
        read = self._parse if self._run.task == "parse" else self._extract
        self._finish(outcome, await read(outcome, entry, plan, document))
        if outcome.pages_read:
            self._engine_failures = 0

    def _finish(self, outcome: Outcome, result: Json) -> None:
        outcome.state = "failed" if outcome.error else "complete" if result["complete"] else "incomplete"
        kept = ("complete", "warnings", "pages", "usage", "data", "evidence")
        outcome.result = result if self._keeps_pages else {key: result[key] for key in kept if key in result}

    async def _parse(self, outcome: Outcome, entry: Entry | None, plan: Plan, document: OpenDocument) -> Json:
        def on_part(part: Json) -> None:
            outcome.pages_read += part["pages"]
            self.bar.update(part["pages"])
            if entry:
                entry.add_part(plan.recipe, part)

        total = len(document.source.frames)
        wanted = await asyncio.to_thread(self._run.pages_to_read, entry, plan, total)
        earlier = await asyncio.to_thread(entry.parts, plan.recipe) if entry and wanted else []
        options = {name: value for name, value in plan.recipe.options.items() if name != "model"}
        options |= {name: value for name, value in self._run.options.items() if name == "password"}
        reading, failure = await self._session.read_pages(document, options, wanted, earlier, self._expect, on_part)
        if entry and plan.stored:
            stored = await asyncio.to_thread(stored_reading, plan.stored, entry.path.parent)
            pages, worse = plan.join(stored.pages, reading.pages)
            replaces_all = len(wanted) == len(pages) and not worse
            reading = Reading(tuple(pages), reading.summary if replaces_all else _added(stored.summary, reading))
            outcome.error, outcome.from_earlier_run = _why_left_out(worse), not wanted
        elif failure:
            raise failure
        else:
            plan.join((), reading.pages)
        past_end = choose_pages(DocumentFields.read(options).pages, 1, total)[1]
        reading = replace(reading, summary=replace(reading.summary, warnings=(*reading.summary.warnings, *past_end)))
        output = ParseFields.read(plan.options).output()
        reading = await self._session.with_outputs(document, reading, output)
        if not entry:
            return result_json(reading, output)
        has_confidence = output.confidence or any(page.confidence is not None for page in reading.pages)
        result, files = await asyncio.to_thread(
            files_of, entry.name, reading, replace(output, confidence=has_confidence)
        )
        await asyncio.to_thread(entry.save, _about(outcome, plan), result, files)
        return result

    async def _extract(self, outcome: Outcome, entry: Entry | None, plan: Plan, document: OpenDocument) -> Json:
        count = len(choose_pages(DocumentFields.read(self._run.options).pages, 1, len(document.source.frames))[0])
        self._expect(count)
        result = await self._session.extract_opened(document, self._run.options)
        outcome.pages_read = count
        self.bar.update(count)
        if not entry:
            return result
        # The data of two jobs cannot be joined, so a whole result is not given up lightly.
        has_less = "pages" in self._run.options or not result["complete"]
        reason = "the new result has less of the document" if has_less and plan.stored.get("complete") else ""
        about = _about(outcome, plan.for_whole_result())
        await asyncio.to_thread(entry.save, about, result := result | {"pages": count}, {}, keep_copy_because=reason)
        return result

    def _expect(self, pages: int) -> None:
        """The documents that are not open yet are taken to be like those that are."""
        self._opened, self._pages_found = self._opened + 1, self._pages_found + pages
        self.bar.total = round(self._pages_found / self._opened * max(self._opened, len(self._outcomes)))
        self.bar.update(0)


def _about(outcome: Outcome, plan: Plan) -> Json:
    container = outcome.document.container
    return ({"container": stored_address(container)} if container else {}) | plan.record()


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
