"""Posting results and chunks to RunPod. The SDK gives up at the first 429, logs it, and goes on as if it had sent."""

import json
import logging
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohttp

from ocr_worker.retries import TryAgain, is_temporary, retry, retry_after

log = logging.getLogger(__name__)

# A stream's job waits for each chunk, and holds its place meanwhile. A result has been paid for in full.
_CHUNK_PATIENCE_S, _RESULT_PATIENCE_S = 30, 120
_HEADERS = {"charset": "utf-8", "Content-Type": "application/x-www-form-urlencoded"}


@dataclass
class JobPosts:
    job_id: str
    # Why a chunk could not be delivered, if one could not.
    lost_chunk: str | None = None


# Set in the task that runs a job. A progress report is posted from a thread of its own, and has none.
current_job: ContextVar[JobPosts | None] = ContextVar("current_job", default=None)


def undelivered_error(what: str, cause: str) -> str:
    return f"internal: RunPod did not take {what}: {cause}. Send the job again."


class Poster:
    """Takes the place of the SDK's function that makes each POST."""

    def __init__(self, stream_url: str) -> None:
        self._stream_url_start = stream_url.partition("$ID")[0]

    async def __call__(self, session: Any, url: str, body: str) -> None:
        if (job := current_job.get()) is None:
            await _post(session, url, body, patience_s=0)
        elif url.startswith(self._stream_url_start):
            if cause := await _post(session, url, body, _CHUNK_PATIENCE_S):
                job.lost_chunk = cause
                log.error("job=%s outcome=undelivered: RunPod did not take a chunk: %s", job.job_id, cause)
        elif cause := await _post(session, url, body, _RESULT_PATIENCE_S):
            log.error("job=%s outcome=undelivered: RunPod did not take the result: %s", job.job_id, cause)
            # A short post may pass where the result did not, and tells the caller why.
            failure = {"error": undelivered_error("the result", cause), "output": {"code": "internal"}}
            await _post(session, url, json.dumps(failure), patience_s=0)


async def _post(session: Any, url: str, body: str, patience_s: float) -> str | None:
    """None once it is taken, and else why it was not."""

    async def attempt() -> str | None:
        try:
            async with session.post(url, data=body, headers=_HEADERS, raise_for_status=False) as response:
                await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TryAgain(type(error).__name__) from None
        if is_temporary(response.status):
            raise TryAgain(f"HTTP {response.status}", wait_s=retry_after(response.headers))
        return None if response.status < 300 else f"HTTP {response.status}"

    try:
        return await retry(attempt, seconds=patience_s, first_pause_s=0.2)
    except TryAgain as failure:
        return str(failure)
