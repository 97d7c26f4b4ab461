"""Requests that outlast a lost connection, a 500 or a restart of the engine.

After a crash, the requests that were lost go again one at a time. One that crashes the engine alone fails.
"""

import contextlib
import hashlib
import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import pydantic_core

from ocr_worker.engine.connection import BATCH, CHAT, Connection
from ocr_worker.engine.supervisor import Engine
from ocr_worker.errors import EngineRejected, EngineUnavailable, RouteMissing
from ocr_worker.retries import TryAgain, retry
from ocr_worker.runtime.concurrency import R
from ocr_worker.runtime.gates import Gate

_TRIES = 3


def image_part(data_url: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": data_url}}


def image_question(data_url: str, prompt: str) -> dict[str, Any]:
    return {"role": "user", "content": [image_part(data_url), *([{"type": "text", "text": prompt}] if prompt else [])]}


class EngineClient:
    def __init__(self, engine: Engine, crops_per_request: int) -> None:
        self._engine, self.crops_per_request = engine, crops_per_request
        # It has room for any number of requests, but one that must run alone takes all of it.
        self._room = Gate(sys.maxsize)
        # The digests of the requests that were in a batch when the engine crashed.
        self._suspects: set[bytes] = set()
        # By the digest of a request that crashed the engine: the error to give if it comes again.
        self._crashers: dict[bytes, str] = {}

    async def complete(self, body: dict[str, Any]) -> dict[str, Any]:
        return await self._ask(CHAT, json.dumps(body).encode())

    async def complete_crop(self, body: dict[str, Any]) -> dict[str, Any]:
        """As `complete`, for a body whose text is valid Unicode. This encoder takes less than half the time."""
        return await self._ask(CHAT, pydantic_core.to_json(body))

    async def complete_crops(self, bodies: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Bodies that differ only in their messages and `max_tokens`, in one request.

        The response has a choice for each, in order. It is tried once. If that fails the response is empty, and
        `complete_crop` will find the one at fault.
        """
        roomiest = max(bodies, key=lambda body: body["max_tokens"])
        encoded = pydantic_core.to_json(roomiest | {"messages": [body["messages"] for body in bodies]})
        async with self._room.request(self):
            if self._crashers and not self._crashers.keys().isdisjoint(_digests(bodies)):
                return {}
            connection = await self._engine.ready()
            connection.requests_at_risk += 1
            try:
                response = await connection.ask(BATCH, encoded)
            except EngineRejected as error:
                if isinstance(error, RouteMissing):
                    self.crops_per_request = 1
                return {}
            except TryAgain:
                await self._engine.check(connection)
                if not self._engine.is_current(connection):
                    self._suspects.update(_digests(bodies))
                return {}
            finally:
                connection.requests_at_risk -= 1
        self._engine.note_answer()
        return response

    async def models(self) -> dict[str, Any]:
        return await self._ask("/v1/models", b"")

    async def stream(self, body: dict[str, Any], on_event: Callable[[dict[str, Any]], Awaitable[None]]) -> None:
        encoded = json.dumps(body).encode()

        async def send(connection: Connection) -> None:
            started = False
            try:
                async with contextlib.aclosing(connection.stream(encoded)) as events:
                    async for event in events:
                        started = True
                        await on_event(event)
            except TryAgain as error:
                # What was sent cannot be taken back, and a second answer need not begin as the first did.
                if started:
                    raise EngineUnavailable(f"the engine failed in mid-answer: {error}. Send the job again.") from None
                raise

        await self._through_restarts(send, encoded)

    async def _ask(self, path: str, body: bytes) -> dict[str, Any]:
        return await self._through_restarts(lambda connection: connection.ask(path, body or None), body)

    async def _through_restarts(self, send: Callable[[Connection], Awaitable[R]], body: bytes) -> R:
        is_suspect = bool(self._suspects) and (digest := hashlib.sha256(body).digest()) in self._suspects
        if is_suspect:
            self._suspects.remove(digest)
        for alone in (True,) if is_suspect else (False, True):
            async with self._room.request(self, self._room.size if alone else 1):
                if self._crashers and (known := self._crashers.get(hashlib.sha256(body).digest())):
                    raise EngineRejected(known)
                connection = await self._engine.ready()
                connection.has_lone_request = alone
                connection.requests_at_risk += 1
                try:
                    return await self._with_retries(send, connection)
                except _EngineCrashed:
                    pass
                finally:
                    connection.has_lone_request = False
                    connection.requests_at_risk -= 1
        await self._engine.ready()
        message = f"this request crashes the engine, also when it runs alone: {self._engine.last_trouble}"
        self._crashers[hashlib.sha256(body).digest()] = message
        raise EngineRejected(message)

    async def _with_retries(self, send: Callable[[Connection], Awaitable[R]], connection: Connection) -> R:
        def attempt() -> Awaitable[R]:
            if not self._engine.is_current(connection):
                raise _EngineCrashed
            return send(connection)

        try:
            answer = await retry(attempt, tries=_TRIES)
        except TryAgain as error:
            await self._engine.check(connection)
            if not self._engine.is_current(connection):
                raise _EngineCrashed from None
            raise EngineUnavailable(f"the engine keeps failing on this request: {error}. Try again later.") from None
        self._engine.note_answer()
        return answer


def _digests(bodies: Sequence[dict[str, Any]]) -> list[bytes]:
    return [hashlib.sha256(pydantic_core.to_json(body)).digest() for body in bodies]


class _EngineCrashed(Exception):
    pass
