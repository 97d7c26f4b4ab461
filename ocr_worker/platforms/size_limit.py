"""Results within MAX_RESULT_MB: through a bucket, or cut down. RunPod shows a larger one as COMPLETED, but empty."""

import bisect
import contextlib
import math
import re
import uuid
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.errors import LimitExceeded, WorkerError, redact
from ocr_worker.export.result import LARGE_KEYS, result_json, warnings_json
from ocr_worker.export.wire import Json, encode, made_valid
from ocr_worker.model.page import Page
from ocr_worker.model.reading import OutputOptions, Reading
from ocr_worker.model.warnings import Code, JobWarning
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.job import Job
from ocr_worker.settings import MEGABYTE, Settings
from ocr_worker.sources.policy import source_policy
from ocr_worker.tasks.delivery import Delivery

# What the platform's SDK wraps around a result.
_ENVELOPE_BYTES = 100
_REMEDY = "to fit MAX_RESULT_MB. With a bucket, the whole result comes back."


class SizeLimit(Delivery):
    def __init__(self, settings: Settings) -> None:
        self._policy = source_policy(settings)
        self._limit = int(settings.max_result_mb * MEGABYTE) - _ENVELOPE_BYTES

    def most_bytes(self, job: Job) -> float:
        return math.inf if job.bucket else self._limit

    async def parse_result(self, job: Job, reading: Reading, options: OutputOptions) -> Json:
        result, size = await off_loop(_measured, reading, options)
        if size <= self._limit:
            return result
        if job.bucket:
            try:
                if isinstance(reading.pdf, bytes):
                    reading = replace(reading, pdf=await self._upload(job, reading.pdf, "pdf"))
                    result, size = await off_loop(_measured, reading, options)
                return result if size <= self._limit else await self._through_bucket(job, result, LARGE_KEYS)
            except WorkerError as error:
                reading = _warned(
                    reading, "upload_failed", f"The result did not reach the bucket: {redact(str(error))}"
                )
        return await off_loop(self._shrink, reading, options)

    async def with_pdf_for_a_stream(self, job: Job, reading: Reading) -> Reading:
        """A stream can carry a PDF of any size, in pieces, so a bucket that fails loses nothing."""
        if job.bucket and isinstance(reading.pdf, bytes) and len(reading.pdf) > self._limit // 2:
            with contextlib.suppress(WorkerError):
                return replace(reading, pdf=await self._upload(job, reading.pdf, "pdf"))
        return reading

    async def other_result(self, job: Job, result: Json) -> Json:
        result, size = made_valid(result)
        if size <= self._limit:
            return result
        if job.bucket is None:
            raise LimitExceeded("the result is larger than MAX_RESULT_MB. Ask for less, or set a bucket.")
        return await self._through_bucket(job, result, ("choices", "prompt_logprobs", "data", "evidence"))

    async def _through_bucket(self, job: Job, result: Json, large_keys: Sequence[str]) -> Json:
        url = await self._upload(job, await off_loop(encode, result), "json")
        small = {name: value for name, value in result.items() if name not in large_keys}
        return with_fewer_warnings(small, self._limit // 2) | {"result_url": url}

    async def _upload(self, job: Job, data: bytes, ending: str) -> str:
        assert job.bucket
        # A job may run twice, and local jobs all have one id.
        key = f"{re.sub(r'[^A-Za-z0-9-]', '_', job.id)[:80]}/{uuid.uuid4().hex[:12]}.{ending}"
        with job.stage("upload"):
            return await job.bucket.upload(data, key, self._policy)

    def _shrink(self, reading: Reading, options: OutputOptions) -> Json:
        """Drop `raw`, then the PDF, then the figures, then pages from the end, until the result fits."""
        if options.raw:
            reading, options = (
                _warned(reading, "raw_dropped", f'"raw" was left out {_REMEDY}'),
                replace(options, raw=False),
            )
        result, size = _measured(reading, options)
        if size > self._limit and "pdf" in result:
            message = "The PDF was left out to fit MAX_RESULT_MB. A bucket, a stream or our client gets it whole."
            reading = _warned(replace(reading, pdf=None), "pdf_dropped", message)
            result, size = _measured(reading, options)
        if size > self._limit and result.get("images"):
            reading = replace(reading, pages=tuple(map(_without_figures, reading.pages)))
            reading = _warned(reading, "figures_dropped", f"The figures were left out {_REMEDY}")
            result, size = _measured(reading, options)
        if size <= self._limit:
            return result
        reading = _warned(reading, "pages_dropped", f"The pages from next_page on were left out {_REMEDY}")

        def first_pages(count: int) -> tuple[Json, int]:
            summary = replace(reading.summary, next_page=reading.pages[count].number)
            return _measured(Reading(reading.pages[:count], summary, reading.pdf), options)

        count = bisect.bisect_right(range(len(reading.pages)), self._limit, key=lambda count: first_pages(count)[1]) - 1
        if count < 1:
            raise LimitExceeded('one page alone is larger than MAX_RESULT_MB. Set a bucket, or send "stream": true.')
        return first_pages(count)[0]


def with_warning(result: Json, code: Code, message: str) -> Json:
    return result | {"warnings": [*result["warnings"], *warnings_json([JobWarning(code, message)])]}


def with_fewer_warnings(result: Json, room: int) -> Json:
    """For a result whose warnings are all in the bucket or in the stream's pages as well."""
    warnings = result.get("warnings", [])
    for count, warning in enumerate(warnings):
        room -= len(encode(warning)) + 2
        if room < 0:
            message = f"{len(warnings) - count} more warnings are only with their pages."
            return with_warning(result | {"warnings": warnings[:count]}, "warnings_dropped", message)
    return result


def _measured(reading: Reading, options: OutputOptions) -> tuple[Json, int]:
    return made_valid(result_json(reading, options))


def _warned(reading: Reading, code: Code, message: str) -> Reading:
    return replace(reading, summary=reading.summary.with_warning(JobWarning(code, message)))


def _without_figures(page: Page) -> Page:
    return replace(page, regions=tuple(replace(region, figure=None) for region in page.regions))
