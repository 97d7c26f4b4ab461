"""The client's options, results and error. docs/api.md describes each key."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from ocr_worker.errors import WorkerError
from ocr_worker.export.wire import Json

Source = str | os.PathLike[str]


class JobFailed(Exception):
    """`code` is one of the worker's error codes, and `output` is whatever the job finished before it failed."""

    def __init__(self, code: str, message: str, output: Json | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.output = code, output or {}

    @staticmethod
    def of(error: WorkerError) -> "JobFailed":
        return JobFailed.from_result(error.as_result())

    @staticmethod
    def from_result(result: Json) -> "JobFailed":
        return JobFailed(result["code"], result["error"].removeprefix(f"{result['code']}: "), result)


class DocumentOptions(TypedDict, total=False):
    pages: str | Sequence[int]
    password: str
    rotate: Literal[0, 90, 180, 270, "auto"]
    max_tokens: int
    temperature: float
    repetition_penalty: float


class ExtractOptions(DocumentOptions, total=False):
    evidence: bool


class ChunkOptions(TypedDict, total=False):
    max_chars: int
    max_tokens: int
    count_tokens: Callable[[str], int]


class ParseOptions(DocumentOptions, total=False):
    structure: bool
    table_format: Literal["html", "markdown"]
    tables: bool
    chunks: bool | ChunkOptions
    words: bool
    check_ink: bool
    pdf: bool
    layout: bool
    prompt: str
    headers_footers: Literal["layout", "markdown", "skip"]
    figures: bool
    read_figures: bool
    text_layer: Literal["off", "use", "check"]
    confidence: bool
    include_raw: bool
    include_page_data: bool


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
    pdf: NotRequired[str]
    images: NotRequired[dict[str, str]]
    raw: NotRequired[Json]


class ExtractResult(_Result):
    data: Any
    evidence: dict[str, Json | None]
    page_info: NotRequired[list[Json]]
    next_page: NotRequired[int]


def is_our_result(job_input: Any, result: Json) -> bool:
    """For the jobs whose results the client takes apart."""
    if "error" in result:
        return isinstance(result["error"], str) and isinstance(result.get("code"), str)
    if not isinstance(job_input, dict) or job_input.get("stream"):
        return True
    if job_input.get("task") == "status":
        return isinstance(result.get("engine"), dict)
    if "schema" in job_input:
        return {"data", "complete", "warnings"} <= result.keys()
    return not job_input.get("include_page_data") or {"pages", "page_info", "layout_json"} <= result.keys()
