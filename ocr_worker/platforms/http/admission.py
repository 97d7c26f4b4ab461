"""The places for running jobs, and the bounded wait for one."""

import asyncio
import contextlib
from collections.abc import Awaitable

from ocr_worker.errors import Busy
from ocr_worker.settings import Settings

# A caller who keeps one write waiting for so long gives up its place.
_PATIENCE_S = 0.25


class CallerTooSlow(Exception):
    """It has stalled for longest, and others have stalled since. Their results are all held in memory."""


class AdmissionControl:
    """A request counts from its body's last byte to its result. A caller who is slow to send or to read does not."""

    def __init__(self, settings: Settings) -> None:
        self._free, self._wait_s = asyncio.Semaphore(settings.concurrency), settings.max_wait_s
        self._most_admitted, self._most_stalled = (
            settings.concurrency + settings.max_waiting_jobs,
            4 * settings.concurrency,
        )
        self.waiting = self.running = 0
        # The writes that are held up, from the oldest on.
        self._stalled: list[asyncio.Future[None]] = []

    def check_room(self) -> None:
        if self.waiting + self.running >= self._most_admitted:
            raise Busy("MAX_WAITING_JOBS requests are waiting already. Try again, or add a server.")

    async def take(self, *, has_begun: bool) -> None:
        """A job that `has_begun` waits as long as it must."""
        if not has_begun:
            self.check_room()
        self.waiting += 1
        try:
            async with asyncio.timeout(None if has_begun else self._wait_s):
                await self._free.acquire()
        except TimeoutError:
            raise Busy(
                f"no place came free within MAX_WAIT_S, {self._wait_s:g} s. Try again, or add a server."
            ) from None
        finally:
            self.waiting -= 1
        self.running += 1

    def release(self) -> None:
        self.running -= 1
        self._free.release()

    async def wait_out(self, write: asyncio.Future[None]) -> None:
        self._stalled.append(write)
        if len(self._stalled) > self._most_stalled:
            self._stalled.pop(0).cancel()
        try:
            await asyncio.wait([write])
        finally:
            with contextlib.suppress(ValueError):
                self._stalled.remove(write)
        if write.cancelled():
            raise CallerTooSlow


class Place:
    """One request's place. It starts out not taken."""

    def __init__(self, admission: AdmissionControl) -> None:
        self._admission, self._is_held, self._is_closed = admission, False, False

    async def take(self, *, has_begun: bool = False) -> None:
        await self._admission.take(has_begun=has_begun)
        self._is_held = True
        # A stream that is being cancelled can still get here.
        if self._is_closed:
            self.give_up()

    def close(self) -> None:
        """The request is over, and holds no place from now on."""
        self._is_closed = True
        self.give_up()

    def give_up(self) -> None:
        if self._is_held:
            self._is_held = False
            self._admission.release()

    async def while_writing(self, writing: Awaitable[None]) -> None:
        """A stream's job stops when its chunks are not taken, so another job can have its place until they are."""
        write, was_held = asyncio.ensure_future(writing), self._is_held
        try:
            if not (await asyncio.wait([write], timeout=_PATIENCE_S))[0]:
                self.give_up()
                await self._admission.wait_out(write)
                if was_held:
                    await self.take(has_begun=True)
            write.result()
        finally:
            write.cancel()
