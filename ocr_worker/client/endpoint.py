"""One job on a RunPod endpoint, from /run to its result."""

import asyncio
import contextlib
import io
import itertools
import json
import os
import random
import re
from typing import Any

import aiohttp

from ocr_worker.client.types import JobFailed
from ocr_worker.errors import redact_url
from ocr_worker.export.wire import Json, encode

_DELIVERIES = 3
_TRIES = 9
_FINAL_STATES = ("COMPLETED", "FAILED", "CANCELLED", "TIMED_OUT")
_FINAL_CODE = re.compile(r"([a-z_]+): ")


class _Lost(Exception):
    """The platform has no result for the job, through no fault of the job's."""


class Endpoint:
    def __init__(self, endpoint: str, api_key: str | None, s3_config: Json | None) -> None:
        """`endpoint` is an id, or the URL in front of /run."""
        key = api_key or os.environ.get("RUNPOD_API_KEY", "").strip()
        base = os.environ.get("RUNPOD_ENDPOINT_BASE_URL") or "https://api.runpod.ai/v2"
        self._url = endpoint.rstrip("/") if "://" in endpoint else f"{base.rstrip('/')}/{endpoint}"
        if not key and self._url.startswith("https://api.runpod.ai/"):
            raise JobFailed("endpoint_refused", "there is no API key. Set RUNPOD_API_KEY.")
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        self._extras = {"s3Config": s3_config} if s3_config else {}
        # Proxies from the environment, and no total limit: a slow line needs minutes for 10 MB.
        timeout = aiohttp.ClientTimeout(sock_connect=20, sock_read=120)
        self._session = aiohttp.ClientSession(
            timeout=timeout, trust_env=any("proxy" in name.lower() for name in os.environ)
        )

    async def close(self) -> None:
        await self._session.close()

    async def run(self, job_input: Any) -> Json:
        """The job's result, or its error object. A job that the platform loses is sent again."""
        body = encode({"input": job_input, **self._extras})
        for delivery in itertools.count(1):
            try:
                return await self._deliver(body)
            except _Lost as error:
                if delivery == _DELIVERIES:
                    raise JobFailed("job_lost", f"the platform lost the job {delivery} times: {error}") from None
        raise AssertionError

    async def _deliver(self, body: bytes) -> Json:
        # Shielded, or a job that was accepted just as we were cancelled would run on, and be billed.
        submission = asyncio.ensure_future(self._call("POST", "run", body))
        try:
            job = await asyncio.shield(submission)
            pause = 0.05
            while job["status"] not in _FINAL_STATES:
                await asyncio.sleep(pause)
                pause = min(2, pause * 1.15)
                job = await self._call("GET", f"status/{job['id']}")
        except asyncio.CancelledError:
            with contextlib.suppress(JobFailed, _Lost, TimeoutError):
                async with asyncio.timeout(5):
                    await self._call("POST", f"cancel/{(await submission)['id']}")
            raise
        return await self._outcome(job)

    async def _outcome(self, job: Json) -> Json:
        output, error = job.get("output"), str(job.get("error") or "")
        output = output if isinstance(output, dict) else {}
        if job["status"] == "CANCELLED":
            raise JobFailed("cancelled", "the job was cancelled on the platform.")
        code = _FINAL_CODE.match(error)
        if not code and (job["status"] != "COMPLETED" or not output):
            raise _Lost(error[:300] or f"{job['status']} with no output")
        if "result_url" in output:
            # The link is signed already, and the bucket must not see our API key.
            output = await self._request("GET", output["result_url"], None, {})
        return output | ({"error": error, "code": code[1]} if code else {})

    async def _call(self, method: str, path: str, body: bytes | None = None) -> Json:
        try:
            return await self._request(method, f"{self._url}/{path}", body, self._headers)
        except _Lost:
            if path != "run":
                raise
            raise JobFailed(
                "endpoint_refused", f"there is no endpoint at {redact_url(self._url)}. Check its id."
            ) from None

    async def _request(self, method: str, url: str, body: bytes | None, headers: dict[str, str]) -> Json:
        failures = 0
        for attempt in itertools.count():
            pause = min(30, 0.1 * 2 ** min(attempt, 9)) * random.uniform(0.7, 1.3)
            try:
                async with self._session.request(
                    method, url, data=body and io.BytesIO(body), headers=headers
                ) as response:
                    text, status = await response.text(), response.status
                    if (wait := response.headers.get("Retry-After", "")).isdecimal():
                        pause = max(pause, min(120, int(wait)))
                if status == 200:
                    return dict(json.loads(text))
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                text, status = type(error).__name__, 0
            if status == 404:
                raise _Lost("it has expired")
            if 400 <= status < 500 and status not in (408, 429):
                hint = " Check RUNPOD_API_KEY." if status in (401, 403) and headers else ""
                raise JobFailed("endpoint_refused", f"HTTP {status}: {text[:200]}{hint}")
            # Being told to slow down is no failure, however often.
            failures += status != 429
            if failures == _TRIES:
                raise JobFailed("endpoint_unreachable", f"{redact_url(url)} keeps failing with {status or text}.")
            await asyncio.sleep(pause)
        raise AssertionError
