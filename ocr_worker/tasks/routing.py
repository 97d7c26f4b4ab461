"""Which task a job's input asks for."""

from typing import Any

from pydantic import ValidationError

from ocr_worker.errors import InvalidInput
from ocr_worker.options import FLAG
from ocr_worker.tasks import messages
from ocr_worker.wire import Json

TASKS = ("parse", "chat", "extract", "locate", "status")
_OPENAI_ROUTES = {"/v1/chat/completions": "chat", "/v1/models": "models"}
_SOURCES = {"url", "image", "urls"}


def route(job_input: Any, *, locates: bool, use_sdk: bool) -> tuple[str, Json]:
    """The task, and its fields."""
    if isinstance(job_input, str):
        return "parse", {"url": job_input}
    if not isinstance(job_input, dict):
        raise InvalidInput('"input" must be a source, or an object such as {"url": "https://…"}.')
    fields = {str(name).strip(): value for name, value in job_input.items() if value is not None}
    if "openai_route" in fields:
        task, body = _OPENAI_ROUTES.get(str(fields["openai_route"])), fields.get("openai_input") or {}
        if task is None or not isinstance(body, dict):
            raise InvalidInput(f"the OpenAI routes are {' and '.join(_OPENAI_ROUTES)}, each with a JSON object.")
        return task, body
    task = str(fields.pop("task", "")).strip().lower() or _implied_task(fields, locates, use_sdk)
    if task not in TASKS:
        raise InvalidInput(f'"task" must be one of {", ".join(TASKS)}.')
    if task in ("parse", "extract") and "messages" in fields and not fields.keys() & _SOURCES:
        # OpenAI's clients must name one.
        fields.pop("model", None)
        conversation = messages.checked(fields.pop("messages"))
        prompt = {"prompt": messages.text_of(conversation, "user")} if task == "parse" else {}
        fields = {"urls": messages.image_sources(conversation), **prompt, **fields}
    return task, fields


def asks_to_stream(fields: Json) -> bool:
    try:
        return FLAG.validate_python(fields.get("stream"))
    except ValidationError:
        return False


def _implied_task(fields: Json, locates: bool, use_sdk: bool) -> str:
    if "schema" in fields:
        return "extract"
    # In a chat body, "user" is OpenAI's name for the caller.
    if ("user" in fields and "messages" not in fields) or (locates and fields.keys() & {"image", "messages"}):
        return "locate"
    if fields.keys() & _SOURCES:
        return "parse"
    if "messages" in fields:
        return "parse" if use_sdk and messages.image_sources(messages.checked(fields["messages"])) else "chat"
    found = ", ".join(f'"{name[:40]}"' for name in list(fields)[:10]) or "no field"
    raise InvalidInput(f'there is nothing to read: the input has {found}. Send "url", "image", "urls" or "messages".')
