"""What reading a page takes, and what it gives."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from ocr_worker.documents.values import Box, Polygon, RenderOptions
from ocr_worker.errors import WorkerError
from ocr_worker.notices import Notice

Label = Literal["text", "table", "formula", "image"]
Status = Literal["ok", "empty", "truncated", "failed", "skipped"]
# Running headers, footers and page numbers.
FURNITURE = frozenset({"header", "footer", "number", "header_image", "footer_image", "page_header", "page_footer"})


@dataclass(frozen=True)
class ReadOptions:
    render: RenderOptions
    sampling: dict[str, Any]
    # What the job itself set, and so what a retry must leave alone.
    chosen: frozenset[str]
    prompt: str | None
    skip_furniture: bool
    figures: bool
    read_figures: bool
    text_layer: str
    confidence: bool


@dataclass(frozen=True)
class Likelihood:
    """The log-probabilities of some tokens, summed."""

    total: float = 0
    tokens: int = 0

    def __add__(self, other: "Likelihood") -> "Likelihood":
        return Likelihood(self.total + other.total, self.tokens + other.tokens)

    @property
    def confidence(self) -> float | None:
        return round(math.exp(min(0, self.total / self.tokens)), 4) if self.tokens else None


@dataclass(frozen=True)
class Region:
    label: Label
    native_label: str
    box: Box
    polygon: Polygon = ()
    score: float | None = None
    status: Status = "skipped"
    # As the model or the PDF gave it.
    text: str = ""
    source: Literal["model", "text_layer"] | None = None
    likelihood: Likelihood = field(default_factory=Likelihood)
    # A data URL.
    figure: str | None = None
    error: WorkerError | None = None
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Page:
    number: int
    width: int = 0
    height: int = 0
    rotation: int = 0
    blank: bool = False
    regions: tuple[Region, ...] = ()
    notices: tuple[Notice, ...] = ()
    # Why the page could not be decoded.
    error: WorkerError | None = None

    @property
    def status(self) -> str:
        statuses = {region.status for region in self.regions}
        if self.error or ("failed" in statuses and not statuses & {"ok", "truncated"}):
            return "failed"
        return "blank" if self.blank else "partial" if statuses & {"failed", "truncated"} else "ok"

    @property
    def failure(self) -> WorkerError | None:
        return self.error or next((region.error for region in self.regions if region.error), None)
