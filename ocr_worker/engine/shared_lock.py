"""Lets requests run side by side, or one at a time while we look for the one that crashes the engine."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class SharedExclusiveLock:
    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()
        self._waiting_alone = self._running_together = 0
        self._none_alone, self._none_together = asyncio.Event(), asyncio.Event()
        self._none_alone.set()
        self._none_together.set()

    @contextlib.asynccontextmanager
    async def shared(self) -> AsyncIterator[None]:
        """Waits until every request that has to run alone has done so."""
        while self._waiting_alone:
            await self._none_alone.wait()
        self._running_together += 1
        self._none_together.clear()
        try:
            yield
        finally:
            self._running_together -= 1
            if not self._running_together:
                self._none_together.set()

    @contextlib.asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        self._waiting_alone += 1
        self._none_alone.clear()
        try:
            async with self._one_at_a_time:
                await self._none_together.wait()
                yield
        finally:
            self._waiting_alone -= 1
            if not self._waiting_alone:
                self._none_alone.set()
