"""Bounded resources that all jobs share fairly."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Hashable, Iterable, Iterator
from typing import Any, Self, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Slot:
    """A place in a gate's queue, and then in the gate. Enter it to wait for that."""

    def __init__(self, gate: "Gate", owner: Hashable) -> None:
        self.gate, self.owner = gate, owner
        self.granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.held = self.overdue = False

    async def __aenter__(self) -> Self:
        try:
            await self.granted
        except asyncio.CancelledError:
            self.release()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self.release()

    def release(self, _: object = None) -> None:
        """Safe to call twice, before the grant, or as a callback."""
        self.granted.cancel()
        self.gate.take_back(self)


class Gate:
    """A semaphore that serves the owner who holds least first, and each owner in the order asked."""

    def __init__(self, size: int, *, one_each: bool = False) -> None:
        """With `one_each`, an owner who holds nothing never waits."""
        self.size, self._one_each = size, one_each
        self.in_use = 0
        self._held: Counter[Hashable] = Counter()
        self._overdue: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, deque[Slot]] = {}

    def request(self, owner: Hashable) -> Slot:
        slot = Slot(self, owner)
        self._waiting.setdefault(owner, deque()).append(slot)
        if self._one_each or self.in_use < self.size:
            self._grant()
        return slot

    @contextlib.contextmanager
    def request_all(self, owner: Hashable, count: int, in_place_of: Slot) -> Iterator[list[Slot]]:
        """Once the last of them is granted, `in_place_of` is released: a page makes room for the next."""
        slots = [self.request(owner) for _ in range(count)]
        if slots:
            slots[-1].granted.add_done_callback(in_place_of.release)
        try:
            yield slots
        finally:
            for slot in slots:
                slot.release()

    def mark_overdue(self, slot: Slot) -> None:
        """Give a stuck slot's room to other owners. Its own owner gets no more until it is released."""
        if slot.held:
            slot.overdue = True
            self._overdue[slot.owner] += 1
            self.take_back(slot, keep_overdue=True)

    def take_back(self, slot: Slot, *, keep_overdue: bool = False) -> None:
        if slot.held:
            slot.held = False
            self.in_use -= 1
            _count_down(self._held, slot.owner)
        elif slot.overdue and not keep_overdue:
            slot.overdue = False
            _count_down(self._overdue, slot.owner)
        self._grant()

    def _grant(self) -> None:
        while owners := [owner for owner in self._waiting if owner not in self._overdue]:
            owner = min(owners, key=self._held.__getitem__)
            if self.in_use >= self.size and not (self._one_each and owner not in self._held):
                return
            # Popped and put back last, so that owners who hold as much take turns.
            queue = self._waiting.pop(owner)
            slot = queue.popleft()
            if queue:
                self._waiting[owner] = queue
            if not slot.granted.done():
                slot.held = True
                self.in_use += 1
                self._held[owner] += 1
                slot.granted.set_result(None)


def _count_down(counts: Counter[Hashable], owner: Hashable) -> None:
    counts[owner] -= 1
    if not counts[owner]:
        del counts[owner]


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like asyncio.gather, but the first failure ends the rest, and no task outlives the call."""
    tasks = [asyncio.ensure_future(item) for item in work]
    try:
        return await asyncio.gather(*tasks)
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
