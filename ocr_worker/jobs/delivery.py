"""Getting a result to its caller: as it is, through a bucket, or cut down to the limit."""

import asyncio
import re
import uuid
from collections.abc import Sequence

from ocr_worker.errors import LimitExceeded, WorkerError, redact
from ocr_worker.job import Job
from ocr_worker.output.fitting import shrink, warned, with_fewer_warnings
from ocr_worker.output.results import BULKY, assemble
from ocr_worker.output.wire import Json, encode, valid
from ocr_worker.services import Services
from ocr_worker.settings import MEGABYTE
from ocr_worker.sources import upload

# What the platform's SDK wraps around a result.
_ENVELOPE_BYTES = 100


class Delivery:
    def __init__(self, services: Services, job: Job) -> None:
        self._policy, self._job = services.documents.policy, job
        self.limit = int(services.settings.max_result_mb * MEGABYTE) - _ENVELOPE_BYTES

    async def parse_result(self, pages: Sequence[Json], summary: Json, *, raw: bool, figures: bool) -> Json:
        result, size = valid(assemble(pages, summary, raw=raw, figures=figures))
        if size <= self.limit:
            return result
        if self._job.bucket:
            try:
                return await self._through_bucket(result, BULKY)
            except WorkerError as error:
                summary = warned(summary, "upload_failed", f"The result did not reach the bucket: {redact(str(error))}")
        return await asyncio.to_thread(shrink, pages, summary, self.limit, raw=raw, figures=figures)

    async def other_result(self, result: Json) -> Json:
        result, size = valid(result)
        if size <= self.limit:
            return result
        if self._job.bucket is None:
            raise LimitExceeded("the result is larger than MAX_RESULT_MB. Ask for less, or set a bucket.")
        return await self._through_bucket(result, ("choices", "prompt_logprobs", "data", "evidence"))

    async def _through_bucket(self, result: Json, bulky: Sequence[str]) -> Json:
        assert self._job.bucket
        # A job may run twice, and local jobs all have one id.
        key = f"{re.sub(r'[^A-Za-z0-9-]', '_', self._job.id)[:80]}/{uuid.uuid4().hex[:12]}.json"
        with self._job.stage("upload"):
            url = await upload(await asyncio.to_thread(encode, result), key, self._policy, self._job.bucket)
        small = {name: value for name, value in result.items() if name not in bulky}
        return with_fewer_warnings(small, self.limit // 2) | {"result_url": url}
