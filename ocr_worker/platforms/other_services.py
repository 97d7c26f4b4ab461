"""What the requests of other OCR services have in common: strict fields, and no page that is lost unnoticed."""

from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ocr_worker.errors import InvalidInput, PagesMissing
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.results import Reading
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.tasks.delivery import Order
from ocr_worker.wire import Json


class ForeignRequest(BaseModel):
    """A field that we do not know is refused, because the caller would not see a warning about it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str | None = Field(None, description="Any name. The served model answers.")
    password: str | None = Field(None, description="Ours: for a locked PDF.")
    allow_missing_pages: bool = Field(False, description="Ours: answer even if some pages could not be read.")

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


async def read_pages(worker: JsonWorker, order: Order, request: ForeignRequest, fields: Json) -> Reading:
    own = {"task": "parse", "include_raw": False, "include_page_data": True, "password": request.password}
    reading = await worker.read(replace(order, input=fields | own))
    failed = [page for page in reading.pages if page.status == "failed"]
    if request.allow_missing_pages or not (failed or reading.summary.next_page):
        return reading
    if failed:
        cause = next(
            (each.message for each in failed[0].all_warnings() if each.code in ("page_failed", "region_failed")), ""
        )
        missing = f"page {format_ranges(page.number for page in failed)} (from 1) could not be read: {cause}"
    else:
        missing = f"the time or the size limit was reached before page {reading.summary.next_page} (from 1)"
    raise PagesMissing(f'{missing.rstrip(".")}. To get the others, send "allow_missing_pages": true.')
