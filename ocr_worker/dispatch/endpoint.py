"""A deployed endpoint: RunPod's queue, or our HTTP servers behind one address."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from ocr_worker.dispatch.addresses import Address
from ocr_worker.dispatch.documents import OpenDocument, Part
from ocr_worker.dispatch.exchange import Exchange, Lost, Reply, TimedOut, expected
from ocr_worker.dispatch.handover import Handover
from ocr_worker.dispatch.queue import Queue
from ocr_worker.errors import JobFailed, redact_url, without_secrets
from ocr_worker.options import JobFields
from ocr_worker.output.reader import extraction_of, reading_of
from ocr_worker.output.schema import ExtractResult, ParseResult
from ocr_worker.retries import TryAgain, retry
from ocr_worker.settings import reading_settings
from ocr_worker.wire import Json, encode

_DELIVERIES = 3
_PATIENCE_S = 10
_ANOTHER_WORKER = "the endpoint answers, but it does not run this worker. Check it."
# A file's largest size in a request. Base64 adds a third: RunPod's queue takes 10 MB, and its load balancer 30.
_QUEUE_BYTES, _BALANCER_BYTES, _SERVER_BYTES = 7_200_000, 22_000_000, 200_000_000


class Endpoint:
    def __init__(
        self,
        address: Address,
        handover: Handover | None,
        notify: Callable[[str], None],
        *,
        is_one_of_many: bool = False,
    ) -> None:
        self._address, self._handover = address, handover
        self.name, self.lacks_key = address.name, address.lacks_key
        self._server_url = address.url.removesuffix("/v1")
        self._has_answered = False
        self._exchange = Exchange(notify, has_other_endpoints=is_one_of_many)
        self._queue = Queue(self._exchange, address)

    @property
    def most_bytes(self) -> int:
        """Of a file in one request."""
        address = self._address
        return _QUEUE_BYTES if address.is_queue else _BALANCER_BYTES if address.is_at_runpod else _SERVER_BYTES

    async def close(self) -> None:
        await self._exchange.close()

    async def deployment(self) -> str | None:
        """It changes with a RunPod endpoint's image and settings. Asking starts no worker."""
        with contextlib.suppress(TimeoutError, JobFailed):
            async with asyncio.timeout(_PATIENCE_S / 2):
                reply = (url := self._address.description_url) and await self._exchange.request(
                    url, None, self._address.key
                )
            if reply and reply.status == 200 and isinstance(version := (reply.content or {}).get("version"), int):
                return f"{self.name} {version}"
        return None

    async def reading_settings(self) -> Json | None:
        """None if it does not tell them. On RunPod, asking starts a worker."""
        with contextlib.suppress(TimeoutError, JobFailed, Lost):
            if self._address.is_queue or self._address.is_at_runpod:
                status = await self.run({"task": "status"}, None)
            else:
                async with asyncio.timeout(_PATIENCE_S / 2):
                    status = (await self._post(encode({"task": "status"}), runs_job=False)).content or {}
            if isinstance(status.get("settings"), dict):
                return reading_settings(status["settings"], status.get("model"))
        return None

    async def is_silent(self, seconds: float) -> bool:
        """Whether it is an HTTP server that gives no answer at all on /health. RunPod watches its own workers."""
        if self._address.is_queue or self._address.is_at_runpod:
            return False
        return await self._exchange.is_silent(f"{self._server_url}/health", seconds)

    async def run(self, job_input: Any, document: OpenDocument | None) -> Json:
        """The job's result, or its error object. A job that the platform loses is sent again."""
        lost = document.attempts.lost if document else []
        secrets = [self._address.key, str(job_input.get("password") or "") if isinstance(job_input, dict) else ""]

        def say_why(error: TryAgain) -> None:
            lost.append(f"lost: {(cause := without_secrets(str(error), secrets))}")
            self._exchange.notify(f"Sending a job again, which the platform lost: {cause}")

        try:
            result = await retry(lambda: self._deliver(job_input), tries=_DELIVERIES, on_retry=say_why)
        except TimedOut as error:
            lost.append(f"timed out: {(cause := without_secrets(str(error), secrets))}")
            raise JobFailed("job_lost", f"the job ran out of time on the platform: {cause}") from None
        except Lost as error:
            lost.append(f"lost: {(cause := without_secrets(str(error), secrets))}")
            raise JobFailed("job_lost", f"the platform lost the job {_DELIVERIES} times: {cause}") from None
        except JobFailed as error:
            raise JobFailed(error.code, without_secrets(error.message, secrets)) from None
        if not _is_our_result(job_input, result):
            raise JobFailed("endpoint_refused", _ANOTHER_WORKER)
        return _with_safe_messages(result, secrets)

    async def read(self, fields: JobFields, document: OpenDocument) -> Part:
        return as_part(await self.run(fields.as_job(), document))

    async def stream(self, job_input: Json) -> list[Json]:
        """All the chunks of a streamed job."""
        body, secrets = encode({"input": job_input | {"stream": True}}), [self._address.key]
        try:
            if self._address.is_queue:
                chunks = await self._queue.stream(body)
            else:
                reply = await self._post(body)
                events = (line.removeprefix("data:") for line in reply.text.split("\n") if line.startswith("data:"))
                chunks = list(map(json.loads, events)) or [expected(reply)]
        except (Lost, TimedOut, ValueError) as error:
            raise JobFailed("job_lost", f"the stream broke off: {without_secrets(str(error), secrets)}") from None
        except JobFailed as error:
            raise JobFailed(error.code, without_secrets(error.message, secrets)) from None
        return [_with_safe_messages(each, secrets) for each in chunks]

    async def _deliver(self, job_input: Any) -> Json:
        """With a bucket, the job gets a signed URL at which to leave a result that is too large."""
        if not (handover := self._handover):
            return await self._exchange.whole_result(await self._send(job_input))
        job_input = await asyncio.to_thread(handover.with_signed_sources, job_input)
        job_input = {"url": job_input} if isinstance(job_input, str) else job_input
        if not handover.takes_results or not isinstance(job_input, dict):
            return await self._exchange.whole_result(await self._send(job_input))
        signed, may_exist = await handover.new_object("results"), True
        try:
            result = await self._send(job_input | {"result_put_url": signed.put_url})
            may_exist = result.get("result_url") == redact_url(signed.put_url)
            return await self._exchange.whole_result(result | ({"result_url": signed.get_url} if may_exist else {}))
        finally:
            if may_exist:
                await handover.delete(signed)

    async def _send(self, job_input: Any) -> Json:
        body = encode({"input": job_input})
        if self._address.is_queue:
            return await self._queue.deliver(body)
        reminder = asyncio.get_running_loop().call_later(_PATIENCE_S, self._say_if_unanswered)
        try:
            reply = await self._post(body)
        finally:
            reminder.cancel()
        self._has_answered = True
        if reply.status == 404:
            raise JobFailed("endpoint_refused", "the server has no such route. Give its address with no path.")
        if reply.content and reply.is_our_error and reply.status != 401:
            return reply.content
        return expected(reply, self._address.key_advice)

    async def _post(self, body: bytes, *, runs_job: bool = True) -> Reply:
        return await self._exchange.request(f"{self._server_url}/v1/run", body, self._address.key, runs_job=runs_job)

    def _say_if_unanswered(self) -> None:
        if not self._has_answered:
            self._exchange.notify("Waiting for the server's first result. After a cold start, that takes minutes.")


def _with_safe_messages(result: Json, secrets: Sequence[str]) -> Json:
    """Without any secret that the server repeats in an error or a warning. The document's text stays as it is."""
    if isinstance(result.get("error"), str):
        prefix = f"{result.get('code')}: "
        result = result | {"error": prefix + without_secrets(result["error"].removeprefix(prefix), secrets)}
    if isinstance(warnings := result.get("warnings"), list):
        for warning in (each for each in warnings if isinstance(each, dict)):
            warning["message"] = without_secrets(str(warning.get("message")), secrets)
    return result


def as_part(result: Json) -> Part:
    failure = JobFailed.from_result(result) if "error" in result else None
    try:
        if "layout_json" in result:
            return Part(reading_of(ParseResult.model_validate(result)), failure)
        return Part(None if failure else extraction_of(ExtractResult.model_validate(result)), failure)
    except ValueError:
        raise JobFailed("endpoint_refused", _ANOTHER_WORKER) from None


def _is_our_result(job_input: Any, result: Json) -> bool:
    """For the jobs whose results the client takes apart."""
    if "error" in result:
        return isinstance(result["error"], str) and isinstance(result.get("code"), str)
    if not isinstance(job_input, dict) or job_input.get("stream"):
        return True
    if job_input.get("task") == "status":
        return isinstance(result.get("engine"), dict)
    if "schema" in job_input and not job_input.get("include_page_data"):
        return {"data", "complete", "warnings"} <= result.keys()
    return not job_input.get("include_page_data") or {"pages", "page_info", "layout_json"} <= result.keys()
