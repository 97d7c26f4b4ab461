"""One job from its input to exactly one outcome, with its folder removed and its one line logged."""

import asyncio
import contextlib
import logging
import shutil
import tempfile
import traceback
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from ocr_worker.bucket import Bucket
from ocr_worker.errors import EngineDown, LimitExceeded, WorkerError
from ocr_worker.job import Job, Progress
from ocr_worker.jobs.chat import chat, stream_chat
from ocr_worker.jobs.collector import Collector
from ocr_worker.jobs.delivery import Delivery
from ocr_worker.jobs.extract import extract
from ocr_worker.jobs.fields import ExtractFields, LocateFields, ParseFields
from ocr_worker.jobs.locate import locate
from ocr_worker.jobs.parse import parse, stream_parse
from ocr_worker.jobs.routing import Request, route
from ocr_worker.jobs.status import status
from ocr_worker.output.wire import Json, valid
from ocr_worker.services import Services

log = logging.getLogger(__name__)


async def run_job(
    services: Services, payload: Json, progress: Progress | None, collector: Collector | None = None
) -> Json | None:
    """The result, which is an error object if the job failed. With a collector, a job that streams has none."""
    job = Job(
        str(payload.get("id", "local")), Path(), progress, services.bucket, deadline_s=services.settings.job_deadline_s
    )
    try:
        with _scratch_folder() as job.folder:
            result = await _run(services, job, payload, collector)
    except WorkerError as error:
        result = valid(error.as_result())[0]
    except Exception as error:
        # The exception's own text may quote a document, so the log gets only where it arose.
        log.error("%s in job %s:\n%s", type(error).__name__, job.id, "".join(traceback.format_tb(error.__traceback__)))
        reason = error.strerror if isinstance(error, OSError) else type(error).__name__
        result = WorkerError(f"the worker failed with {reason}. Its log says where; please report it.").as_result()
    except asyncio.CancelledError:
        _log(job, "cancelled")
        raise
    _log(job, (result or {}).get("code") or ("incomplete" if (result or {}).get("complete") is False else "ok"))
    return result


async def _run(services: Services, job: Job, payload: Json, collector: Collector | None) -> Json | None:
    request = route(
        payload.get("input"), locates=services.model.profile.locates, use_sdk=services.settings.use_glmocr_sdk
    )
    job.task = request.task
    if request.task == "status":
        return await status(services)
    if services.failure:
        raise EngineDown(*services.failure.args)
    if payload.get("s3Config"):
        job.bucket = Bucket.from_job(payload["s3Config"])
    if collector and request.streams:
        if request.task == "chat":
            async with _until_deadline(job):
                await stream_chat(services, job, request.fields, collector)
        else:
            await stream_parse(services, job, ParseFields.read(request.fields), collector)
        return None
    if request.task == "parse":
        return await parse(services, job, ParseFields.read(request.fields))
    return await Delivery(services, job).other_result(await _other_task(services, job, request))


async def _other_task(services: Services, job: Job, request: Request) -> Json:
    if request.task == "extract":
        return await extract(services, job, ExtractFields.read(request.fields))
    async with _until_deadline(job):
        if request.task == "chat":
            return await chat(services, job, request.fields)
        if request.task == "locate":
            return await locate(services, job, LocateFields.read(request.fields))
        return await services.client.models()


@contextlib.asynccontextmanager
async def _until_deadline(job: Job) -> AsyncIterator[None]:
    """For a task that has no finished pages to return."""
    try:
        async with asyncio.timeout(job.time_left()):
            yield
    except TimeoutError:
        raise LimitExceeded(f"the job took over JOB_DEADLINE_S, {job.deadline_s:g} s. Ask for less.") from None


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="ocr-job-"))
    try:
        yield folder
    finally:
        # Renamed first, or a decoder that is still running could add a file as the folder is emptied.
        with contextlib.suppress(OSError):
            shutil.rmtree(folder.rename(f"{folder}-ended"), ignore_errors=True)


def _log(job: Job, outcome: str) -> None:
    seconds = " ".join(f"{stage}={value:.2f}s" for stage, value in job.timings().items())
    tokens = f"{job.tokens['prompt_tokens']}+{job.tokens['completion_tokens']}"
    log.info("job=%s task=%s pages=%d tokens=%s %s outcome=%s", job.id, job.task, job.pages, tokens, seconds, outcome)
