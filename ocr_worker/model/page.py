"""A page that was read. It holds all that later stages need, and none of it is formatted."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ocr_worker.errors import WorkerError, redact
from ocr_worker.model.boxes import Box
from ocr_worker.model.findings import Finding, has_loss
from ocr_worker.model.region import Region
from ocr_worker.model.verdicts import Coverage

FormFieldType = Literal["text", "checkbox", "radio", "choice"]
Rotation = Literal[0, 90, 180, 270, "auto"]


@dataclass(frozen=True)
class Bookmark:
    # 0 at the top of the PDF's outline.
    depth: int
    title: str


@dataclass(frozen=True)
class Barcode:
    page: int
    # Such as "QRCode" or "Code128".
    format: str
    text: str
    box: Box


@dataclass(frozen=True)
class FormField:
    name: str
    type: FormFieldType
    # A checkbox's is a boolean, and that of a group of radio buttons is the one that is chosen.
    value: bool | str | None
    box: Box


@dataclass(frozen=True)
class Page:
    number: int
    # In upright pixels, before any shrinking.
    width: int = 0
    height: int = 0
    rotation: int = 0
    blank: bool = False
    regions: tuple[Region, ...] = ()
    warnings: tuple[Finding, ...] = ()
    coverage: Coverage = field(default_factory=Coverage)
    confidence: float | None = None
    # Those that point to this page.
    bookmarks: tuple[Bookmark, ...] = ()
    # What a PDF calls it, such as "iv".
    label: str = ""
    barcodes: tuple[Barcode, ...] = ()
    form_fields: tuple[FormField, ...] = ()
    # In an extract job: what the model gave for the schema, for each of the page's strips.
    answers: tuple[Any, ...] | None = None
    # Why the page as a whole could not be read.
    error: WorkerError | None = None

    @staticmethod
    def failed(number: int, error: WorkerError) -> "Page":
        return Page(number, error=error, warnings=(Finding("page_failed", redact(str(error))),))

    @property
    def status(self) -> Literal["ok", "blank", "partial", "failed"]:
        statuses = {region.status for region in self.regions}
        if self.error or ("failed" in statuses and not statuses & {"ok", "truncated"}):
            return "failed"
        if statuses & {"failed", "truncated"} or has_loss(each for each in self.warnings if each.kind.scope == "page"):
            return "partial"
        return "blank" if self.blank else "ok"

    @property
    def fully_read(self) -> bool:
        """Reading it again could give no more."""
        return self.status in ("ok", "blank")

    @property
    def complete(self) -> bool:
        return self.fully_read and not has_loss(self.warnings)

    @property
    def first_error(self) -> WorkerError | None:
        return self.error or next((region.error for region in self.regions if region.error), None)

    def all_warnings(self) -> list[Finding]:
        """The page's and its regions', each with its place filled in."""
        return [replace(warning, page=self.number) for warning in self.warnings] + [
            replace(warning, page=self.number, region=index)
            for index, region in enumerate(self.regions)
            for warning in region.warnings
        ]


def coverage_of(regions: Iterable[Region]) -> Coverage:
    return sum((each.coverage() for each in regions), Coverage())
