"""HTTP requests that wait out a busy or briefly absent service."""

import functools
import io
import json
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import aiohttp

from ocr_worker.errors import JobFailed, excerpt, redact_url
from ocr_worker.retries import TryAgain, is_temporary, retry, retry_after
from ocr_worker.wire import Json

_TRIES = 9


class Lost(TryAgain):
    """The platform has no result for the job, through no fault of the job's."""


class TimedOut(Exception):
    """The same job would run out of time again."""


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    # None unless the text is a JSON object.
    content: Json | None

    @property
    def is_our_error(self) -> bool:
        content = self.content or {}
        return isinstance(code := content.get("code"), str) and str(content.get("error")).startswith(f"{code}: ")


class Exchange:
    def __init__(self, notify: Callable[[str], None], *, has_other_endpoints: bool = False) -> None:
        """`notify` is told why nothing is moving. A job that could go elsewhere is not sent here again and again."""
        self.notify, self._has_other_endpoints = notify, has_other_endpoints

    @functools.cached_property
    def _session(self) -> aiohttp.ClientSession:
        # Proxies from the environment, and no total limit: a slow line needs minutes for 10 MB.
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_watched_socket),
            trust_env=any("proxy" in name.lower() for name in os.environ),
        )

    async def close(self) -> None:
        await self._session.close()

    async def request(
        self, url: str, body: bytes | None, key: str, *, method: str = "", runs_job: bool = False
    ) -> Reply:
        """The first reply that sending it again would not change. With `runs_job`, that may take any time."""
        headers = {"Content-Type": "application/json"} if body else {}
        headers |= {"Authorization": f"Bearer {key}"} if key else {}
        timeout = aiohttp.ClientTimeout(sock_connect=20, sock_read=None if runs_job else 120)
        send = functools.partial(
            self._session.request, method or ("POST" if body else "GET"), url, headers=headers, timeout=timeout
        )

        moves_on = self._has_other_endpoints and body is not None

        async def attempt() -> Reply:
            try:
                async with send(data=body and io.BytesIO(body)) as response:
                    reply = _reply(response.status, await response.text(errors="replace"))
            except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError, ValueError):
                message = f"{redact_url(url)} is no address, or the key is malformed."
                raise JobFailed("endpoint_refused", message) from None
            except (aiohttp.ClientError, TimeoutError) as error:
                raise TryAgain(type(error).__name__) from None
            if runs_job and reply.status in (504, 524):
                raise TimedOut(f"a proxy gave up waiting, with HTTP {reply.status}")
            if moves_on and reply.status == 429:
                raise JobFailed("busy", "the endpoint is full.")
            is_cut_off = reply.status == 200 and reply.content is None and reply.text.lstrip()[:1] in ("", "{")
            if reply.status == 429 or is_cut_off or (is_temporary(reply.status) and not reply.is_our_error):
                # Being told to slow down is no failure, however often.
                wait_s = min(120, retry_after(response.headers))
                raise TryAgain(f"HTTP {reply.status}", wait_s=wait_s, counts_as=reply.status != 429)
            return reply

        try:
            return await retry(attempt, tries=1 if moves_on else _TRIES, longest_pause_s=30, on_retry=self._say_why)
        except TryAgain as failure:
            raise JobFailed("endpoint_unreachable", f"{redact_url(url)} keeps failing with {failure}.") from None

    async def is_silent(self, url: str, seconds: float) -> bool:
        """A refused connection is no silence: a server that is shutting down still finishes its jobs."""
        try:
            async with self._session.get(url, timeout=aiohttp.ClientTimeout(total=seconds), allow_redirects=False):
                return False
        except (aiohttp.ClientError, TimeoutError) as error:
            return isinstance(error, TimeoutError)

    def _say_why(self, failure: TryAgain) -> None:
        self.notify(f"Trying again after {failure}." if failure.counts_as else "The endpoint is busy. Backing off.")

    async def whole_result(self, result: Json) -> Json:
        """The link is signed already, and the bucket must not see our key."""
        if "result_url" not in result:
            return result
        error = {name: result[name] for name in ("error", "code") if name in result}
        return expected(await self.request(result["result_url"], None, "")) | error


def expected(reply: Reply, key_advice: str = "") -> Json:
    """The reply's JSON, if it is a success."""
    if reply.status == 404:
        raise Lost("it has expired")
    if reply.status == 200 and reply.content is not None:
        return reply.content
    start = excerpt(reply.text, 200)
    if reply.status < 400:
        raise JobFailed("endpoint_refused", f"this is no endpoint of ours: it answered {start!r}. Check the address.")
    advice = key_advice if reply.status in (401, 403) else ""
    raise JobFailed("endpoint_refused", f"HTTP {reply.status}: {start} {advice}".rstrip())


def _reply(status: int, text: str) -> Reply:
    try:
        content = json.loads(text)
    except ValueError:
        content = None
    return Reply(status, text, content if isinstance(content, dict) else None)


def _watched_socket(address: Any) -> socket.socket:
    """A job over plain HTTP is silent until it ends, so only the kernel can tell that its server has vanished."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 6)):
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return connection
