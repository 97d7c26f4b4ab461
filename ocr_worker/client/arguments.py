"""The client's keyword arguments. `make docs` writes this file from `options.py`."""

from collections.abc import Callable, Sequence
from typing import Literal, TypedDict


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
    text_layer: Literal["off", "use", "check"]
    confidence: bool
    include_raw: bool
    include_page_data: bool
