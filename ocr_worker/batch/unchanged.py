"""Telling that a source is done without opening it: by its stamp in the report, or by its ETag in its result."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.batch.bucket_folder import BucketEntry, BucketFolder
from ocr_worker.batch.inputs import Input, PassedOver
from ocr_worker.batch.names import path_of, stored_address, unlinked
from ocr_worker.batch.older_formats import read_stored, result_name
from ocr_worker.batch.report import Outcome
from ocr_worker.batch.run import Run
from ocr_worker.sources.s3 import is_s3
from ocr_worker.wire import Json


class Done(NamedTuple):
    """All that one outermost file holds."""

    outcomes: list[Outcome]
    passed_over: list[PassedOver]


async def done_before(run: Run, item: Input) -> Done | None:
    if done := _as_reported(run, item):
        return done
    if not is_s3(item.address) or not item.stamp or not has_a_result(run, document := run.placed(item)):
        return None
    if outcome := await asyncio.to_thread(_by_its_etag, run, document):
        outcome.stamp = run.stamp_of(item)
    return Done([outcome], []) if outcome else None


def _as_reported(run: Run, item: Input) -> Done | None:
    """If the report has it as done, and its results are still there."""
    if run.again or not run.report or not (stamp := run.stamp_of(item)):
        return None
    rows, passed_over = (each.get(stamp, ()) for each in (run.report.rows_by_stamp, run.report.passed_over_by_stamp))
    outcomes = [outcome for row in rows if (outcome := _from_row(run, item, row))]
    if len(outcomes) < len(rows) or not (rows or passed_over):
        return None
    return Done(outcomes, [PassedOver(path_of(each["source"]), each["reason"], stamp) for each in passed_over])


def _from_row(run: Run, item: Input, row: Json) -> Outcome | None:
    name = unlinked(row["file"])
    if row["state"] != "complete" or "sha256" not in row or ".." in name.split("/") or name.startswith("/"):
        return None
    is_member = "container" in row
    document = Input(path_of(row["source"]), name, container=item.address) if is_member else replace(item, name=name)
    if not isinstance(run.folder, BucketFolder):
        outcome = _if_done(run, document, row["sha256"])
    elif run.folder.has(result_name(name, run.task)) and (run.task != "parse" or run.folder.has(f"{name}.md")):
        result = {"complete": True, "pages": row["pages"], "warnings": row["warnings"]}
        outcome = Outcome(document, "complete", result, from_earlier_run=True, digest=row["sha256"])
    else:
        return None
    if outcome:
        outcome.stamp = row["stamp"]
    return outcome


def _by_its_etag(run: Run, document: Input) -> Outcome | None:
    """For an object whose result was written after the last report, as happens when a run is killed. It may block."""
    if isinstance(run.folder, BucketFolder):
        stored = BucketEntry(run.folder, document.name, run.task, stored_address(document.address), None).stored()
    else:
        stored = read_stored(run.folder.path / result_name(document.name, run.task)) if run.folder else None
    return _if_done(run, document, stored["sha256"]) if stored and stored.get("etag") == document.stamp else None


def has_a_result(run: Run, document: Input) -> bool:
    name = result_name(document.name, run.task)
    return (
        run.folder.has(name)
        if isinstance(run.folder, BucketFolder)
        else bool(run.folder and (run.folder.path / name).exists())
    )


def _if_done(run: Run, document: Input, digest: str) -> Outcome | None:
    entry, plan = run.plan(document, digest)
    if not run.is_done(entry, plan):
        return None
    return Outcome(
        document,
        "complete",
        plan.stored,
        from_earlier_run=True,
        keeps_corrections=plan.keeps_corrections,
        digest=digest,
    )
