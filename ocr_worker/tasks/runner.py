"""One job from its input to exactly one outcome, with its folder removed and its one line logged."""

import asyncio
import contextlib
import logging
import traceback
from collections.abc import AsyncIterator
from pathlib import Path

from ocr_worker.errors import EngineDown, LimitExceeded, WorkerError, bug
from ocr_worker.export.wire import Json, made_valid
from ocr_worker.runtime.job import Job, Progress
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.sources.bucket import Bucket
from ocr_worker.tasks.chat import chat, stream_chat
from ocr_worker.tasks.delivery import ChunkQueue, Delivery
from ocr_worker.tasks.extract.task import extract
from ocr_worker.tasks.fields import ExtractFields, LocateFields, ParseFields
from ocr_worker.tasks.locate import locate
from ocr_worker.tasks.parse import parse, stream_parse
from ocr_worker.tasks.routing import Request, route
from ocr_worker.tasks.services import Services
from ocr_worker.tasks.status import status

log = logging.getLogger(__name__)


async def run_job(
    services: Services, delivery: Delivery, payload: Json, progress: Progress | None, chunks: ChunkQueue | None = None
) -> Json | None:
    """The result, which is an error object if the job failed. Given `chunks`, a job that streams has none."""
    job = Job(
        str(payload.get("id", "local")), Path(), progress, services.bucket, deadline_s=services.settings.job_deadline_s
    )
    # Only a platform's own code can put a Path here. A caller's JSON cannot.
    uploads = payload.get("uploads")
    if isinstance(uploads, dict):
        job.uploads = {name: path for name, path in uploads.items() if isinstance(path, Path)}
    try:
        with scratch_folder("ocr-job-") as job.folder:
            result = await _run(services, delivery, job, payload, chunks)
    except WorkerError as error:
        result = made_valid(error.as_result())[0] | ({"usage": job.usage()} if job.tokens else {})
    except Exception as error:
        result = unexpected(error, f"job {job.id}").as_result()
    except asyncio.CancelledError:
        _ended(services, job, "cancelled")
        raise
    _ended(
        services, job, (result or {}).get("code") or ("incomplete" if (result or {}).get("complete") is False else "ok")
    )
    return result


def unexpected(error: Exception, where: str) -> WorkerError:
    """Logs a bug of ours. The exception's own text may quote a document, so the log gets only where it arose."""
    log.error("%s in %s:\n%s", type(error).__name__, where, "".join(traceback.format_tb(error.__traceback__)))
    return bug(str(error.strerror) if isinstance(error, OSError) else type(error).__name__)


async def _run(
    services: Services, delivery: Delivery, job: Job, payload: Json, chunks: ChunkQueue | None
) -> Json | None:
    request = route(
        payload.get("input"), locates=services.profile.locates_by_default, use_sdk=services.settings.use_glmocr_sdk
    )
    job.task = request.task
    if request.task == "status":
        return await status(services)
    if services.failure:
        raise EngineDown(*services.failure.args)
    if payload.get("s3Config"):
        job.bucket = Bucket.from_job(payload["s3Config"])
    if chunks and request.streams:
        if request.task == "chat":
            async with _until_deadline(job):
                await stream_chat(services, job, request.fields, chunks)
        else:
            await stream_parse(services, job, ParseFields.read(request.fields), delivery, chunks)
        return None
    if request.task == "parse":
        return await parse(services, job, ParseFields.read(request.fields), delivery)
    return await delivery.other_result(job, await _other_task(services, job, request))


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


def _ended(services: Services, job: Job, outcome: str) -> None:
    services.on_job_end(job, outcome)
    seconds = " ".join(f"{stage}={value:.2f}s" for stage, value in job.timings().items())
    tokens = f"{job.tokens['prompt_tokens']}+{job.tokens['completion_tokens']}"
    log.info("job=%s task=%s pages=%d tokens=%s %s outcome=%s", job.id, job.task, job.pages, tokens, seconds, outcome)
