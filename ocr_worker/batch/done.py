"""Telling that a source is done without opening it: by its stamp in the report, or by its ETag in its result."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.batch.account import Outcome
from ocr_worker.batch.run import Run
from ocr_worker.inputs.listing import Input, PassedOver
from ocr_worker.inputs.names import path_of
from ocr_worker.sources.s3 import is_s3
from ocr_worker.store.rows import Brief, Row


class Done(NamedTuple):
    """All that one outermost file holds."""

    outcomes: list[Outcome]
    passed_over: list[PassedOver]


async def done_before(run: Run, item: Input) -> Done | None:
    if run.again or not run.account or not (stamp := run.stamp_of(item)):
        return None
    done = Done([], [])
    for each in (listed := run.account.by_stamp.get(stamp, ())):
        if not isinstance(each, Row):
            done.passed_over.append(PassedOver(path_of(each.source), each.reason, stamp))
        elif outcome := await _from_row(run, item, each):
            done.outcomes.append(replace(outcome, stamp=stamp))
        else:
            return None
    # An object's result may have been written after the last report, as happens when a run is killed.
    if not listed and is_s3(item.address) and run.has_a_result(document := run.placed(item)):
        outcome = await asyncio.to_thread(_if_done, run, document, None)
        return Done([replace(outcome, stamp=stamp)], []) if outcome else None
    return done if listed else None


async def _from_row(run: Run, item: Input, row: Row) -> Outcome | None:
    if not run.store or row.state != "complete" or not row.sha256 or not (name := row.name_in_store):
        return None
    document = Input(path_of(row.source), name, container=item.address) if row.container else replace(item, name=name)
    if not row.files or not row.is_current(run.store):
        return await asyncio.to_thread(_if_done, run, document, row.sha256)
    return _done(document, row, row.sha256, keeps_corrections=row.files.keeps_corrections)


def _if_done(run: Run, document: Input, digest: str | None) -> Outcome | None:
    """Without a `digest`, the result must have the object's ETag."""
    stored, plan = run.plan(document, digest)
    if not stored or not plan.stored or not (digest or plan.stored.provenance.etag == document.stamp):
        return None
    if not run.is_done(stored, plan):
        return None
    outcome = _done(
        document, Brief.of(plan.stored.result, stored), stored.digest, keeps_corrections=plan.keeps_corrections
    )
    return replace(outcome, tokens=plan.stored.result.usage.get("total_tokens", 0))


def _done(document: Input, brief: Brief, digest: str, *, keeps_corrections: bool) -> Outcome:
    return Outcome(
        document, "complete", brief, from_earlier_run=True, keeps_corrections=keeps_corrections, digest=digest
    )
