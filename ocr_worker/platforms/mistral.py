"""Mistral's OCR request, answered with a parse job and, for an annotation, an extract job."""

import json
import re
from dataclasses import replace
from typing import Annotated, Any, Literal, cast

from pydantic import BaseModel, Field

from ocr_worker.errors import InvalidInput
from ocr_worker.model.results import Extraction
from ocr_worker.model.verdicts import worst
from ocr_worker.output.mistral import MistralOptions, mistral_json
from ocr_worker.output.writer import warnings_json
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.platforms.other_services import ForeignRequest, read_pages, require_whole
from ocr_worker.runtime.concurrency import gather_all, off_loop
from ocr_worker.tasks.delivery import JobRequest
from ocr_worker.wire import Json

_Count = Annotated[int, Field(ge=0, le=10**8)]


class ImageUrl(BaseModel):
    url: str


class MistralDocument(BaseModel):
    """It has one of the three. Its "type" only repeats which."""

    document_url: str | None = None
    image_url: str | ImageUrl | None = None
    file_id: str | None = None

    def url(self) -> str | None:
        return self.document_url or (self.image_url.url if isinstance(self.image_url, ImageUrl) else self.image_url)


class NamedSchema(BaseModel):
    wanted: Json = Field(alias="schema")


class AnnotationFormat(BaseModel):
    type: Literal["json_schema"] = "json_schema"
    json_schema: NamedSchema


class MistralRequest(ForeignRequest):
    id: str | None = None
    document: MistralDocument
    pages: list[_Count] | str | None = Field(None, description='From 0: a list, or text such as "0,2-4".')
    include_image_base64: bool = False
    image_limit: _Count | None = None
    image_min_size: _Count = 0
    table_format: Literal["markdown", "html"] | None = None
    extract_header: bool = False
    extract_footer: bool = False
    include_blocks: bool = False
    confidence_scores_granularity: Literal["page", "block"] | None = None
    document_annotation_format: AnnotationFormat | None = None

    def pages_from_one(self) -> Any:
        if isinstance(self.pages, str):
            return re.sub(r"\d{1,9}", lambda number: str(int(number[0]) + 1), self.pages)
        return [page + 1 for page in self.pages] if self.pages else None


async def answer_ocr(worker: JsonWorker, order: JobRequest, request: MistralRequest, source: str | None) -> Json:
    if not source:
        raise InvalidInput('"document" needs "document_url" or "image_url". "file_id" works only over plain HTTP.')
    document = {"url": source, "pages": request.pages_from_one()}
    wanted = {
        "figures": request.include_image_base64 and request.image_limit != 0,
        "confidence": bool(request.confidence_scores_granularity),
    }
    extracted = {"header": request.extract_header, "footer": request.extract_footer}
    options = MistralOptions(
        worker.services.settings.pdf_dpi,
        request.image_limit,
        request.image_min_size,
        request.table_format,
        frozenset(name for name, chosen in extracted.items() if chosen),
        request.include_blocks,
        request.confidence_scores_granularity,
    )

    async def pages() -> Json:
        return await off_loop(mistral_json, await read_pages(worker, order, request, document | wanted), options)

    if not request.document_annotation_format:
        return await pages()
    schema = request.document_annotation_format.json_schema.wanted
    extract = document | {"schema": schema, "evidence": False, "password": request.password}
    both = await gather_all([pages(), worker.result_of(replace(order, input=extract))])
    response, annotation = cast(tuple[Json, Extraction], both)
    (record,) = annotation.records
    all_warnings = (*annotation.summary.warnings, *record.warnings)
    warnings = [each for each in warnings_json(all_warnings) if each not in response["warnings"]]
    require_whole(request, annotation.summary, record.warnings)
    return response | {
        "document_annotation": json.dumps(record.data, ensure_ascii=False),
        "verdict": worst([response["verdict"], annotation.verdict]),
        "complete": response["complete"] and annotation.complete,
        "warnings": response["warnings"] + warnings,
    }
