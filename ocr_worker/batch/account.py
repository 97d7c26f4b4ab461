"""What a run did with each document, and the report that it makes of that and of the earlier runs."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ocr_worker.batch.shards import Shard
from ocr_worker.dispatch.documents import Attempts
from ocr_worker.inputs.listing import Input, PassedOver
from ocr_worker.inputs.names import as_link, printable, stored_address
from ocr_worker.model.verdicts import Verdict
from ocr_worker.output.schema import Result, present
from ocr_worker.output.stored import FORMAT_VERSION
from ocr_worker.store.report import read_report, write_report, write_share
from ocr_worker.store.rows import Brief, PassedOverRow, Rate, ReportContent, Row, RunTotals, State
from ocr_worker.store.store import Store

# A rate from fewer pages does not replace one from more.
_ENOUGH_PAGES = 200


@dataclass
class Outcome:
    """What one run did with one document."""

    document: Input
    state: State = "not_tried"
    # Of the result that it ended with. That result itself is kept only if there is no store.
    brief: Brief | None = None
    result: Result | None = None
    # The document's row from an earlier run.
    earlier: Row | None = None
    error: str = ""
    attempts: Attempts = field(default_factory=Attempts)
    # Those that its result counts, which includes the jobs of a run that was killed before it reported them.
    tokens: int = 0
    pages_read: int = 0
    # Nothing had to be read.
    from_earlier_run: bool = False
    keeps_corrections: bool = False
    digest: str = ""
    # Set once the outermost file that it lies in has been gone through: that file's stamp, with the run's options.
    stamp: str = ""
    # The command was at fault and not the document, which stays in the report as it was.
    keeps_its_row: bool = False

    @property
    def verdict(self) -> Verdict:
        """If this run failed, an earlier result for the same content still stands."""
        stands = self.earlier and self.digest in ("", self.earlier.sha256)
        brief = self.brief or (self.earlier if stands else None)
        return (brief and brief.verdict) or "failed"


class Account:
    def __init__(self, store: Store, task: str, arguments: Sequence[str], shard: Shard | None) -> None:
        """`arguments` are the files and folders that this run covers."""
        self._store, self._task, self._shard = store, task, shard
        self._roots = {stored_address(each).rstrip("/") for each in arguments}
        self.content = self.earlier = read_report(store)
        self.rows = {row.file: row for row in self.earlier.documents if row.task == task}
        self.rows_by_source = {row.source: row for row in self.rows.values()}
        # By the stamp of the outermost file that they lie in, or are.
        self.by_stamp: dict[str, list[Row | PassedOverRow]] = defaultdict(list)
        for row in self.rows.values():
            self.by_stamp[row.stamp].append(row)
        for each in self.earlier.passed_over:
            self.by_stamp[each.stamp].append(each)

    def rate(self, engine: str) -> Rate | None:
        return self.earlier.rates.get(f"{self._task} on {engine}")

    def write(
        self, outcomes: Sequence[Outcome], passed_over: Iterable[PassedOver], run: RunTotals, *, is_last: bool
    ) -> None:
        """Sets `content` first, so that the caller has it even if the disk is full."""
        # A run that got to its end has seen every file that is still there. A shard lists only its own.
        failed = {stored_address(each.document.address): each.error for each in outcomes if each.state == "failed"}
        rows = {
            row.key: _in_a_failed_container(row, failed[row.container])
            if row.container in failed and row.task == self._task
            else row
            for row in self.earlier.documents
            if row.container in failed or not self._shard
            if row.pages or not (run.finished and row.task == self._task and self._covers(row.source))
        }
        for outcome in outcomes:
            stays = outcome.earlier and (outcome.state == "not_tried" or outcome.keeps_its_row)
            row = outcome.earlier if outcome.earlier and stays else self._row(outcome)
            rows[row.key] = row
        skipped = [each for each in self.earlier.passed_over if not self._shard and not self._covers(each.source)]
        skipped += [
            PassedOverRow(source=stored_address(each.address), reason=each.reason, **present(stamp=each.stamp or None))
            for each in passed_over
        ]
        if self._shard:
            run = run.with_values(shard=f"{self._shard.number}/{self._shard.of}", written=time.time())
        self.content = ReportContent(
            format_version=FORMAT_VERSION,
            run=run,
            rates=self._rates(run),
            documents=list(rows.values()),
            passed_over=skipped,
            **present(shards=None if self._shard else self.earlier.shards or None),
        )
        if self._shard:
            write_share(self._store, f"{self._task}-{self._shard.name}", self.content, is_last=is_last)
        else:
            write_report(self._store, self.content)

    def _covers(self, source: str) -> bool:
        steps = source.split("/")
        return any("/".join(steps[:count]) in self._roots for count in range(1, len(steps) + 1))

    def _row(self, outcome: Outcome) -> Row:
        document, attempts, earlier = outcome.document, outcome.attempts, outcome.earlier
        source = stored_address(document.address)
        if not earlier or (earlier.source != source and earlier.sha256 != outcome.digest):
            earlier = _NO_ROW
        brief = outcome.brief or earlier
        return Row(
            name=printable(document.name),
            file=as_link(document.name),
            source=source,
            task=self._task,
            state=outcome.state,
            verdict=outcome.verdict,
            pages=brief.pages,
            unchecked_pages=brief.unchecked_pages,
            warnings=brief.warnings,
            tokens=max(earlier.tokens + attempts.tokens, outcome.tokens),
            seconds=round(earlier.seconds + attempts.seconds, 3),
            error=outcome.error or None,
            lost_attempts=[*earlier.lost_attempts, *attempts.lost],
            **present(
                files=outcome.brief and outcome.brief.files,
                identities=brief.identities or None,
                sha256=outcome.digest or earlier.sha256 or None,
                container=document.container and stored_address(document.container),
                stamp=outcome.stamp or None,
            ),
        )

    def _rates(self, run: RunTotals) -> dict[str, Rate]:
        earlier = self.rate(run.engine)
        if run.pages < min(earlier.pages if earlier else 1, _ENOUGH_PAGES) or not run.pages_per_second:
            return self.earlier.rates
        rate = Rate(pages_per_second=run.pages_per_second, pages=run.pages)
        return self.earlier.rates | {f"{self._task} on {run.engine}": rate}


_NO_ROW = Row(name="", file="", source="", task="", state="not_tried", error=None)


def _in_a_failed_container(row: Row, error: str) -> Row:
    """Nobody knows whether that container still holds it."""
    return row.with_values(state="failed", verdict="failed", error=error, sha256="", stamp="", files=None)
