"""A job as it comes to the worker, and the way in which its result leaves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.results import Extraction, Location, Reading, Status
from ocr_worker.options import ParseFields
from ocr_worker.runtime.job import Job, Progress
from ocr_worker.wire import Json


@dataclass(frozen=True)
class JobRequest:
    # As the caller sent it. A client in this process gives typed fields.
    input: Any
    id: str = "local"
    s3_config: Any = None
    # Files that the platform received, by the names that the job's sources give them.
    uploads: Mapping[str, Path] = field(default_factory=dict)
    progress: Progress | None = None
    # About the request around the job.
    warnings: tuple[Finding, ...] = ()

    @staticmethod
    def of(job: Json) -> "JobRequest":
        """`job` is an object with "input", as RunPod gives it."""
        return JobRequest(job.get("input"), str(job.get("id", "local")), job.get("s3Config"))


class Parsed(NamedTuple):
    reading: Reading
    options: ParseFields


# A chat's result is the engine's own answer, which is passed on as it came.
Result = Parsed | Extraction | Location | Status | Json


class Delivery:
    """Takes one job's result, on the worker's loop. This one hands it over as it is; a platform has subclasses."""

    # Whether a chat that asks to stream gives its events to `add_event`.
    streams = False
    # No further page could reach the caller, so nobody should pay for one.
    is_full = False

    async def add_page(self, job: Job, page: Page, options: ParseFields, total: int) -> Page:
        """Is given each of a parse job's `total` pages in order. Returns what the result is to keep of it."""
        return page

    async def add_event(self, event: Json) -> None:
        raise NotImplementedError

    async def finish(self, job: Job, result: Result) -> Any:
        return result
