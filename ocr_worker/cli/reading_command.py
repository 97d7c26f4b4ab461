"""`ocr-worker parse` and `ocr-worker extract`, from their flags to their exit code."""

import argparse
import asyncio
import contextlib
import logging
import os
import re
import signal
from pathlib import Path
from typing import Any

from ocr_worker.batch.batch import Batch
from ocr_worker.batch.estimate import Estimate
from ocr_worker.batch.run import Run
from ocr_worker.cli.flags import JOB_FLAGS
from ocr_worker.cli.messages import Notices, Printer, list_passed_over, say
from ocr_worker.cli.summary import estimate_lines, list_trouble, print_result, sum_up
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput, JobFailed
from ocr_worker.inputs.names import printable
from ocr_worker.options import SCHEMA_NAMES
from ocr_worker.runtime.files import read_json
from ocr_worker.runtime.terminal import print_output
from ocr_worker.wire import Json

_JOBS = 32


def read_documents(flags: argparse.Namespace) -> int:
    if not flags.verbose:
        logging.getLogger("ocr_worker.tasks").setLevel(logging.WARNING)
    if not flags.inputs and not flags.from_list:
        raise InvalidInput("name a file, a folder or a URL, or give --from-list.")
    own = {
        name: getattr(flags, name)
        for name in ("exclude", "again", "dollars_per_hour", "csv", "xlsx", "shard", "from_list")
    }
    run = Run(flags.task, flags.inputs, flags.output, _options(flags), **own, listener=(printer := Printer("page")))
    prints_its_result = not (flags.output or flags.csv or flags.xlsx or flags.dry_run)
    if not (inputs := run.found.inputs):
        list_passed_over(run.found.passed_over, has_report=False)
    elif prints_its_result and len(inputs) > 1:
        raise InvalidInput(f"there are {len(inputs)} documents. Name a folder for their results with -o.")
    elif prints_its_result and inputs[0].kind in ("zip", "email") and not inputs[0].only:
        raise InvalidInput(f"{printable(inputs[0].name)} holds documents. Name a folder for their results with -o.")
    run.found.require_inputs()
    try:
        return asyncio.run(_read(flags, run, printer, prints_its_result=prints_its_result))
    except JobFailed as error:
        raise InvalidInput(str(error)) from None
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def _options(flags: argparse.Namespace) -> Json:
    options = {name: value for name in JOB_FLAGS[flags.task] if (value := getattr(flags, name)) is not None}
    if flags.chunk_chars is not None:
        options["chunks"] = {"max_chars": flags.chunk_chars}
    for flag in ("tables", "pdf", "formats"):
        if options.get(flag) and not flags.output:
            raise InvalidInput(f"--{flag} writes files. Name a folder for them with -o.")
    return options | (_split(flags) | {"schema": _schema(flags.schema)} if flags.task == "extract" else {})


def _schema(given: str) -> Any:
    if given.lower() in SCHEMA_NAMES and not os.path.isfile(given):
        return given.lower()
    if not os.path.exists(given):
        raise InvalidInput(f"cannot read {printable(given)}. --schema takes a file, or {', '.join(SCHEMA_NAMES)}.")
    return read_json(Path(given))


def _split(flags: argparse.Namespace) -> Json:
    ways = [
        {name: value} for name, value in (("on", flags.split_on), ("barcode", flags.split_barcode)) if value is not None
    ]
    if flags.split is not None:
        name = flags.split.strip().lower()
        if name not in ("page", "blank", "barcode") and not name[:1].isdigit():
            raise InvalidInput('--split takes page, blank, barcode, or the pages of each document, as "1-2,3,4-".')
        ways.append({"pages": re.split("[,;]", name.strip(",;"))} if name[0].isdigit() else {name: True})
    if len(ways) > 1:
        raise InvalidInput("give only one of --split, --split-on and --split-barcode.")
    if flags.two_sided is not None and ways != [{"blank": True}]:
        raise InvalidInput("--two-sided is for --split blank.")
    return {"split": ways[0] | ({} if flags.two_sided is None else {"two_sided": flags.two_sided})} if ways else {}


async def _read(flags: argparse.Namespace, run: Run, printer: Printer, *, prints_its_result: bool) -> int:
    loop, (this_task,) = asyncio.get_running_loop(), asyncio.all_tasks()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(this_task.cancel))
    jobs = _JOBS * len(flags.endpoint or [None]) if flags.jobs is None else flags.jobs
    async with contextlib.aclosing(Session(flags.endpoint, None, jobs, Notices())) as session:
        if flags.dry_run:
            estimate = await Estimate(run).count_all(session, flags.pages_per_second)
            list_passed_over(run.found.passed_over, has_report=False)
            print_output("\n".join(estimate_lines(estimate, flags.dollars_per_hour)))
            return 0
        with contextlib.closing(printer):
            await (batch := Batch(session, run, is_one_document=prints_its_result)).read_all()
    why_stopped, outcomes = (
        "the endpoint, the engine or the bucket kept failing"
        if run.uses_s3
        else "the endpoint or the engine kept failing",
        batch.outcomes(),
    )
    if batch.cannot_store:
        why_stopped = f"{batch.cannot_store}, and run the same command to go on"
        say(f"Stopped, because {why_stopped}.")
    for error in batch.write_errors:
        say(f"failed: {error}")
    list_passed_over(run.found.passed_over, has_report=batch.is_reported)
    for outcome in outcomes:
        if prints_its_result and outcome.result:
            print_result(outcome.result)
    list_trouble(outcomes, why_stopped)
    if not prints_its_result:
        sum_up(outcomes, batch.totals(), run.store)
    elif flags.strict and outcomes and outcomes[0].verdict != "verified":
        say(f"The verdict is {outcomes[0].verdict}.")
    falls_short = (each.state != "complete" or (flags.strict and each.verdict != "verified") for each in outcomes)
    return int(bool(batch.write_errors) or any(falls_short))
