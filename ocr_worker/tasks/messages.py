"""OpenAI chat messages: which images and text they hold, and what they may not hold."""

from collections.abc import Iterator
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.wire import Json


def checked(messages: Any) -> list[Json]:
    """Each part is built anew, so that it has no key from which vLLM would fetch something itself."""
    if not isinstance(messages, list) or not messages or not all(isinstance(each, dict) for each in messages):
        raise InvalidInput('"messages" must be a list of objects, each with "role" and "content".')
    for message in messages:
        if not isinstance(message.get("content"), str | list | None):
            raise InvalidInput('a message\'s "content" must be text or a list of parts.')
    return [
        each | {"content": list(map(_part, each["content"]))} if isinstance(each.get("content"), list) else each
        for each in messages
    ]


def image_sources(messages: list[Json]) -> list[str]:
    return [part["image_url"]["url"] for part in _parts(messages) if part["type"] == "image_url"]


def text_of(messages: list[Json], role: str) -> str:
    parts = _parts([message for message in messages if message.get("role", "user") == role])
    return "\n".join(part["text"] for part in parts if part["type"] == "text").strip()


def _parts(messages: list[Json]) -> Iterator[Json]:
    for message in messages:
        content = message.get("content") or []
        yield from [{"type": "text", "text": content}] if isinstance(content, str) else content


def _part(part: Any) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind = part.get("type") if isinstance(part, dict) else None
    if kind in ("text", "refusal") and isinstance(part.get(kind), str):
        return {"type": kind, kind: part[kind]}
    if kind in ("image_url", "image"):
        source = part.get(kind) or part.get("url")
        url = source.get("url") if isinstance(source, dict) else source
        if isinstance(url, str):
            return {"type": "image_url", "image_url": {"url": url}}
    raise InvalidInput(
        f'a content part of type {str(kind)[:40]!r} is malformed or unsupported. Send "text" and "image_url" parts.'
    )
