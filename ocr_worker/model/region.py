"""One part of a page: a paragraph, a table, a formula or a picture."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ocr_worker.errors import WorkerError
from ocr_worker.model.answer import Likelihood
from ocr_worker.model.boxes import Box, Polygon
from ocr_worker.model.labels import Kind, Role
from ocr_worker.model.warnings import JobWarning

Status = Literal["ok", "empty", "truncated", "failed", "skipped"]
InkVerdict = Literal["matched", "mismatched", "unchecked"]


class Word(NamedTuple):
    text: str
    # None for a word that stands nowhere, or whose place could not be found.
    box: Box | None
    # For a word that goes on in the next line.
    more_boxes: tuple[Box, ...] = ()


@dataclass(frozen=True)
class PrintStyle:
    # The height of its tall letters, in thousandths of the page's shorter side.
    size: float
    # The width of its strokes, as a share of that height.
    weight: float


@dataclass(frozen=True)
class Region:
    kind: Kind
    role: Role
    # The model's own name for it.
    native_label: str
    box: Box
    polygon: Polygon = ()
    score: float | None = None
    # A heading's level, where the model gives one.
    level: int | None = None
    # Measured on the ink, for a heading.
    print_style: PrintStyle | None = None
    status: Status = "skipped"
    # As the model or the PDF gave it.
    text: str = ""
    # True for a region that was rebuilt from a result with no page data: its text is finished Markdown.
    formatted: bool = False
    source: Literal["model", "text_layer"] | None = None
    likelihood: Likelihood = field(default_factory=Likelihood)
    # Whether its text fits its ink, and its words with their boxes. Each is None unless it was asked for.
    ink: InkVerdict | None = None
    words: tuple[Word, ...] | None = None
    # Its picture, as a data URL.
    figure: str | None = None
    error: WorkerError | None = None
    warnings: tuple[JobWarning, ...] = ()
