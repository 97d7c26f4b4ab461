"""A result, as it is sent and stored. It also gives OpenAPI its responses. docs/api.md describes each key.

A key that was never set is left out of the JSON. After a change here, run `make docs`.
"""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ocr_worker.markup.marks import Mark
from ocr_worker.model.boxes import Box, Polygon
from ocr_worker.model.findings import Candidate, Finding, Gap, Severity
from ocr_worker.model.labels import Kind, Role
from ocr_worker.model.page import Bookmark, FormFieldType
from ocr_worker.model.region import InkVerdict, PrintStyle, Status, WordVerdict
from ocr_worker.model.results import RuleOutcome
from ocr_worker.model.verdicts import Coverage, Verdict
from ocr_worker.wire import Json


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True, defer_build=True)

    def as_json(self) -> Json:
        return self.model_dump(mode="json", exclude_unset=True)

    def with_values(self, **values: Any) -> Self:
        return self.model_copy(update=values)


def present(**values: Any) -> Json:
    """Without those that are None."""
    return {name: value for name, value in values.items() if value is not None}


class WarningEntry(Model):
    code: str
    # It is taken from the table anew whenever a warning is read.
    severity: Severity = "doubt"
    message: str
    page: int | None = None
    region: int | None = None
    box: Box | None = Field(None, alias="bbox_2d")
    word: int | None = None
    text: str | None = None
    second_reading: str | None = None
    pointer: str | None = None
    candidates: tuple[Candidate, ...] | None = None
    rule: str | None = None
    pointers: tuple[str, ...] | None = None
    missing_at: str | None = None
    gap: Gap | None = None
    document: int | None = None
    settled: bool = False

    @staticmethod
    def of(finding: Finding) -> "WarningEntry":
        return WarningEntry(
            **present(**vars(finding) | {"settled": finding.settled or None}), severity=finding.severity
        )

    def finding(self) -> Finding:
        return Finding(**{name: value for name, value in self if name != "severity"})


class WordEntry(Model):
    text: str
    box: Box | None = Field(alias="bbox_2d")
    verdict: WordVerdict | None = None
    # The same, for a word with a digit.
    number: WordVerdict | None = None
    more_boxes: tuple[Box, ...] = ()


class RegionEntry(Model):
    index: int
    label: Kind
    native_label: str
    content: str | None
    box: Box = Field(alias="bbox_2d")
    polygon: Polygon
    score: float | None
    status: Status
    source: Literal["model", "text_layer", "second_reader", "correction"] | None
    estimate: bool = False
    ink: InkVerdict | None = None
    numbers: WordVerdict | None = None
    words: list[WordEntry] | None = None
    print_in_picture: str = ""
    confidence: float | None = None
    image_path: str | None = None
    role: Role | None = None
    level: int | None = None
    continues: bool = False
    print: PrintStyle | None = None
    text: str | None = None
    marks: tuple[Mark, ...] = ()


class PageInfo(Model):
    """In an extraction, it has only the page's size and its verdict."""

    page: int
    width: int
    height: int
    rotation: int
    label: str = ""
    status: Literal["ok", "blank", "partial", "failed"] = "ok"
    verdict: Verdict = "unchecked"
    coverage: Coverage | None = None
    confidence: float | None = None
    span: tuple[int, int] = (0, 0)
    answers: tuple[Any, ...] | None = None
    bookmarks: tuple[Bookmark, ...] = ()


class BarcodeEntry(Model):
    page: int
    format: str
    text: str
    box: Box = Field(alias="bbox_2d")


class FormFieldEntry(Model):
    name: str
    type: FormFieldType
    value: bool | str | None
    page: int
    box: Box = Field(alias="bbox_2d")


class StreamedPage(PageInfo):
    markdown: str
    layout: list[RegionEntry]
    images: dict[str, str]
    warnings: list[WarningEntry]
    barcodes: list[BarcodeEntry] = []
    form_fields: list[FormFieldEntry] = []


class Totals(Model):
    """What every result has. It is also the last chunk of a stream."""

    verdict: Verdict = "unchecked"
    coverage: Coverage = Coverage()
    complete: bool
    pages: int = 0
    total_pages: int = 0
    next_page: int | None = None
    warnings: list[WarningEntry]
    model: str = ""
    usage: dict[str, int] = {}
    timings: dict[str, float] = {}
    error: str | None = None
    code: str | None = None

    def findings(self) -> list[Finding]:
        return [each.finding() for each in self.warnings]


class Raw(Model):
    json_result: list[list[RegionEntry]]
    markdown_result: str


class ParseResult(Totals):
    # An export may add lists of its own.
    model_config = ConfigDict(extra="allow")

    markdown: str
    layout_json: list[list[RegionEntry]]
    page_info: list[PageInfo]
    barcodes: list[BarcodeEntry] = []
    form_fields: list[FormFieldEntry] = []
    outline: list[Json] = []
    blocks: list[Json] = []
    tables: list[Json] = []
    chunks: list[Json] = []
    left_out: list[Json] = []
    files: dict[str, str] = {}
    images: dict[str, str] = {}
    raw: Raw | None = None
    pdf: str | None = None
    pdf_url: str | None = None


class Place(Model):
    page: int
    box: Box = Field(alias="bbox_2d")


class _Values(Model):
    data: Any
    evidence: dict[str, Place | None]
    # None in a result that is older than this key. None of its values then counts as confirmed.
    unchecked_values: list[str] | None = None
    checks: tuple[RuleOutcome, ...] = ()
    values_from: Literal["model", "xml"] = "model"
    fingerprint: str = ""


class DocumentEntry(_Values):
    pages: tuple[int, ...]
    complete: bool
    verdict: Verdict = "unchecked"
    coverage: Coverage = Coverage()


class ExtractResult(_Values, Totals):
    documents: list[DocumentEntry] | None = None
    separators: tuple[int, ...] | None = None
    page_info: list[PageInfo] = []
    barcodes: list[BarcodeEntry] | None = None


Result = ParseResult | ExtractResult
