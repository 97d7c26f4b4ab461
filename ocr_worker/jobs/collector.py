"""Sits between a stream's producer and the platform, and merges what arrives while a POST is in flight."""

import asyncio
import json
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ocr_worker.errors import LimitExceeded
from ocr_worker.output.pieces import slices, split_page
from ocr_worker.output.wire import Json, encode

# RunPod takes 1 MB. The rest is room for the SDK's envelope.
CHUNK_BYTES = 990_000
_TEXT_FIELDS = frozenset({"content", "reasoning", "reasoning_content", "refusal", "arguments", "text"})
_LISTS_BY_INDEX = frozenset({"choices", "tool_calls"})
_LATEST_WINS = frozenset({"usage", "prompt_token_ids", "prompt_logprobs"})


@dataclass(frozen=True)
class _Item:
    kind: str
    # Encoded at once: that measures it, and parts it from the producer's object.
    data: bytes


class Collector:
    """For one producer and one consumer. Each item is encoded once and merged once."""

    def __init__(self, chunk_bytes: int = CHUNK_BYTES) -> None:
        self.chunk_bytes = chunk_bytes
        self._items: deque[_Item] = deque()
        self._snapshot: bytes | None = None
        self._pending_bytes = 0
        self._subject: tuple[str, Any] | None = None
        self._closed = False
        self._filled, self._drained = asyncio.Event(), asyncio.Event()

    async def put(self, chunk: Json) -> None:
        """Waits while two chunks' worth is pending."""
        kind = "error" if "error" in chunk else chunk.get("type") or ("delta" if _is_delta(chunk) else "whole")
        if kind in ("delta", "pages"):
            subject = (kind, chunk.get("id"))
            self._subject = self._subject or subject
            if self._subject != subject:
                raise ValueError(f"a stream of {self._subject} cannot take {subject}")
        if kind == "progress":
            self._snapshot = encode(chunk)
            self._filled.set()
            return
        for data in self._within_limit(kind, chunk):
            while self._pending_bytes > 2 * self.chunk_bytes:
                self._drained.clear()
                await self._drained.wait()
            self._items.append(_Item(kind, data))
            self._pending_bytes += len(data)
            self._filled.set()

    def close(self) -> None:
        self._closed = True
        self._filled.set()

    async def take(self) -> Json | None:
        """The next chunk, or None when the producer has closed and nothing is pending."""
        while not (self._items or self._snapshot or self._closed):
            self._filled.clear()
            await self._filled.wait()
        merges = bool(self._items) and self._items[0].kind in ("delta", "pages")
        if self._snapshot and not merges:
            snapshot, self._snapshot = self._snapshot, None
            return dict(json.loads(snapshot))
        if not self._items:
            return None
        kind, room = self._items[0].kind, self.chunk_bytes
        merged: Json = {}
        while (
            self._items and self._items[0].kind == kind and len(self._items[0].data) <= room and (merges or not merged)
        ):
            data = self._items.popleft().data
            room -= len(data)
            self._pending_bytes -= len(data)
            merged = _merge(merged, json.loads(data)) if merges else json.loads(data)
        self._drained.set()
        return dict(_finished(merged))

    def _within_limit(self, kind: str, chunk: Json) -> Iterator[bytes]:
        data = encode(chunk)
        if len(data) <= self.chunk_bytes:
            yield data
            return
        if kind == "pages":
            parts = [
                chunk | {"pages": [piece]}
                for page in chunk["pages"]
                for piece in split_page(page, self.chunk_bytes - 100)
            ]
        else:
            parts = _split_delta(chunk, self.chunk_bytes // 2) if kind == "delta" else [chunk]
        for data in map(encode, parts):
            if len(data) > self.chunk_bytes:
                raise LimitExceeded("the answer is too large for one stream chunk. Ask for less, or send a plain job.")
            yield data


def _is_delta(chunk: Json) -> bool:
    return "choices" in chunk and all("delta" in choice for choice in chunk["choices"])


def _split_delta(chunk: Json, room: int) -> list[Json]:
    """The text in slices, and then all else."""
    head = {key: value for key, value in chunk.items() if key != "usage"}
    parts = [
        head | {"choices": [{"index": choice["index"], "delta": {"content": text}}]}
        for choice in chunk["choices"]
        for text in slices(choice["delta"].get("content") or "", room)
    ]
    return [
        *parts,
        chunk | {"choices": [each | {"delta": each["delta"] | {"content": ""}} for each in chunk["choices"]]},
    ]


class _Text(list[str]):
    """A string in fragments, joined once at the end."""


class _ByIndex(dict[int, Json]):
    """A list whose entries merge by their "index"."""


def _merge(merged: Json, delta: Json) -> Json:
    for key, value in delta.items():
        held = merged.get(key)
        if value is None:
            merged.setdefault(key, None)
        elif key in _LATEST_WINS:
            merged[key] = value
        elif key in _LISTS_BY_INDEX:
            entries = merged[key] = held or _ByIndex()
            for entry in value:
                _merge(entries.setdefault(entry.get("index", 0), {}), entry)
        elif isinstance(value, dict):
            merged[key] = _merge(held or {}, value)
        elif isinstance(value, list):
            merged[key] = held or []
            merged[key].extend(value)
        elif key in _TEXT_FIELDS:
            merged[key] = held or _Text()
            merged[key].append(value)
        else:
            merged[key] = (held or 0) + value if key == "cumulative_logprob" else value
    return merged


def _finished(value: Any) -> Any:
    if isinstance(value, _Text):
        return "".join(value)
    if isinstance(value, _ByIndex):
        return [_finished(value[index]) for index in sorted(value)]
    return {key: _finished(item) for key, item in value.items()} if isinstance(value, dict) else value
