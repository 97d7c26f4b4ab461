"""`ocr-worker parse` and `ocr-worker extract`, from their flags to their exit code."""

import argparse
import asyncio
import contextlib
import logging
import os
import signal
import time

from ocr_worker.cli.batch import Batch, DiskFull
from ocr_worker.cli.estimate import Estimate
from ocr_worker.cli.flags import JOB_FLAGS
from ocr_worker.cli.folder import Folder, check_can_write, check_table_path
from ocr_worker.cli.inputs import Found, find_inputs
from ocr_worker.cli.messages import Notices, list_passed_over, say
from ocr_worker.cli.names import is_url, shown
from ocr_worker.cli.recipes import Recipe
from ocr_worker.cli.report import Report
from ocr_worker.cli.run import Run
from ocr_worker.cli.spreadsheets import extracts_csv
from ocr_worker.cli.summary import list_trouble, print_result, sum_up
from ocr_worker.cli.walk import Walk, office_for
from ocr_worker.cli.workbooks import extracts_workbook
from ocr_worker.client import JobFailed
from ocr_worker.client.session import Session
from ocr_worker.errors import InvalidInput, redact_url
from ocr_worker.export.wire import Json
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.runtime.files import read_json, write_atomically
from ocr_worker.settings import DEFAULT_MODEL
from ocr_worker.tasks.extract.schemas import read_schema
from ocr_worker.tasks.fields import ParseFields

_REPORT_EVERY_S = 10


def read_documents(flags: argparse.Namespace) -> int:
    options = _options(flags)
    for flag, path in (("--csv", flags.csv), ("--xlsx", flags.xlsx)):
        if path:
            check_table_path(path, flag)
    if flags.output:
        check_can_write(flags.output, "-o")
    found = find_inputs(flags.inputs, flags.output, flags.exclude)
    _check_inputs(flags, found)
    if not flags.verbose:
        logging.getLogger("ocr_worker.tasks").setLevel(logging.WARNING)
    folder = flags.output and Folder(flags.output, say)
    try:
        if flags.dry_run:
            return asyncio.run(_estimate(flags, options, found, folder))
        with folder.in_use() if folder else contextlib.nullcontext():
            return asyncio.run(_read(flags, options, found, folder))
    except JobFailed as error:
        raise InvalidInput(str(error)) from None
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def _options(flags: argparse.Namespace) -> Json:
    options = {name: value for name in JOB_FLAGS[flags.task] if (value := getattr(flags, name)) is not None}
    if flags.chunk_chars is not None:
        options["chunks"] = {"max_chars": flags.chunk_chars}
    for flag in ("tables", "pdf"):
        if options.get(flag) and not flags.output:
            raise InvalidInput(f"--{flag} writes files. Name a folder for them with -o.")
    if flags.jobs < 1:
        raise InvalidInput("--jobs must be at least 1.")
    ParseFields.read(options)
    if flags.task == "parse":
        return options | {"figures": bool(flags.output) and options.get("figures", True)}
    read_schema(schema := read_json(flags.schema))
    return options | {"schema": schema}


def _prints_its_result(flags: argparse.Namespace) -> bool:
    return not (flags.output or flags.csv or flags.xlsx or flags.dry_run)


def _check_inputs(flags: argparse.Namespace, found: Found) -> None:
    if not found.inputs:
        list_passed_over(found.passed_over, has_report=False)
        raise InvalidInput(found.unreadable[0][1] if found.unreadable else "there is no document there.")
    if _prints_its_result(flags):
        if len(found.inputs) > 1:
            raise InvalidInput(f"there are {len(found.inputs)} documents. Name a folder for their results with -o.")
        if found.inputs[0].kind in ("zip", "email") and not found.inputs[0].only:
            raise InvalidInput(
                f"{shown(found.inputs[0].name)} holds documents. Name a folder for their results with -o."
            )


async def _set_up(
    flags: argparse.Namespace, options: Json, found: Found, folder: Folder | None, session: Session
) -> Run:
    model = session.local_model()
    # What the CPU try-out read must not pass for GLM-OCR's work in a later run.
    stored = options if model in (None, DEFAULT_MODEL) else options | {"model": model}
    recipe = Recipe(stored, await session.reading_settings() if folder else None)
    roots = [each if is_url(each) else os.path.abspath(each) for each in flags.inputs]  # noqa: ASYNC240
    engine = model or (redact_url(flags.endpoint) if "://" in flags.endpoint else flags.endpoint).rstrip("/")
    report = Report(folder, flags.task, roots) if folder else None
    return Run(flags.task, options, recipe, found, folder, report, engine, flags.again, flags.dollars_per_hour)


async def _estimate(flags: argparse.Namespace, options: Json, found: Found, folder: Folder | None) -> int:
    # The session is not entered, so it knows no endpoint and needs no key.
    session = Session(flags.endpoint, None, flags.jobs)
    try:
        estimate = Estimate(await _set_up(flags, options, found, folder, session))
        with office_for(session) as office:
            await Walk(session, office, found, flags.password, estimate).run()
    finally:
        await session.__aexit__()
    list_passed_over(found.passed_over, has_report=False)
    print(*estimate.lines(flags.pages_per_second), sep="\n")
    return 0


async def _read(flags: argparse.Namespace, options: Json, found: Found, folder: Folder | None) -> int:
    this_task = asyncio.current_task()
    assert this_task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this_task.cancel)
    why_stopped, finished = "the endpoint or the engine kept failing", False
    async with Session(flags.endpoint, None, flags.jobs, Notices()) as session:
        run = await _set_up(flags, options, found, folder, session)
        batch = Batch(session, run, keeps_pages=_prints_its_result(flags))
        reporting = asyncio.create_task(_keep_reporting(run, batch))
        try:
            with batch.bar, office_for(session) as office:
                walk = Walk(session, office, found, flags.password, batch)
                walk.opens_attachments = not _prints_its_result(flags) or bool(found.inputs[0].only)
                await walk.run()
            finished = True
        except DiskFull:
            why_stopped = "the disk is full. Make room, and run the same command to go on"
            say(f"Stopped, because {why_stopped}.")
        finally:
            await cancel(reporting)
            is_reported = _write_report(run, batch, finished=finished)
    outcomes = batch.outcomes()
    list_passed_over(found.passed_over, has_report=is_reported)
    has_tables = _write_tables(flags, batch)
    for outcome in outcomes if _prints_its_result(flags) else ():
        if outcome.result:
            print_result(outcome.result)
    list_trouble(outcomes, why_stopped)
    if not _prints_its_result(flags):
        sum_up(outcomes, batch.totals(finished=finished), flags.output)
    is_whole = has_tables and is_reported == bool(folder) and all(each.state == "complete" for each in outcomes)
    return 0 if is_whole else 1


async def _keep_reporting(run: Run, batch: Batch) -> None:
    """So that little is lost if the process is killed. A long report is written less often."""
    while run.report:
        began = time.monotonic()
        with contextlib.suppress(OSError):
            run.report.write(batch.outcomes(), run.found.passed_over, batch.totals(finished=False))
        await asyncio.sleep(max(_REPORT_EVERY_S, 100 * (time.monotonic() - began)))


def _write_report(run: Run, batch: Batch, *, finished: bool) -> bool:
    try:
        if run.report:
            run.report.write(batch.outcomes(), run.found.passed_over, batch.totals(finished=finished))
    except OSError as error:
        say(f"failed: cannot write report.json: {error.strerror}.")
        return False
    return bool(run.report)


def _write_tables(flags: argparse.Namespace, batch: Batch) -> bool:
    rows = [
        (shown(each.document.name), each.result, each.error or ("" if each.result else "not tried"))
        for each in (batch.outcomes() if flags.csv or flags.xlsx else ())
    ]
    for path, write in ((flags.csv, extracts_csv), (flags.xlsx, extracts_workbook)):
        try:
            if path:
                write_atomically(path, write(rows))
        except OSError as error:
            say(f"failed: cannot write {shown(path)}: {error.strerror}.")
            return False
    return True
