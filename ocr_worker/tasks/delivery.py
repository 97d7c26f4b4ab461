"""What a task needs of the platform that takes its result."""

import math
from typing import Protocol

from ocr_worker.export.result import result_json
from ocr_worker.export.wire import Json, made_valid
from ocr_worker.model.reading import OutputOptions, Reading
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.job import Job


class Delivery:
    """Hands results over as they are. A platform with a limit on their size has a subclass."""

    def most_bytes(self, job: Job) -> float:
        """No more than this can reach the job's caller."""
        return math.inf

    async def parse_result(self, job: Job, reading: Reading, options: OutputOptions) -> Json:
        return await off_loop(lambda: made_valid(result_json(reading, options))[0])

    async def with_pdf_for_a_stream(self, job: Job, reading: Reading) -> Reading:
        return reading

    async def other_result(self, job: Job, result: Json) -> Json:
        return made_valid(result)[0]


class ChunkQueue(Protocol):
    """Carries a stream's chunks from the job to the platform."""

    async def put(self, chunk: Json) -> None: ...

    async def take(self) -> Json | None: ...

    def close(self) -> None: ...
