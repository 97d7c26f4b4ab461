"""The places for running jobs, and the bounded wait for one."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator

from ocr_worker.errors import Busy
from ocr_worker.settings import Settings


class AdmissionControl:
    def __init__(self, settings: Settings) -> None:
        self._free, self._wait_s = asyncio.Semaphore(settings.concurrency), settings.max_wait_s
        self._most_admitted = settings.concurrency + settings.max_waiting_jobs
        self._admitted = self.running = 0

    @property
    def waiting(self) -> int:
        """Those whose body is still arriving count too."""
        return self._admitted - self.running

    @contextlib.contextmanager
    def admit(self) -> Iterator[None]:
        if self._admitted >= self._most_admitted:
            raise Busy("MAX_WAITING_JOBS requests are waiting already. Try again, or add a server.")
        self._admitted += 1
        try:
            yield
        finally:
            self._admitted -= 1

    @contextlib.asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._wait_s):
                await self._free.acquire()
        except TimeoutError:
            raise Busy(
                f"no place came free within MAX_WAIT_S, {self._wait_s:g} s. Try again, or add a server."
            ) from None
        self.running += 1
        try:
            yield
        finally:
            self.running -= 1
            self._free.release()
