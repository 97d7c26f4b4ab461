"""Single HTTP exchanges with an OpenAI-compatible server, and what their failures mean."""

import asyncio
import contextlib
import json
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import aiohttp

from ocr_worker.errors import EngineRejected, RouteMissing, excerpt, without_secrets
from ocr_worker.retries import TryAgain, is_temporary
from ocr_worker.settings import Settings

CHAT = "/v1/chat/completions"
BATCH = f"{CHAT}/batch"
_TOKEN_COUNTERS = ("vllm:generation_tokens_total", "vllm:prompt_tokens_total")


class RequestTimedOut(TryAgain):
    pass


class Connection:
    def __init__(self, url: str, settings: Settings, api_servers: int = 1) -> None:
        self._url = url.rstrip("/").removesuffix("/v1")
        self._timeout_s = settings.request_timeout_s
        headers = {"Content-Type": "application/json"}
        self._key = settings.engine_api_key.get_secret_value() if settings.engine_api_key else ""
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        if api_servers > 1:
            # A connection stays with the server that accepted it. A new one goes to a server that has time.
            connector = aiohttp.TCPConnector(limit=0, force_close=True)
        else:
            # vLLM closes an idle connection after 5 s. Ours must close first, or a request can cross it.
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4)
        self._session = aiohttp.ClientSession(
            connector=connector,
            headers=headers,
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=self._timeout_s),
        )
        self.open_requests = 0
        # For an engine that takes few requests at once.
        self.places: asyncio.Semaphore | contextlib.nullcontext[None] = contextlib.nullcontext()
        # Requests that are open or between two tries, and whether one of them runs alone to see if it causes a crash.
        self.requests_at_risk, self.has_lone_request = 0, False
        self.last_progress = time.monotonic()

    async def close(self) -> None:
        """Fails every open request as lost."""
        await self._session.close()

    async def ask(self, path: str, body: bytes | None) -> dict[str, Any]:
        async with self.places, self._exchange(path, body) as response:
            answer = json.loads((await response.read()).decode(errors="replace"))
        if not isinstance(answer, dict) or (path in (CHAT, BATCH) and not answer.get("choices")):
            raise TryAgain("its answer held no completion")
        self.last_progress = time.monotonic()
        return answer

    async def stream(self, body: bytes) -> AsyncGenerator[dict[str, Any]]:
        async with self.places, self._exchange(CHAT, body) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for data in (line[5:].strip() for line in lines if line.startswith(b"data:")):
                    self.last_progress = time.monotonic()
                    if data == b"[DONE]":
                        return
                    event = json.loads(data.decode(errors="replace"))
                    # When its core dies, vLLM reports that inside a stream that began with HTTP 200.
                    if "error" in event:
                        raise TryAgain(self._message(data))
                    yield event
            raise TryAgain("its stream broke off")

    async def healthy(self) -> bool:
        status, _ = await self._get("/health")
        if status == 404:
            status, _ = await self._get("/v1/models")
        # A refusal is a sign of life too, and the first request will report it.
        return status in (200, 401, 403)

    async def version(self) -> str | None:
        _, text = await self._get("/version")
        return match[1] if (match := re.search(r'"version": ?"([^"]+)"', text)) else None

    async def owner(self) -> str:
        """Of its models, which tells what kind of server it is."""
        _, text = await self._get("/v1/models")
        return match[1] if (match := re.search(r'"owned_by": ?"([^"]+)"', text)) else ""

    async def token_counters(self) -> tuple[str, ...]:
        """vLLM's token counters, which move while it works on requests that have no answer yet."""
        _, text = await self._get("/metrics")
        return tuple(sorted(line for line in text.splitlines() if line.startswith(_TOKEN_COUNTERS)))

    async def _get(self, path: str) -> tuple[int, str]:
        if self._session.closed:
            return 0, ""
        try:
            async with self._session.get(self._url + path, timeout=aiohttp.ClientTimeout(total=3)) as response:
                return response.status, await response.text(errors="replace")
        except (aiohttp.ClientError, TimeoutError):
            return 0, ""

    @contextlib.asynccontextmanager
    async def _exchange(self, path: str, body: bytes | None) -> AsyncIterator[aiohttp.ClientResponse]:
        if self._session.closed:
            raise TryAgain("the connection was closed")
        if not self.open_requests:
            self.last_progress = time.monotonic()
        self.open_requests += 1
        try:
            async with self._session.request("POST" if body else "GET", self._url + path, data=body) as response:
                if response.status >= 400:
                    cause = f"HTTP {response.status}: {self._message(await response.read())}"
                    if is_temporary(response.status):
                        raise TryAgain(cause)
                    hint = " The model's name must be the one in MODEL_NAME." if response.status == 404 else ""
                    kind = RouteMissing if response.status in (404, 405) else EngineRejected
                    raise kind(f"the engine answered {cause.rstrip('.')}.{hint}")
                yield response
        except TimeoutError:
            # It counts twice: each one is minutes of a user's money.
            raise RequestTimedOut(f"no answer within REQUEST_TIMEOUT_S, {self._timeout_s:g} s", counts_as=2) from None
        except (aiohttp.ClientError, json.JSONDecodeError) as error:
            raise TryAgain(f"the connection failed with {type(error).__name__}") from None
        finally:
            self.open_requests -= 1

    def _message(self, body: bytes) -> str:
        try:
            answer = json.loads(body)
            message = excerpt(str(answer.get("error", answer)["message"]), 400)
        except (ValueError, AttributeError, KeyError, TypeError):
            message = excerpt(body.decode(errors="replace"), 200)
        return without_secrets(message, [self._key])
