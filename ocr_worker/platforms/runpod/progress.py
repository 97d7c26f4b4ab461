"""Reports of pages done. The SDK posts each from a thread, which could lose the race with the result."""

import asyncio
import threading
import time
from collections.abc import Callable

from ocr_worker.wire import Json

_EVERY_S = 3
# The SDK has given up on a POST by then.
_POST_S = 15


class ProgressReports:
    def __init__(self, progress_update: Callable[[Json, Json], None], job: Json) -> None:
        self._update, self._job = progress_update, job
        self._began = self._last = time.monotonic()
        self._posts: list[threading.Thread] = []

    def report(self, done: int, total: int) -> None:
        now = time.monotonic()
        seconds_left = (now - self._began) * (total - done) / done
        if now - self._last < _EVERY_S or seconds_left < 1 or any(each.is_alive() for each in self._posts):
            return
        self._last, before = now, set(threading.enumerate())
        self._update(self._job, {"pages_done": done, "pages_total": total})
        # The SDK does not return its thread. Transfers run on other kinds: timers, and threads that are no daemons.
        self._posts = [
            each
            for each in threading.enumerate()
            if each not in before and type(each) is threading.Thread and each.daemon
        ]

    async def finish(self) -> None:
        for post in self._posts:
            await asyncio.to_thread(post.join, _POST_S)
