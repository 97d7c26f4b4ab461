"""Mistral's OCR call, and the file calls that its clients make around it."""

import asyncio
import mimetypes
import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.responses import FileResponse, StreamingResponse

from ocr_worker.errors import InvalidInput
from ocr_worker.platforms.http.calls import Call, CallResponse
from ocr_worker.platforms.http.description import schema_of, takes
from ocr_worker.platforms.http.errors import json_response
from ocr_worker.platforms.http.uploads import Uploads
from ocr_worker.platforms.mistral import MistralRequest, answer_ocr
from ocr_worker.wire import Json

router = APIRouter(prefix="/v1", tags=["Mistral"])

# With any host: behind a load balancer, a server does not know the address that its callers use.
_SIGNED_URL = re.compile(r"https?://[^?]{1,500}/v1/files/(file-[0-9a-f-]+)/signed\?token=([0-9a-f-]+)")


@router.post("/ocr", **takes(schema_of(MistralRequest)))
async def ocr() -> Response:
    """Read a document."""
    return CallResponse(_ocr)


@router.post("/files", **takes(form={"purpose": {"enum": ["ocr"]}, "expiry": {"type": "integer", "minimum": 1}}))
async def upload() -> Response:
    """Keep a file for `expiry` hours, or at most UPLOAD_KEEP_S."""
    return CallResponse(_upload, needs_place=False)


@router.get("/files")
def list_files(
    request: Request, page: Annotated[int, Query(ge=0)] = 0, page_size: Annotated[int, Query(ge=1)] = 100
) -> Response:
    """The files that were uploaded with this key."""
    files = _uploads(request).all_facts(request.scope["caller"])
    data = list(map(_file_json, files[page * page_size : (page + 1) * page_size]))
    return json_response({"object": "list", "data": data, "total": len(files)})


@router.get("/files/{file_id}")
def describe_file(request: Request, file_id: str) -> Response:
    return json_response(_file_json(_own_file(request, file_id)) | {"deleted": False})


@router.delete("/files/{file_id}")
def delete_file(request: Request, file_id: str) -> Response:
    _uploads(request).delete(_own_file(request, file_id))
    return json_response({"id": file_id, "object": "file", "deleted": True})


@router.get("/files/{file_id}/url")
def signed_url(request: Request, file_id: str, expiry: Annotated[int, Query(ge=1, le=168)] = 24) -> Response:
    """An address that needs no key, for `expiry` hours."""
    token = _uploads(request).token(_own_file(request, file_id), expiry)
    return json_response({"url": f"{request.base_url}v1/files/{file_id}/signed?token={token}"})


@router.get("/files/{file_id}/content")
def file_content(request: Request, file_id: str) -> Response:
    return _download(_own_file(request, file_id))


@router.get("/files/{file_id}/signed")
def signed_content(request: Request, file_id: str, token: str) -> Response:
    return _download(_uploads(request).facts_by_token(file_id, token))


async def _ocr(call: Call) -> Response:
    request, uploads = await call.foreign_request(MistralRequest), _uploads(call.request)
    source, facts = request.document.url(), None
    if request.document.file_id:
        facts = await asyncio.to_thread(_own_file, call.request, request.document.file_id)
    elif signed := _SIGNED_URL.fullmatch(source or ""):
        facts = await asyncio.to_thread(uploads.facts_by_token, signed[1], signed[2])
    if facts:
        source = call.source_for(await asyncio.to_thread(uploads.copy, facts, call.body.folder / "upload"))
    response = await answer_ocr(call.server.worker, call.order, request, source)
    response["usage_info"]["doc_size_bytes"] = facts and facts["bytes"]
    return await call.answer(response)


async def _upload(call: Call) -> Response:
    fields, files = await call.body.as_form()
    if len(files) != 1:
        raise InvalidInput('send one file, in a field named "file".')
    if fields.get("purpose", "ocr") != "ocr":
        raise InvalidInput('"purpose" must be "ocr".')
    if not re.fullmatch(r"[1-9]\d{0,8}|", expiry := fields.get("expiry", "")):
        raise InvalidInput('"expiry" must be a whole number of hours.')
    owner, hours = call.request.scope["caller"], int(expiry) if expiry else None
    return json_response(_file_json(await asyncio.to_thread(_uploads(call.request).add, owner, files[0], hours)))


def _download(facts: Json) -> Response:
    async def send_file(call: Call) -> Response:
        uploads, path = _uploads(call.request), call.body.folder / "upload"
        # Never as its own type: a browser would run an uploaded page with this server's address.
        headers = {"X-Content-Type-Options": "nosniff"}
        file = FileResponse(path, 200, headers, "application/octet-stream", filename=facts["filename"] or "file")
        if chunks := await asyncio.to_thread(uploads.chunks, facts):
            return StreamingResponse(
                chunks, 200, {**file.headers, "content-length": str(facts["bytes"]), "accept-ranges": "none"}
            )
        await asyncio.to_thread(uploads.copy, facts, path)
        return file

    return CallResponse(send_file, needs_place=False)


def _uploads(request: Request) -> Uploads:
    uploads: Uploads = request.app.state.uploads
    return uploads


def _own_file(request: Request, file_id: str) -> Json:
    return _uploads(request).facts(request.scope["caller"], file_id)


def _file_json(facts: Json) -> Json:
    public = {key: facts[key] for key in ("id", "bytes", "created_at", "expires_at", "filename")}
    mimetype = mimetypes.types_map.get("." + facts["filename"].rpartition(".")[2].lower())
    return public | {
        "object": "file",
        "purpose": "ocr",
        "sample_type": "ocr_input",
        "source": "upload",
        "mimetype": mimetype,
    }
