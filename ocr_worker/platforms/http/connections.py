"""A limit on every wait for a caller, so that a slow or silent one costs only itself."""

import asyncio
import resource
import time
from collections.abc import Iterable
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol

# A connection may also have a file open, and jobs need theirs.
_FILES_PER_CONNECTION, _MOST_CONNECTIONS = 3, 4000


class WatchedConnection(AutoHTTPProtocol):  # type: ignore[misc,valid-type]
    """uvicorn itself closes only a connection that is idle between two requests."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        # When it last sent or took a byte; and when its next request's headers began, if they have.
        self.moved_at = time.monotonic()
        self._headers_began_at: float | None = self.moved_at
        self._unsent = 0
        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // _FILES_PER_CONNECTION
        if len(self.connections) > min(_MOST_CONNECTIONS, allowed if allowed > 0 else _MOST_CONNECTIONS):
            waiting = (each for each in self.connections if not each.waits_for_us and not each.transport.is_closing())
            min(waiting, key=lambda each: each.moved_at).transport.abort()

    def data_received(self, data: bytes) -> None:
        self.moved_at, request = time.monotonic(), self.cycle
        if not self._has_a_request and self._headers_began_at is None:
            self._headers_began_at = self.moved_at
        super().data_received(data)
        if self.cycle is not request:
            self._headers_began_at = None

    @property
    def waits_for_us(self) -> bool:
        return self._has_a_request and not self._owes_its_body and not self.transport.get_write_buffer_size()

    def drop_if_stalled(self, limit_s: float) -> None:
        now, unsent = time.monotonic(), self.transport.get_write_buffer_size()
        is_awaited = unsent or self._owes_its_body
        if (self._has_a_request and not is_awaited) or unsent < self._unsent or (unsent and not self._unsent):
            self.moved_at = now
        self._unsent = unsent
        # Headers get one limit for all their bytes, or a byte now and then would keep the connection for ever.
        since = self._headers_began_at or (self.moved_at if is_awaited else now)
        # A body gets longer, so that its caller is first told why.
        if now - since > limit_s * (1 if unsent or self._headers_began_at else 1.5):
            self.transport.abort()

    @property
    def _has_a_request(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete)

    @property
    def _owes_its_body(self) -> bool:
        return bool(self.cycle and self.cycle.more_body and not self.flow.read_paused)


def drop_stalled(connections: Iterable[Any], limit_s: float) -> None:
    for connection in list(connections):
        connection.drop_if_stalled(limit_s)
