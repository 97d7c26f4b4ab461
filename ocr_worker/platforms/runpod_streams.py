"""A job's chunks as RunPod wants them, for /stream and for its OpenAI route."""

import contextlib
from collections.abc import AsyncGenerator
from typing import Any

from ocr_worker.jobs.collector import CHUNK_BYTES
from ocr_worker.jobs.routing import asks_to_stream
from ocr_worker.output.fitting import warned
from ocr_worker.output.wire import Json, encode
from ocr_worker.settings import MEGABYTE
from ocr_worker.worker import Worker


class StreamedJob:
    def __init__(self, worker: Worker, job: Json) -> None:
        self._worker, self._job = worker, job
        body = job["input"].get("openai_input")
        self._as_events = (
            job["input"].get("openai_route") == "/v1/chat/completions"
            and isinstance(body, dict)
            and asks_to_stream(body)
        )

    async def chunks(self) -> AsyncGenerator[tuple[Any, bool]]:
        """Each chunk, and whether the job's final output still has room to list it."""
        # The rest is kept for the closing chunk.
        room = int(0.85 * MEGABYTE * self._worker.services.settings.max_result_mb)
        # An event is JSON inside a JSON string, where escapes can double its size.
        source = self._worker.stream(self._job, CHUNK_BYTES // 2 - 20 if self._as_events else CHUNK_BYTES)
        async with contextlib.aclosing(source):
            async for chunk in source:
                if chunk.get("type") == "done":
                    message = "The job's final output lists only the first chunks. /stream has them all."
                    yield (warned(chunk, "output_cut", message) if room < 0 else chunk), True
                elif "error" in chunk:
                    yield chunk, False
                    return
                else:
                    sent = f"data: {encode(chunk).decode()}\n\n" if self._as_events else chunk
                    room -= len(encode(sent)) + 2
                    yield sent, room >= 0
        if self._as_events:
            yield "data: [DONE]\n\n", room >= 0
