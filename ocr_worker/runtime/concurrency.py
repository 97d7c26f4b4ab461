"""Running coroutines side by side, so that none outlives its caller."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, TypeVarTuple

from ocr_worker.runtime.gates import Gate, Slot

T = TypeVar("T")
R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

# Apart from the loop's own threads, which stalled downloads can fill. More would only contend for the GIL.
_COMPUTING = ThreadPoolExecutor(4, "computing")


async def off_loop(function: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
    """For formatting and comparing text, which can take long enough to hold up other jobs."""
    return await asyncio.get_running_loop().run_in_executor(_COMPUTING, function, *arguments)


async def gather_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like asyncio.gather, but the first failure ends the rest, and no task outlives the call."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        # Not gather, which would cancel each task before we do. A second cancellation cuts short its clean-up.
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION) if tasks else (set(), set())
        return [task.result() for task in tasks if task in done]
    finally:
        await cancel(*tasks)


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    for task in tasks:
        task.cancel()
    if running := [task for task in tasks if not task.done()]:
        await asyncio.wait(running)
    for task in tasks:
        if not task.cancelled():
            task.exception()


async def in_order(
    items: Iterable[T], work: Callable[[T, Slot], Coroutine[Any, Any, R]], gate: Gate, owner: Hashable, ahead: int
) -> AsyncGenerator[R]:
    """Run `work` on each item as the gate allows, at most `ahead` items before the consumer."""
    started: asyncio.Queue[asyncio.Task[R] | None] = asyncio.Queue()
    unread: set[asyncio.Task[R]] = set()
    room = asyncio.Semaphore(ahead)

    async def feed() -> None:
        for item in items:
            await room.acquire()
            slot = await gate.request(owner).__aenter__()
            task = asyncio.create_task(work(item, slot))
            task.add_done_callback(slot.release)
            unread.add(task)
            started.put_nowait(task)
        started.put_nowait(None)

    feeder = asyncio.create_task(feed())
    try:
        while task := await started.get():
            result = await task
            unread.discard(task)
            room.release()
            yield result
    finally:
        await cancel(feeder, *unread)
