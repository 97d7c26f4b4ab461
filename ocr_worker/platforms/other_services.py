"""What the requests of other OCR services have in common: strict fields, and no loss that goes unnoticed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ocr_worker.errors import InvalidInput, PagesMissing
from ocr_worker.model.findings import Finding
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.results import Reading, Summary
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.tasks.delivery import JobRequest
from ocr_worker.wire import Json


class ForeignRequest(BaseModel):
    """A field that we do not know is refused, because the caller would not see a warning about it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str | None = Field(None, description="Any name. The served model answers.")
    password: str | None = Field(None, description="Ours: for a locked PDF.")
    allow_missing_pages: bool = Field(False, description="Ours: answer even if something could not be read.")

    @classmethod
    def read(cls, body: Any) -> Self:
        """A field that is null is one that was not sent."""
        try:
            sent = (
                {name: value for name, value in body.items() if value is not None} if isinstance(body, dict) else body
            )
            return cls.model_validate(sent)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))[:100] or "the body"
            reason = (
                "this server cannot honour it. Leave it out" if fault["type"] == "extra_forbidden" else fault["msg"]
            )
            raise InvalidInput(f'"{name}": {reason.removeprefix("Value error, ").rstrip(".")}.') from None


async def read_pages(worker: JsonWorker, order: JobRequest, request: ForeignRequest, fields: Json) -> Reading:
    own = {"task": "parse", "include_raw": False, "include_page_data": True, "password": request.password}
    reading = await worker.read(replace(order, input=fields | own))
    require_whole(request, reading.summary, [each for page in reading.pages for each in page.all_warnings()])
    return reading


def require_whole(request: ForeignRequest, summary: Summary, warnings: Sequence[Finding]) -> None:
    """The caller's client would drop our warnings, so whatever makes a result incomplete fails the call."""
    losses = [each for each in (*warnings, *summary.warnings) if each.severity == "loss"]
    if request.allow_missing_pages or not (losses or summary.next_page):
        return
    if pages := sorted({each.page for each in losses if each.page}):
        missing = f"page {format_ranges(pages)} (from 1) could not be read: {losses[0].message}"
    elif summary.next_page:
        missing = f"the time or the size limit was reached before page {summary.next_page} (from 1)"
    else:
        missing = f"the answer is incomplete: {losses[0].message}"
    raise PagesMissing(f'{missing.rstrip(".")}. To get the others, send "allow_missing_pages": true.')
