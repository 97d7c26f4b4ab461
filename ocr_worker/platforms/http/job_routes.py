"""Any job's input, as our own clients, Hugging Face's and OpenAI's send it."""

import asyncio
import json
from dataclasses import replace
from typing import Any

from fastapi import APIRouter, Response

from ocr_worker.errors import InvalidInput
from ocr_worker.model.findings import Finding
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.output.schema import ExtractResult, ParseResult
from ocr_worker.platforms.http.calls import Call, CallResponse
from ocr_worker.platforms.http.description import schema_of, takes
from ocr_worker.platforms.huggingface import job_input_of
from ocr_worker.tasks.routing import asks_to_stream
from ocr_worker.wire import Json

router = APIRouter(tags=["jobs"])

# In a form or a query, these may be JSON.
_JSON_FIELDS = {"schema", "messages"} | {
    name
    for name, kinds in (ParseFields.json_types() | ExtractFields.json_types()).items()
    if kinds.keys() & {"array", "object"}
}
_FORM = {"pages": {"type": "string"}, "structure": {"type": "boolean"}, "stream": {"type": "boolean"}}
_CHAT = {"type": "object", "required": ["messages"], "properties": {"messages": {"type": "array"}}}
_ANY_JOB = takes(
    {"anyOf": [schema_of(ParseFields), schema_of(ExtractFields), _CHAT]},
    _FORM,
    file=True,
    gives={"anyOf": [schema_of(ParseResult), schema_of(ExtractResult), {"type": "object"}]},
)


@router.post("/v1/run", **_ANY_JOB)
async def run() -> Response:
    """A job's input, bare or under "input"; or a file, with the fields beside it or in the query."""
    return CallResponse(_run)


@router.post("/", **_ANY_JOB)
async def run_for_hugging_face() -> Response:
    """The same, also under "inputs", with more fields under "parameters"."""
    return CallResponse(_run)


@router.post("/v1/chat/completions", **takes(_CHAT))
async def chat() -> Response:
    """OpenAI's chat completions."""
    return CallResponse(_chat)


@router.get("/v1/models")
async def models() -> Response:
    """The served model, as OpenAI lists models."""
    return CallResponse(_models, needs_place=False)


async def read_job_input(call: Call) -> Json:
    body, fields = call.body, _from_text(dict(call.request.query_params))
    if body.is_form:
        texts, uploads = await body.as_form()
        fields |= _from_text(texts)
    elif body.is_text:
        return fields | await _from_json(call)
    else:
        uploads = [await body.as_file()]
    sources = [call.source_for(upload.path) for upload in uploads]
    if sources and any(fields.get(name) for name in ("url", "image", "urls")):
        raise InvalidInput('send a file or "url", not both.')
    return fields | ({"url": sources[0]} if len(sources) == 1 else {"urls": sources} if sources else {})


async def _from_json(call: Call) -> Json:
    if call.body.start().startswith((b"http", b"data:", b"s3:")):
        return job_input_of(await asyncio.to_thread(call.body.as_bytes))
    if isinstance(sent := await call.json(), dict):
        beside = sorted(sent.keys() - {"input", "s3Config", "id"})[:20] if "input" in sent else []
        ignored = (Finding("unknown_field", f'"{name[:60]}" beside "input" was ignored.') for name in beside)
        call.order = replace(call.order, s3_config=sent.get("s3Config"), warnings=tuple(ignored))
        sent = sent.get("input", sent)
    return job_input_of(sent)


def _from_text(texts: dict[str, str]) -> Json:
    def value(name: str, text: str) -> Any:
        try:
            return json.loads(text) if name in _JSON_FIELDS and text.lstrip().startswith(("{", "[")) else text
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f'"{name}" is not valid JSON: {error}.') from None

    return {name: value(name, text) for name, text in texts.items()}


async def _run(call: Call) -> Response:
    job_input = await read_job_input(call)
    return await call.run(job_input, stream=asks_to_stream(job_input))


async def _chat(call: Call) -> Response:
    body = await call.json()
    job_input = {"openai_route": "/v1/chat/completions", "openai_input": body}
    return await call.run(job_input, stream=isinstance(body, dict) and asks_to_stream(body), ending=b"data: [DONE]\n\n")


async def _models(call: Call) -> Response:
    return await call.run({"openai_route": "/v1/models"})
