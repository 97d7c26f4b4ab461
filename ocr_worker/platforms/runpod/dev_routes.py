"""The development endpoint: RunPod's HTTP routes and size limits, with no authentication and nothing stored."""

import asyncio
import contextlib
import json
import time
from collections import Counter
from collections.abc import AsyncIterator

from aiohttp import web

from ocr_worker.platforms.runpod.dev_queue import JobQueue, QueuedJob
from ocr_worker.settings import MEGABYTE
from ocr_worker.wire import Json

# The SDK polls again at once after an empty answer, so a poll is held for this long.
_POLL_S = 0.3
_OPENAI_WAIT_S = 600
_HTTP_STATUS = {"engine_unavailable": 503, "internal": 500}


def worker_environment(url: str, worker: str) -> dict[str, str]:
    """What makes the runpod SDK work for the endpoint at `url`."""
    return {
        "RUNPOD_WEBHOOK_GET_JOB": f"{url}/job-take/$ID?gpu=x",
        "RUNPOD_WEBHOOK_POST_OUTPUT": f"{url}/job-done/$RUNPOD_POD_ID/$ID?gpu=x",
        "RUNPOD_WEBHOOK_POST_STREAM": f"{url}/job-stream/$RUNPOD_POD_ID/$ID?gpu=x",
        "RUNPOD_WEBHOOK_PING": f"{url}/ping/$RUNPOD_POD_ID?gpu=x",
        "RUNPOD_POD_ID": worker,
        "RUNPOD_AI_API_KEY": "local",
        "RUNPOD_PING_INTERVAL": "1000",
        "RUNPOD_SKIP_AUTO_SYSTEM_CHECKS": "true",
        "RUNPOD_SKIP_GPU_CHECK": "true",
    }


class Routes:
    def __init__(self, queue: JobQueue) -> None:
        self.queue = queue

    def application(self) -> web.Application:
        app = web.Application(client_max_size=100 * MEGABYTE)
        routes = (
            ("POST", "/run", self.run),
            ("POST", "/runsync", self.runsync),
            ("*", "/status/{job}", self.status),
            ("*", "/stream/{job}", self.stream),
            ("POST", "/cancel/{job}", self.cancel),
            ("GET", "/health", self.health),
            ("*", "/openai{route:/.*}", self.openai),
            ("GET", "/job-take/{worker}", self.take),
            ("GET", "/job-take-batch/{worker}", self.take),
            ("GET", "/job-stop/{worker}", self.stops),
            ("POST", "/job-stream/{worker}/{job}", self.chunk),
            ("POST", "/job-done/{worker}/{job}", self.done),
            ("GET", "/ping/{worker}", self.ping),
        )
        for prefix in ("/v2/{endpoint}", ""):
            app.add_routes(web.route(method, prefix + path, handle) for method, path, handle in routes)
        app.cleanup_ctx.append(self._sweeping)
        return app

    async def run(self, request: web.Request) -> web.Response:
        return web.json_response(self.queue.submit(await _job_request(request, 10)).view())

    async def runsync(self, request: web.Request) -> web.Response:
        job, wait_ms = self.queue.submit(await _job_request(request, 20)), request.query.get("wait", "")
        await self.queue.until(lambda: job.ended, int(wait_ms) / 1000 if wait_ms.isdecimal() else 90)
        return web.json_response(job.view())

    async def status(self, request: web.Request) -> web.Response:
        return web.json_response(self._job(request).view())

    async def stream(self, request: web.Request) -> web.Response:
        job = self._job(request)
        chunks, job.unread_chunks = job.unread_chunks, []
        return web.json_response({"status": job.status, "stream": [{"output": chunk} for chunk in chunks]})

    async def cancel(self, request: web.Request) -> web.Response:
        self.queue.stop(job := self._job(request))
        return web.json_response({"id": job.id, "status": job.status})

    async def health(self, _: web.Request) -> web.Response:
        jobs = Counter(job.status for job in self.queue.jobs.values())
        alive = {worker for worker, heard in self.queue.last_heard.items() if time.monotonic() - heard < 3}
        busy = {job.worker for job in self.queue.jobs.values() if job.status == "IN_PROGRESS"}
        names = {"inQueue": "IN_QUEUE", "inProgress": "IN_PROGRESS", "completed": "COMPLETED", "failed": "FAILED"}
        workers = {"running": len(busy), "idle": len(alive - busy)}
        return web.json_response({"jobs": {name: jobs[status] for name, status in names.items()}, "workers": workers})

    async def openai(self, request: web.Request) -> web.StreamResponse:
        body = await _json_body(request, 20) if request.can_read_body else {}
        job = self.queue.submit({"input": {"openai_route": request.match_info["route"], "openai_input": body}})
        try:
            await self.queue.until(lambda: job.ended or (body.get("stream") and job.unread_chunks), _OPENAI_WAIT_S)
            if not job.unread_chunks:
                failure = _openai_error(job)
                return web.json_response(failure, status=_HTTP_STATUS.get(failure["error"]["code"], 400))
            if not isinstance(job.unread_chunks[0], str):
                return web.json_response(job.unread_chunks[0])
            return await self._relay_events(request, job)
        finally:
            self.queue.stop(job)

    async def take(self, request: web.Request) -> web.Response:
        batch = request.query.get("batch_size")
        jobs = await self.queue.take(self._worker(request), int(batch or 1), _POLL_S)
        return web.json_response(jobs if batch else jobs[0]) if jobs else web.Response(status=204)

    async def stops(self, request: web.Request) -> web.Response:
        jobs = await self.queue.stops(self._worker(request), _POLL_S)
        return web.json_response({"jobsToStop": jobs}) if jobs else web.Response(status=204)

    async def chunk(self, request: web.Request) -> web.Response:
        self.queue.add_chunk(self._job(request), (await _json_body(request, 1))["output"])
        return web.Response()

    async def done(self, request: web.Request) -> web.Response:
        job = self._job(request)
        try:
            self.queue.report(job, await _json_body(request, 10))
        except web.HTTPBadRequest:
            # As on RunPod: the caller sees COMPLETED, and no output.
            self.queue.report(job, {})
            raise
        return web.Response()

    async def ping(self, request: web.Request) -> web.Response:
        self._worker(request)
        return web.Response()

    async def _relay_events(self, request: web.Request, job: QueuedJob) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            while job.unread_chunks or not job.ended:
                events, job.unread_chunks = job.unread_chunks, []
                await response.write("".join(events).encode())
                await self.queue.until(lambda: job.ended or job.unread_chunks, _OPENAI_WAIT_S)
            if job.status != "COMPLETED":
                await response.write(f"data: {json.dumps(_openai_error(job))}\n\n".encode())
        return response

    def _job(self, request: web.Request) -> QueuedJob:
        if job := self.queue.jobs.get(request.match_info["job"]):
            return job
        raise web.HTTPNotFound(text='{"error": "job not found"}', content_type="application/json")

    def _worker(self, request: web.Request) -> str:
        self.queue.last_heard[request.match_info["worker"]] = time.monotonic()
        return request.match_info["worker"]

    async def _sweeping(self, _: web.Application) -> AsyncIterator[None]:
        async def sweep() -> None:
            while True:
                await asyncio.sleep(0.5)
                self.queue.sweep()

        task = asyncio.create_task(sweep())
        yield
        task.cancel()


def _openai_error(job: QueuedJob) -> Json:
    return {"error": {"message": job.error or job.status, "code": (job.error or "internal").partition(":")[0]}}


def _bad_request(reason: str) -> web.HTTPBadRequest:
    return web.HTTPBadRequest(text=json.dumps({"error": reason}), content_type="application/json")


async def _json_body(request: web.Request, most_mb: int) -> Json:
    # The SDK labels its JSON as a form, so the declared type is no guide.
    data = await request.read()
    if len(data) > most_mb * MEGABYTE:
        raise _bad_request(f"the body is larger than {most_mb} MB")
    with contextlib.suppress(ValueError):
        if isinstance(body := json.loads(data), dict):
            return body
    raise _bad_request("the body is not a JSON object")


async def _job_request(request: web.Request, most_mb: int) -> Json:
    body = await _json_body(request, most_mb)
    policy = body.get("policy") or {}
    if body.get("input") is None:
        raise _bad_request('the body has no "input"')
    if not isinstance(policy, dict) or not isinstance(policy.get("executionTimeout", 0), int | float):
        raise _bad_request('"policy" must be an object, with "executionTimeout" in milliseconds')
    return body
