"""One job on RunPod's queue, from /run to its result."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator

from ocr_worker.dispatch.addresses import Address
from ocr_worker.dispatch.exchange import Exchange, Lost, TimedOut, expected
from ocr_worker.errors import JobFailed, excerpt, redact_url
from ocr_worker.wire import Json

_FINAL_STATES = ("COMPLETED", "FAILED", "CANCELLED", "TIMED_OUT")
_FINAL_CODE = re.compile(r"([a-z_]+): ")
_PATIENCE_S = 5


class Queue:
    def __init__(self, exchange: Exchange, address: Address) -> None:
        self._exchange, self._url, self._key, self._key_advice = exchange, address.url, address.key, address.key_advice
        # When a job was last seen to have a worker.
        self._last_served = time.monotonic()

    async def deliver(self, body: bytes) -> Json:
        began, pause = time.monotonic(), 0.05
        async with self._submitted(body) as job:
            while job["status"] not in _FINAL_STATES:
                await asyncio.sleep(pause)
                pause = min(2, pause * 1.15)
                job = await self._job(f"status/{job['id']}")
                if job["status"] != "IN_QUEUE":
                    self._last_served = time.monotonic()
                elif time.monotonic() - max(began, self._last_served) > _PATIENCE_S:
                    self._exchange.notify("Waiting for a worker. A cold start takes a few minutes.")
        return self._outcome(job)

    async def stream(self, body: bytes) -> list[Json]:
        chunks: list[Json] = []
        async with self._submitted(body) as job:
            while True:
                state = expected(await self._exchange.request(f"{self._url}/stream/{job['id']}", None, self._key))
                chunks += [each["output"] for each in state.get("stream") or ()]
                if state.get("status") in _FINAL_STATES and not state.get("stream"):
                    return chunks
                await asyncio.sleep(0.2)

    @contextlib.asynccontextmanager
    async def _submitted(self, body: bytes) -> AsyncIterator[Json]:
        # Shielded, or a job that was accepted just as we were cancelled would run on, and be billed.
        submission = asyncio.ensure_future(self._submit(body))
        try:
            yield await asyncio.shield(submission)
        except asyncio.CancelledError:
            with contextlib.suppress(JobFailed, Lost, TimeoutError):
                async with asyncio.timeout(5):
                    await self._exchange.request(
                        f"{self._url}/cancel/{(await submission)['id']}", None, self._key, method="POST"
                    )
            raise

    async def _submit(self, body: bytes) -> Json:
        try:
            return await self._job("run", body)
        except Lost:
            raise JobFailed(
                "endpoint_refused", f"there is no endpoint at {redact_url(self._url)}. Check its id."
            ) from None

    async def _job(self, path: str, body: bytes | None = None) -> Json:
        job = expected(await self._exchange.request(f"{self._url}/{path}", body, self._key), self._key_advice)
        if not isinstance(job.get("status"), str) or (job["status"] not in _FINAL_STATES and "id" not in job):
            raise JobFailed("endpoint_refused", f"{redact_url(self._url)} is no RunPod endpoint. Check the address.")
        return job

    def _outcome(self, job: Json) -> Json:
        output, error = job.get("output"), str(job.get("error") or "")
        if job["status"] == "CANCELLED":
            raise JobFailed("cancelled", "the job was cancelled on the platform.")
        code = _FINAL_CODE.match(error)
        if not code and (job["status"] == "TIMED_OUT" or "executionTimeout" in error):
            raise TimedOut(excerpt(error, 300) or "TIMED_OUT")
        if not code and (job["status"] != "COMPLETED" or not output):
            raise Lost(excerpt(error, 300) or f"{job['status']} with no output")
        if not code and not isinstance(output, dict):
            raise JobFailed("endpoint_refused", "the endpoint answers, but it does not run this worker. Check its id.")
        return (output if isinstance(output, dict) else {}) | ({"error": error, "code": code[1]} if code else {})
