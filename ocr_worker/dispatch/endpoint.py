"""A deployed endpoint: RunPod's queue, or our HTTP servers behind one address."""

import asyncio
import contextlib
import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from ocr_worker.dispatch.documents import OpenDocument, Part
from ocr_worker.dispatch.exchange import Exchange, Lost, TimedOut, expected
from ocr_worker.dispatch.queue import Queue
from ocr_worker.errors import JobFailed, redact_url
from ocr_worker.export.rebuild import rebuild
from ocr_worker.retries import TryAgain, retry
from ocr_worker.settings import reading_settings
from ocr_worker.wire import Json, encode

_DELIVERIES = 3
_PATIENCE_S = 10
# A file's largest size in a request. Base64 adds a third: RunPod's queue takes 10 MB, and its load balancer 30.
_QUEUE_BYTES, _BALANCER_BYTES, _SERVER_BYTES = 7_200_000, 22_000_000, 200_000_000


class Endpoint:
    def __init__(
        self,
        address: str,
        api_key: str | None,
        s3_config: Json | None,
        notify: Callable[[str], None],
        *,
        is_one_of_many: bool = False,
    ) -> None:
        """`address` is a RunPod endpoint's id, the URL in front of its /run, or the URL in front of a server's /v1."""
        base = os.environ.get("RUNPOD_ENDPOINT_BASE_URL") or "https://api.runpod.ai/v2"
        self._url = address.rstrip("/") if "://" in address else f"{base.rstrip('/')}/{address}"
        runpod_key = api_key or os.environ.get("RUNPOD_API_KEY", "").strip()
        self.lacks_key = not runpod_key and self._url.startswith("https://api.runpod.ai/")
        # As a report names it.
        self.name = (redact_url(address) if "://" in address else address).rstrip("/")
        try:
            self._is_at_runpod = (urlsplit(self._url).hostname or "").endswith(".api.runpod.ai")
        except ValueError:
            raise JobFailed("endpoint_refused", "the endpoint's address is malformed.") from None
        self._run_url = f"{self._url.removesuffix('/v1')}/v1/run"
        own_key = "" if self._is_at_runpod else os.environ.get("API_KEY", "").split(",")[0].strip()
        self._server_key = api_key or own_key or runpod_key
        # None until an answer has shown which it is.
        self._is_server = False if "://" not in address or re.search(r"/v2/[^/]+$", self._url) else None
        self._extras = {"s3Config": s3_config} if s3_config else {}
        self._exchange = Exchange(notify, has_other_endpoints=is_one_of_many)
        self._queue = Queue(self._exchange, self._url, runpod_key)

    @property
    def most_bytes(self) -> int:
        """Of a file in one request."""
        return _QUEUE_BYTES if self._is_server is False else _BALANCER_BYTES if self._is_at_runpod else _SERVER_BYTES

    async def close(self) -> None:
        await self._exchange.close()

    async def reading_settings(self) -> Json | None:
        """None unless it is an HTTP server of ours that answers at once. On RunPod, asking would start a worker."""
        if self._is_server is False or self._is_at_runpod:
            return None
        with contextlib.suppress(TimeoutError, JobFailed, Lost):
            async with asyncio.timeout(_PATIENCE_S / 2):
                reply = await self._exchange.request(self._run_url, encode({"task": "status"}), self._server_key)
            if isinstance((status := reply.content or {}).get("settings"), dict):
                return reading_settings(status["settings"], status.get("model"))
        return None

    async def is_silent(self, seconds: float) -> bool:
        """Whether it is an HTTP server that gives no answer at all on /health. RunPod watches its own workers."""
        if self._is_server is False or self._is_at_runpod:
            return False
        return await self._exchange.is_silent(f"{self._url.removesuffix('/v1')}/health", seconds)

    async def run(self, job_input: Any, document: OpenDocument | None) -> Json:
        """The job's result, or its error object. A job that the platform loses is sent again."""
        body, lost = encode({"input": job_input, **self._extras}), document.attempts.lost if document else []

        def say_why(error: TryAgain) -> None:
            lost.append(f"lost: {error}")
            self._exchange.notify(f"Sending a job again, which the platform lost: {error}")

        try:
            result = await retry(lambda: self._deliver(body), tries=_DELIVERIES, on_retry=say_why)
        except TimedOut as error:
            lost.append(f"timed out: {error}")
            raise JobFailed("job_lost", f"the job ran out of time on the platform: {error}") from None
        except Lost as error:
            lost.append(f"lost: {error}")
            raise JobFailed("job_lost", f"the platform lost the job {_DELIVERIES} times: {error}") from None
        if not _is_our_result(job_input, result):
            raise JobFailed("endpoint_refused", "the endpoint answers, but it does not run this worker. Check it.")
        return result

    async def read(self, job_input: Json, document: OpenDocument) -> Part:
        return as_part(await self.run(job_input, document))

    async def stream(self, job_input: Json) -> list[Json]:
        """All the chunks of a streamed job. An earlier job must have shown what kind of endpoint this is."""
        body = encode({"input": job_input | {"stream": True}})
        try:
            if not self._is_server:
                return await self._queue.stream(body)
            reply = await self._exchange.request(self._run_url, body, self._server_key, runs_job=True)
            events = (line.removeprefix("data:") for line in reply.text.split("\n") if line.startswith("data:"))
            return list(map(json.loads, events)) or [expected(reply)]
        except (Lost, TimedOut, ValueError) as error:
            raise JobFailed("job_lost", f"the stream broke off: {error}") from None

    async def _deliver(self, body: bytes) -> Json:
        if self._is_server is not False:
            reminder = asyncio.get_running_loop().call_later(_PATIENCE_S, self._say_if_unanswered)
            try:
                reply = await self._exchange.request(self._run_url, body, self._server_key, runs_job=True)
            finally:
                reminder.cancel()
            if reply.is_our_error and reply.status not in (401, 404):
                self._is_server = True
                return await self._exchange.whole_result(reply.content or {})
            if self._is_server or reply.is_our_error or reply.status not in (401, 403, 404, 405):
                if reply.status == 404:
                    raise JobFailed("endpoint_refused", "the server has no such route. Give its address with no path.")
                result = expected(reply, "RUNPOD_API_KEY" if self._is_at_runpod else "API_KEY")
                self._is_server = True
                return await self._exchange.whole_result(result)
        result = await self._queue.deliver(body)
        self._is_server = False
        return result

    def _say_if_unanswered(self) -> None:
        if self._is_server is None:
            self._exchange.notify("Waiting for the server's first result. After a cold start, that takes minutes.")


def as_part(result: Json) -> Part:
    return Part(
        rebuild(result) if "page_info" in result else None, JobFailed.from_result(result) if "error" in result else None
    )


def _is_our_result(job_input: Any, result: Json) -> bool:
    """For the jobs whose results the client takes apart."""
    if "error" in result:
        return isinstance(result["error"], str) and isinstance(result.get("code"), str)
    if not isinstance(job_input, dict) or job_input.get("stream"):
        return True
    if job_input.get("task") == "status":
        return isinstance(result.get("engine"), dict)
    if "schema" in job_input and job_input.get("include_page_data") and "data" in result:
        raise JobFailed("endpoint_refused", 'the endpoint runs a release that has no "split". Upgrade it.')
    if "schema" in job_input and not job_input.get("include_page_data"):
        return {"data", "complete", "warnings"} <= result.keys()
    return not job_input.get("include_page_data") or {"pages", "page_info", "layout_json"} <= result.keys()
