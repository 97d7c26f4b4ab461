"""One job from its input to exactly one outcome, with its folder removed and its one line logged."""

import asyncio
import contextlib
import copy
import logging
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from ocr_worker.errors import EngineDown, InvalidInput, LimitExceeded, as_worker_error
from ocr_worker.model.results import Extraction, Reading
from ocr_worker.options import ExtractFields, JobFields, LocateFields, ParseFields
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.sources.bucket import Bucket
from ocr_worker.tasks.chat import chat, stream_chat
from ocr_worker.tasks.delivery import Delivery, JobRequest, Parsed, Result
from ocr_worker.tasks.extract.task import extract
from ocr_worker.tasks.locate import locate
from ocr_worker.tasks.parse import parse
from ocr_worker.tasks.routing import asks_to_stream, route
from ocr_worker.tasks.services import Services
from ocr_worker.tasks.status import status

log = logging.getLogger(__name__)


async def run_job(services: Services, order: JobRequest, delivery: Delivery) -> Any:
    """What the delivery makes of the result. Raises WorkerError, unless the job has pages to show."""
    deadline_s = services.settings.job_deadline_s
    job = Job(order.id, Path(), order.progress, services.bucket, order.uploads, order.warnings, deadline_s=deadline_s)
    try:
        with scratch_folder("ocr-job-") as job.folder:
            result = await _run(services, job, order, delivery)
            job.outcome = _outcome(result)
            return await delivery.finish(job, result)
    except Exception as error:
        # A copy, because all jobs share the error of a broken engine.
        failure = copy.copy(as_worker_error(error, f"job {job.id}"))
        failure.usage, job.outcome = job.usage() if job.tokens else None, failure.code
        raise failure from None
    except asyncio.CancelledError:
        job.outcome = "cancelled"
        raise
    finally:
        _log_the_end(services, job)


async def _run(services: Services, job: Job, order: JobRequest, delivery: Delivery) -> Result:
    typed: Any = order.input
    if isinstance(typed, JobFields):
        job.task, fields = "parse" if isinstance(typed, ParseFields) else "extract", dict[str, Any]()
    else:
        locates, use_sdk = services.profile.locates_by_default, services.settings.use_glmocr_sdk
        (job.task, fields), typed = route(order.input, locates=locates, use_sdk=use_sdk), None
    fields.pop("result_put_url", None)
    if job.task == "status":
        return await status(services)
    if services.failure:
        raise EngineDown(*services.failure.args)
    if order.s3_config:
        job.bucket = Bucket.from_job(order.s3_config)
    job.result_put_url = _result_put_url(order.input)
    if job.task == "parse":
        return await parse(services, job, typed or ParseFields.read(fields), delivery)
    if job.task == "extract":
        return await extract(services, job, typed or ExtractFields.read(fields))
    async with _until_deadline(job):
        if job.task == "locate":
            return await locate(services, job, LocateFields.read(fields))
        if job.task == "models":
            return await services.client.models()
        if not (delivery.streams and asks_to_stream(fields)):
            return await chat(services, job, fields)
        await stream_chat(services, job, fields, delivery)
        return {}


def _result_put_url(job_input: Any) -> str | None:
    url = job_input.get("result_put_url") if isinstance(job_input, dict) else None
    if url and not (isinstance(url, str) and url.lower().startswith(("http://", "https://"))):
        raise InvalidInput('"result_put_url" must be a signed http(s) URL that takes a PUT.')
    return url or None


def _outcome(result: Result) -> str:
    if not isinstance(read := result.reading if isinstance(result, Parsed) else result, Reading | Extraction):
        return "ok"
    return read.summary.error.code if read.summary.error else "ok" if read.complete else "incomplete"


@contextlib.asynccontextmanager
async def _until_deadline(job: Job) -> AsyncIterator[None]:
    """For a task that has no finished pages to return."""
    try:
        async with asyncio.timeout(job.time_left()):
            yield
    except TimeoutError:
        raise LimitExceeded(f"the job took over JOB_DEADLINE_S, {job.deadline_s:g} s. Ask for less.") from None


def _log_the_end(services: Services, job: Job) -> None:
    services.on_job_end(job)
    seconds = " ".join(f"{stage}={value:.2f}s" for stage, value in job.timings().items())
    tokens = f"{job.tokens['prompt_tokens']}+{job.tokens['completion_tokens']}"
    log.info(
        "job=%s task=%s pages=%d tokens=%s %s outcome=%s", job.id, job.task, job.pages, tokens, seconds, job.outcome
    )
