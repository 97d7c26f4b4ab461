"""The keys of a result, for the client's type hints and for OpenAPI. docs/api.md describes each."""

from typing import Any, NotRequired

# On Python 3.11, pydantic takes no other.
from typing_extensions import TypedDict

from ocr_worker.wire import Json


class _Result(TypedDict):
    complete: bool
    warnings: list[Json]
    model: str
    usage: dict[str, int]
    timings: dict[str, float]


class ParseResult(_Result):
    markdown: str
    layout_json: list[list[Json]]
    pages: int
    total_pages: int
    page_info: list[Json]
    outline: NotRequired[list[Json]]
    blocks: NotRequired[list[Json]]
    tables: NotRequired[list[Json]]
    chunks: NotRequired[list[Json]]
    left_out: NotRequired[list[Json]]
    files: NotRequired[dict[str, str]]
    pdf: NotRequired[str]
    barcodes: NotRequired[list[Json]]
    images: NotRequired[dict[str, str]]
    raw: NotRequired[Json]


class ExtractResult(_Result):
    data: Any
    evidence: dict[str, Json | None]
    page_info: NotRequired[list[Json]]
    checks: NotRequired[list[Json]]
    documents: NotRequired[list[Json]]
    separators: NotRequired[list[int]]
    barcodes: NotRequired[list[Json]]
    next_page: NotRequired[int]
