"""A result as JSON within MAX_RESULT_MB, through a bucket or cut down. RunPod shows a larger one as empty."""

import bisect
import math
import re
import uuid
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

from ocr_worker.errors import LimitExceeded, WorkerError, redact, redact_url
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.page import Page
from ocr_worker.model.results import Extraction, Location, Reading, Status
from ocr_worker.options import ParseFields
from ocr_worker.output.schema import Totals
from ocr_worker.output.writer import extract_result, parse_result, warnings_json
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.job import Job
from ocr_worker.settings import MEGABYTE, Settings
from ocr_worker.sources.policy import source_policy
from ocr_worker.sources.transfer import Transfer
from ocr_worker.tasks.delivery import Delivery, Parsed, Result
from ocr_worker.wire import Json, encode, made_valid

# What the platform's SDK wraps around a result.
_ENVELOPE_BYTES = 100
_REMEDY = "to fit MAX_RESULT_MB. With a bucket, the whole result comes back."


# Less than the keys of any region take as JSON.
_REGION_BYTES = 150
# With a "result_url", these stay in the result. All that grows with a document is in the bucket.
_SMALL_PARSE_KEYS = (*Totals.model_fields, "pdf_url")
_OTHER_LARGE_KEYS = (
    "choices",
    "prompt_logprobs",
    "data",
    "evidence",
    "unchecked_values",
    "documents",
    "barcodes",
    "form_fields",
)


class JsonResult(Delivery):
    def __init__(self, settings: Settings, *, limited: bool) -> None:
        self._settings = settings
        self._limit = self._room = settings.max_result_mb * MEGABYTE - _ENVELOPE_BYTES if limited else math.inf

    async def add_page(self, job: Job, page: Page, options: ParseFields, total: int) -> Page:
        self._room -= 0 if job.can_upload_its_result else _least_bytes(page, options)
        self.is_full = self._room < 0
        return page

    async def finish(self, job: Job, result: Result) -> Any:
        if isinstance(result, Parsed):
            return await self._parse_json(job, *result)
        content, size = made_valid(_other_json(result))
        if size <= self._limit or isinstance(result, Status):
            return content
        if not job.can_upload_its_result:
            raise LimitExceeded("the result is larger than MAX_RESULT_MB. Ask for less, or set a bucket.")
        return await self._through_bucket(job, content, content.keys() - _OTHER_LARGE_KEYS)

    async def _parse_json(self, job: Job, reading: Reading, options: ParseFields) -> Json:
        result, size = await off_loop(_measured, reading, options)
        if size <= self._limit:
            return result
        if job.can_upload_its_result:
            try:
                if isinstance(reading.pdf, bytes) and not job.result_put_url:
                    reading = replace(reading, pdf=await self._upload(job, reading.pdf, "pdf"))
                    result, size = await off_loop(_measured, reading, options)
                return result if size <= self._limit else await self._through_bucket(job, result, _SMALL_PARSE_KEYS)
            except WorkerError as error:
                message = f"The result did not reach the bucket: {redact(str(error))}"
                reading = _warned(reading, "upload_failed", message)
        return (await off_loop(self._shrink, job, reading, options))[1]

    async def _through_bucket(self, job: Job, result: Json, small_keys: Collection[str]) -> Json:
        data = await off_loop(encode, result)
        if job.result_put_url:
            with job.stage("upload"):
                await Transfer(source_policy(self._settings)).run(job.result_put_url, data=data)
            url = redact_url(job.result_put_url)
        else:
            url = await self._upload(job, data, "json")
        small = {name: value for name, value in result.items() if name in small_keys}
        return with_fewer_warnings(small, self._limit // 2) | {"result_url": url}

    async def _upload(self, job: Job, data: bytes, ending: str) -> str:
        assert job.bucket
        # A job may run twice, and local jobs all have one id.
        key = f"{re.sub(r'[^A-Za-z0-9-]', '_', job.id)[:80]}/{uuid.uuid4().hex[:12]}.{ending}"
        with job.stage("upload"):
            return await job.bucket.upload(data, key, source_policy(self._settings))

    def _fits(self, reading: Reading, options: ParseFields) -> bool:
        return self._limit == math.inf or _measured(reading, options)[1] <= self._limit

    def _shrink(self, job: Job, reading: Reading, options: ParseFields) -> tuple[Reading, Json]:
        """Drop `raw`, then the PDF, then the figures, then pages from the end, until the result fits."""
        if options.include_raw:
            reading = _warned(reading, "raw_dropped", f'"raw" was left out {_REMEDY}')
            options = options.with_values(include_raw=False)
        result, size = _measured(reading, options)
        if size > self._limit and isinstance(reading.pdf, bytes):
            message = "The PDF was left out to fit MAX_RESULT_MB. A bucket, a stream or our client gets it whole."
            reading = _warned(replace(reading, pdf=None), "pdf_dropped", message)
            result, size = _measured(reading, options)
        if size > self._limit and reading.has_figures:
            reading = _warned(reading.without_figures(), "figures_dropped", f"The figures were left out {_REMEDY}")
            result, size = _measured(reading, options)
        if size > self._limit:
            reading = self._first_pages(reading, options)
            result, size = _measured(reading, options)
        if job.outcome == "ok" and not reading.complete:
            job.outcome = "incomplete"
        return reading, result

    def _first_pages(self, reading: Reading, options: ParseFields) -> Reading:
        reading = _warned(reading, "pages_dropped", f"The pages from next_page on were left out {_REMEDY}")

        def first(count: int) -> Reading:
            return Reading(
                reading.pages[:count], replace(reading.summary, next_page=reading.pages[count].number), reading.pdf
            )

        count = (
            bisect.bisect_left(range(len(reading.pages)), True, key=lambda count: not self._fits(first(count), options))
            - 1
        )
        if count < 1:
            raise LimitExceeded('one page alone is larger than MAX_RESULT_MB. Set a bucket, or send "stream": true.')
        return first(count)


class LimitedReading(JsonResult):
    """For a route that makes its own JSON: as much of a reading as our own result could carry."""

    async def finish(self, job: Job, result: Result) -> Reading:
        assert isinstance(result, Parsed)
        reading, options = result
        if reading.summary.error:
            raise reading.summary.error
        if await off_loop(self._fits, reading, options):
            return reading
        if job.bucket or reading.has_figures:
            raise LimitExceeded("the answer is larger than MAX_RESULT_MB. Ask for fewer pages.")
        return (await off_loop(self._shrink, job, reading, options))[0]


def with_warning(result: Json, code: str, message: str) -> Json:
    return result | {"warnings": [*result["warnings"], *warnings_json([Finding(code, message)])]}


def with_fewer_warnings(result: Json, room: float) -> Json:
    """For a result whose warnings are all in the bucket or in the stream's pages as well."""
    warnings = result.get("warnings", [])
    for count, warning in enumerate(warnings):
        room -= len(encode(warning)) + 2
        if room < 0:
            message = f"{len(warnings) - count} more warnings are only with their pages."
            return with_warning(result | {"warnings": warnings[:count]}, "warnings_dropped", message)
    return result


def _other_json(result: Extraction | Location | Status | Json) -> Json:
    if isinstance(result, Extraction):
        return extract_result(result).as_json()
    if isinstance(result, Location):
        points = [{"x": x, "y": y} for x, y in result.points]
        return {"points": points, "raw": result.answer, "warnings": warnings_json(result.warnings)}
    return asdict(result) if isinstance(result, Status) else result


def _measured(reading: Reading, options: ParseFields) -> tuple[Json, int]:
    return made_valid(parse_result(reading, options).as_json())


def _warned(reading: Reading, code: str, message: str) -> Reading:
    return reading.with_warnings(Finding(code, message))


def _least_bytes(page: Page, options: ParseFields) -> float:
    """A page takes more than this in a result. Each text stands in its region, and most stand in the Markdown too."""
    as_read = not options.structure and options.table_format == "html"
    sizes = (
        len(each.text.encode(errors="replace")) * (1 + (as_read and each.role not in FURNITURE))
        for each in page.regions
    )
    return 0.9 * sum(sizes) + _REGION_BYTES * len(page.regions)
