"""The pages that a job read, and which outputs are wanted of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ocr_worker.errors import WorkerError
from ocr_worker.model.page import Page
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
        """As far as the job goes. Each page has its own say."""
        return self.next_page is None and not any(each.code in LEFT_UNREAD for each in self.warnings)

    def with_warning(self, warning: JobWarning) -> "Summary":
        return replace(self, warnings=(*self.warnings, warning))


@dataclass(frozen=True)
class Reading:
    pages: tuple[Page, ...]
    summary: Summary
    # The searchable PDF, or its address in a bucket.
    pdf: bytes | str | None = None


@dataclass(frozen=True)
class ChunkLimit:
    most: int = 2000
    measure: Callable[[str], int] = len

    def allows(self, text: str) -> bool:
        return self.measure(text) <= self.most


@dataclass(frozen=True)
class OutputOptions:
    structure: bool = False
    table_format: Literal["html", "markdown"] = "html"
    tables: bool = False
    chunks: ChunkLimit | None = None
    furniture_in_markdown: bool = False
    figures: bool = False
    # The folder that the Markdown's links to figures point into.
    figure_folder: str = "imgs"
    words: bool = False
    pdf: bool = False
    confidence: bool = False
    raw: bool = False
    # Add what is needed to rebuild the pages from the result.
    page_data: bool = False

    @property
    def joins_pages(self) -> bool:
        return self.structure or self.tables or self.chunks is not None
