"""Requests that outlast a lost connection, a 500 or a restart of the engine."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator
from typing import Any

from ocr_worker.engine.connection import CHAT, Connection, RequestLost, RequestTimedOut
from ocr_worker.engine.supervisor import Engine
from ocr_worker.errors import EngineUnavailable

_TRIES = 3


def image_part(data_url: str) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": data_url}}


def image_question(data_url: str, prompt: str) -> dict[str, Any]:
    return {"role": "user", "content": [image_part(data_url), {"type": "text", "text": prompt}]}


def answer_text(response: dict[str, Any]) -> str:
    return str(response["choices"][0].get("message", {}).get("content") or "")


class EngineClient:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def complete(self, body: dict[str, Any]) -> dict[str, Any]:
        return await self._ask(CHAT, json.dumps(body).encode())

    async def models(self) -> dict[str, Any]:
        return await self._ask("/v1/models", None)

    async def stream(self, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any]]:
        failures, started = 0, False
        while True:
            connection = await self._engine.ready()
            try:
                async with contextlib.aclosing(connection.stream(json.dumps(body).encode())) as events:
                    async for event in events:
                        started = True
                        yield event
                return
            except RequestLost as error:
                # What was sent cannot be taken back, and a second answer need not begin as the first did.
                if started:
                    raise EngineUnavailable(f"the engine failed in mid-answer: {error}. Send the job again.") from None
                failures = await self._recover(connection, error, failures)

    async def _ask(self, path: str, body: bytes | None) -> dict[str, Any]:
        failures = 0
        while True:
            connection = await self._engine.ready()
            try:
                return await connection.ask(path, body)
            except RequestLost as error:
                failures = await self._recover(connection, error, failures)

    async def _recover(self, connection: Connection, error: RequestLost, failures: int) -> int:
        """Wait until another try is due. Tries that a dying engine lost do not count."""
        # A timeout counts twice: each one is minutes of a user's money.
        failures += 2 if isinstance(error, RequestTimedOut) else 1
        if failures < _TRIES:
            await asyncio.sleep(0.1 * failures)
        else:
            await self._engine.check(connection)
        if not self._engine.is_current(connection):
            return 0
        if failures >= _TRIES:
            raise EngineUnavailable(f"the engine keeps failing on this request: {error}. Try again later.")
        return failures
