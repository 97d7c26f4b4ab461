"""Sits between a stream's producer and the platform, and merges what arrives while a POST is in flight."""

import asyncio
import json
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ocr_worker.errors import LimitExceeded
from ocr_worker.output.pieces import split_list, split_page, split_text
from ocr_worker.platforms.json_result import with_fewer_warnings
from ocr_worker.platforms.merging import finish_merge, is_delta, merge_into, split_delta
from ocr_worker.wire import Json, encode

# RunPod takes 1 MB. The rest is room for the SDK's envelope.
CHUNK_BYTES = 990_000
_MOST_PENDING_BYTES = 32_000_000


@dataclass(frozen=True)
class _Item:
    kind: str
    # Encoded now, to know the size and so that the producer can change its object later.
    data: bytes


class Collector:
    """For one producer and one consumer. Each item is encoded once and merged once."""

    def __init__(self, chunk_bytes: int = CHUNK_BYTES, warning_bytes: int = CHUNK_BYTES // 10) -> None:
        """`warning_bytes` is the room for warnings in a parse stream's closing chunk."""
        self.chunk_bytes, self._warning_bytes = chunk_bytes, warning_bytes
        self._items: deque[_Item] = deque()
        self._latest_progress: bytes | None = None
        self._pending_bytes = 0
        self._subject: tuple[str, Any] | None = None
        self._closed = False
        self._filled, self._drained = asyncio.Event(), asyncio.Event()

    async def put(self, chunk: Json) -> None:
        """Waits while two chunks' worth is pending."""
        kind = "error" if "error" in chunk else chunk.get("type") or ("delta" if is_delta(chunk) else "whole")
        if kind in ("delta", "pages"):
            subject = (kind, chunk.get("id"))
            self._subject = self._subject or subject
            if self._subject != subject:
                raise ValueError(f"a stream of {self._subject} cannot take {subject}")
        if kind == "progress":
            self._latest_progress = encode(chunk)
            self._filled.set()
            return
        if kind == "done":
            chunk = with_fewer_warnings(chunk, self._warning_bytes)
        for data in self._within_limit(kind, chunk):
            while self._pending_bytes > min(2 * self.chunk_bytes, _MOST_PENDING_BYTES):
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
        while not (self._items or self._latest_progress or self._closed):
            self._filled.clear()
            await self._filled.wait()
        merges = bool(self._items) and self._items[0].kind in ("delta", "pages")
        if self._latest_progress and not merges:
            progress, self._latest_progress = self._latest_progress, None
            return dict(json.loads(progress))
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
            merged = merge_into(merged, json.loads(data)) if merges else json.loads(data)
        self._drained.set()
        return dict(finish_merge(merged))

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
        elif kind in ("pdf", "file"):
            parts = split_text(chunk, kind, self.chunk_bytes - 100 - len(chunk.get("name", "")))
        elif isinstance(chunk.get(kind), list):
            parts = split_list(kind, chunk[kind], self.chunk_bytes - 100)
        else:
            parts = split_delta(chunk, self.chunk_bytes // 2) if kind == "delta" else [chunk]
        for data in map(encode, parts):
            if len(data) > self.chunk_bytes:
                raise LimitExceeded("the answer is too large for one stream chunk. Ask for less, or send a plain job.")
            yield data
