"""A job's chunks as RunPod wants them, for /stream and for its OpenAI route."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from ocr_worker.platforms.collector import CHUNK_BYTES, Collector
from ocr_worker.platforms.json_result import with_warning
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.platforms.runpod.ocr_route import answer_ocr_job, is_ocr_request
from ocr_worker.settings import MEGABYTE
from ocr_worker.tasks.delivery import JobRequest
from ocr_worker.tasks.routing import asks_to_stream
from ocr_worker.wire import Json, encode


class StreamedJob:
    def __init__(self, worker: JsonWorker, job: Json) -> None:
        self._worker, self._job = worker, job
        body = job["input"].get("openai_input")
        self._as_events = (
            job["input"].get("openai_route") == "/v1/chat/completions"
            and isinstance(body, dict)
            and asks_to_stream(body)
        )

    async def chunks(self) -> AsyncGenerator[tuple[Any, bool]]:
        """Each chunk, and whether the job's final output still has room to list it."""
        if is_ocr_request(self._job["input"]):
            response = await answer_ocr_job(self._worker, self._job)
            yield response, "error" not in response
            return
        limit = int(MEGABYTE * self._worker.services.settings.max_result_mb)
        # The rest is kept for the closing chunk.
        room = int(0.85 * limit)
        # An event is JSON inside a JSON string, where escapes can double its size.
        chunk_bytes = CHUNK_BYTES // 2 - 20 if self._as_events else CHUNK_BYTES
        source = self._worker.stream(JobRequest.of(self._job), Collector(chunk_bytes, min(chunk_bytes, limit) // 10))
        async with contextlib.aclosing(source):
            async for chunk in source:
                if chunk.get("type") == "done":
                    message = "The job's final output lists only the first chunks. /stream has them all."
                    yield (with_warning(chunk, "output_cut", message) if room < 0 else chunk), True
                elif "error" in chunk:
                    yield chunk, False
                    return
                else:
                    sent = f"data: {encode(chunk).decode()}\n\n" if self._as_events else chunk
                    room -= len(encode(sent)) + 2
                    yield sent, room >= 0
        if self._as_events:
            yield "data: [DONE]\n\n", room >= 0
