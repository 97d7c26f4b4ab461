"""What each task gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ocr_worker.errors import WorkerError
from ocr_worker.model.page import Barcode, Page
from ocr_worker.model.warnings import LEFT_UNREAD, JobWarning


@dataclass(frozen=True)
class Summary:
    """What a result says of the job, beside its pages."""

    total_pages: int
    model: str
    usage: Mapping[str, int] = field(default_factory=dict)
    timings: Mapping[str, float] = field(default_factory=dict)
    # Those that belong to no page.
    warnings: tuple[JobWarning, ...] = ()
    # The first requested page that is missing.
    next_page: int | None = None
    # Why the job failed. The pages that it had finished are still valid.
    error: WorkerError | None = None

    @property
    def complete(self) -> bool:
        """For the job only. See `Page.complete` for a page."""
        return self.next_page is None and not any(each.code in LEFT_UNREAD for each in self.warnings)


@dataclass(frozen=True)
class Reading:
    pages: tuple[Page, ...]
    summary: Summary
    # The searchable PDF, or its address in a bucket.
    pdf: bytes | str | None = None

    @property
    def complete(self) -> bool:
        return self.summary.complete and all(page.complete for page in self.pages)

    @property
    def has_figures(self) -> bool:
        return any(region.figure for page in self.pages for region in page.regions)

    def with_warnings(self, *warnings: JobWarning) -> "Reading":
        return replace(self, summary=replace(self.summary, warnings=(*self.summary.warnings, *warnings)))

    def without_figures(self) -> "Reading":
        pages = (
            replace(page, regions=tuple(replace(each, figure=None) for each in page.regions)) for page in self.pages
        )
        return replace(self, pages=tuple(pages))


@dataclass(frozen=True)
class Record:
    """What was extracted from one document."""

    pages: tuple[int, ...]
    # In the shape of the user's schema.
    data: Any
    # By each value's JSON pointer: where it is printed.
    evidence: Mapping[str, Any]
    # About its values and its pages.
    warnings: tuple[JobWarning, ...]
    complete: bool
    # Each rule, and whether it passed.
    checks: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True)
class Extraction:
    # One, unless the file was split.
    records: tuple[Record, ...]
    # Those that were parsed for the evidence.
    pages: tuple[Page, ...]
    summary: Summary
    # For a file that was split: the pages that are in no document.
    separators: tuple[int, ...] | None = None
    barcodes: tuple[Barcode, ...] | None = None

    @property
    def complete(self) -> bool:
        return self.summary.complete and all(each.complete for each in self.records)


@dataclass(frozen=True)
class Location:
    # As shares of the screenshot's width and height.
    points: tuple[tuple[float, float], ...]
    answer: str
    warnings: tuple[JobWarning, ...]


@dataclass(frozen=True)
class EngineStatus:
    health: str
    failure: str | None
    # What llama.cpp or Ollama cannot do, if one of them is the engine.
    lacks: list[str]
    restarts: int
    speculation_dropped: bool
    requests_in_flight: int
    startup_seconds: dict[str, float]


@dataclass(frozen=True)
class Status:
    versions: dict[str, str | None]
    model: str
    profile: str
    device: str
    layout_device: str | None
    # "ready", "not downloaded yet", or why it does not work.
    second_reader: str
    settings: dict[str, Any]
    engine: EngineStatus
