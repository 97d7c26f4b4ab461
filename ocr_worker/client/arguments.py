"""The client's keyword arguments, and the keys of its results. `make docs` writes this file."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NotRequired, TypedDict


class ChunkOptions(TypedDict, total=False):
    max_chars: int
    max_tokens: int
    count_tokens: Callable[[str], int]


class SplitOptions(TypedDict, total=False):
    on: str
    pages: Sequence[str]
    barcode: str
    blank: bool
    two_sided: bool


class DocumentOptions(TypedDict, total=False):
    pages: str | Sequence[int]
    password: str
    rotate: Literal[0, 90, 180, 270, "auto"]
    max_tokens: int
    temperature: float
    repetition_penalty: float
    check_numbers: bool
    barcodes: bool


class ExtractOptions(DocumentOptions, total=False):
    evidence: bool
    checks: Sequence[str]
    date_order: Literal["dmy", "mdy"]
    split: str | SplitOptions


class ParseOptions(DocumentOptions, total=False):
    structure: bool
    table_format: Literal["html", "markdown"]
    tables: bool
    chunks: bool | ChunkOptions
    formats: Sequence[str]
    words: bool
    check_ink: bool
    pdf: bool
    layout: bool
    prompt: str
    headers_footers: Literal["auto", "layout", "markdown", "skip"]
    figures: bool
    read_figures: bool
    text_layer: Literal["off", "use", "check", "trust"]
    fast: bool
    confidence: bool
    include_raw: bool
    include_page_data: bool


class ParseResult(TypedDict):
    verdict: Literal["verified", "unchecked", "review", "failed"]
    coverage: dict[str, Any]
    complete: bool
    pages: int
    total_pages: int
    next_page: NotRequired[int]
    warnings: list[dict[str, Any]]
    model: str
    usage: dict[str, Any]
    timings: dict[str, Any]
    error: NotRequired[str]
    code: NotRequired[str]
    markdown: str
    layout_json: list[list[dict[str, Any]]]
    page_info: list[dict[str, Any]]
    barcodes: NotRequired[list[dict[str, Any]]]
    form_fields: NotRequired[list[dict[str, Any]]]
    outline: NotRequired[list[dict[str, Any]]]
    blocks: NotRequired[list[dict[str, Any]]]
    tables: NotRequired[list[dict[str, Any]]]
    chunks: NotRequired[list[dict[str, Any]]]
    left_out: NotRequired[list[dict[str, Any]]]
    files: NotRequired[dict[str, Any]]
    images: NotRequired[dict[str, Any]]
    raw: NotRequired[dict[str, Any]]
    pdf: NotRequired[str]
    pdf_url: NotRequired[str]


class ExtractResult(TypedDict):
    verdict: Literal["verified", "unchecked", "review", "failed"]
    coverage: dict[str, Any]
    complete: bool
    pages: NotRequired[int]
    total_pages: NotRequired[int]
    next_page: NotRequired[int]
    warnings: list[dict[str, Any]]
    model: str
    usage: dict[str, Any]
    timings: dict[str, Any]
    error: NotRequired[str]
    code: NotRequired[str]
    data: Any
    evidence: dict[str, Any]
    unchecked_values: list[str]
    checks: NotRequired[list[dict[str, Any]]]
    values_from: NotRequired[Literal["model", "xml"]]
    fingerprint: NotRequired[str]
    documents: NotRequired[list[dict[str, Any]]]
    separators: NotRequired[list[int]]
    page_info: NotRequired[list[dict[str, Any]]]
    barcodes: NotRequired[list[dict[str, Any]]]
