"""Z.ai's layout_parsing call, and the call of the glm-ocr SDK's own server."""

import time
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from ocr_worker.errors import InvalidInput
from ocr_worker.model.results import Reading
from ocr_worker.output.zai import sdk_server_json, zai_json
from ocr_worker.platforms.http.calls import Call, CallResponse
from ocr_worker.platforms.http.description import schema_of, takes
from ocr_worker.platforms.other_services import ForeignRequest, read_pages
from ocr_worker.runtime.concurrency import gather_all, off_loop
from ocr_worker.wire import Json

router = APIRouter(tags=["Z.ai"])

_PageNumber = Annotated[int, Field(ge=1, le=10**8)]


class ZaiRequest(ForeignRequest):
    file: str = Field(description="A URL, a data URL or base64.")
    start_page_id: _PageNumber = 1
    end_page_id: _PageNumber | None = None
    return_crop_images: bool = False
    need_layout_visualization: bool = Field(False, description="Ignored, because the SDK asks for it by default.")
    request_id: str | None = None
    user_id: str | None = None


class SdkServerRequest(ZaiRequest):
    """The SDK's cloud mode can be pointed at its server too, so this has the same fields."""

    file: str = ""
    images: str | Annotated[list[str], Field(max_length=64)] = ""


@router.post("/api/paas/v4/layout_parsing", **takes(schema_of(ZaiRequest)))
async def layout_parsing() -> Response:
    """Read a document. Boxes are in pixels."""
    return CallResponse(_layout_parsing)


@router.post("/glmocr/parse", **takes(schema_of(SdkServerRequest)))
async def sdk_parse() -> Response:
    """Read one document or several. Boxes are from 0 to 1000."""
    return CallResponse(_sdk_parse)


async def _layout_parsing(call: Call) -> Response:
    request = await call.foreign_request(ZaiRequest)
    reading = await _read(call, request, request.file)
    return await call.answer(_identity(call, request) | await off_loop(zai_json, reading))


async def _sdk_parse(call: Call) -> Response:
    request = await call.foreign_request(SdkServerRequest)
    sources = list(filter(None, [request.images] if isinstance(request.images, str) else request.images))
    if not (sources := sources or list(filter(None, [request.file]))):
        raise InvalidInput('there is nothing to read. Send "images" or "file".')
    readings = await gather_all(_read(call, request, source) for source in sources)
    return await call.answer(_identity(call, request) | await off_loop(sdk_server_json, readings))


async def _read(call: Call, request: ZaiRequest, source: str) -> Reading:
    pages = f"{request.start_page_id}-{request.end_page_id or ''}"
    fields = {"url": source, "pages": pages, "figures": request.return_crop_images}
    return await read_pages(call.server.worker, call.order, request, fields)


def _identity(call: Call, request: ZaiRequest) -> Json:
    return {"id": call.order.id, "created": int(time.time()), "request_id": request.request_id or call.order.id}
