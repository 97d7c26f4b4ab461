"""The one loop that tries something again."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

T = TypeVar("T")


class TryAgain(Exception):
    """A failure that the same call may not meet again."""

    def __init__(self, cause: str, *, wait_s: float = 0, counts_as: int = 1) -> None:
        """`wait_s` is the pause that the other side asked for. It `counts_as` so many tries."""
        super().__init__(cause)
        self.wait_s, self.counts_as = wait_s, counts_as


async def retry(
    attempt: Callable[[], Awaitable[T]],
    *,
    tries: float = math.inf,
    seconds: float = math.inf,
    first_pause_s: float = 0.1,
    longest_pause_s: float = 10,
    on_retry: Callable[[TryAgain], object] = lambda _: None,
) -> T:
    """Each pause is about twice the last. Raises the last TryAgain when the tries or the seconds are used up."""
    deadline, pause = time.monotonic() + seconds, first_pause_s
    while True:
        try:
            return await attempt()
        except TryAgain as failure:
            tries, left = tries - failure.counts_as, deadline - time.monotonic()
            if tries <= 0 or left <= 0:
                raise
            on_retry(failure)
            await asyncio.sleep(min(left, max(failure.wait_s, pause * random.uniform(0.7, 1.3))))
        pause = min(longest_pause_s, 2 * pause)


def is_temporary(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def retry_after(headers: Mapping[str, str]) -> int:
    return int(wait) if (wait := headers.get("Retry-After", "")).isdecimal() else 0
