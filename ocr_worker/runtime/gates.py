"""Bounded resources that all jobs share fairly."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Self


class Slot:
    """A place in a gate's queue, and then in the gate. Enter it to wait for that."""

    def __init__(self, gate: "Gate", owner: Hashable, weight: int) -> None:
        self.gate, self.owner, self.weight = gate, owner, weight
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

    def request(self, owner: Hashable, weight: int = 1) -> Slot:
        """`weight` is how much of the gate's size it takes. One that is heavier than the whole gate runs alone."""
        slot = Slot(self, owner, min(weight, self.size))
        self._waiting.setdefault(owner, deque()).append(slot)
        if self._one_each or self.in_use < self.size:
            self._grant()
        return slot

    @contextlib.contextmanager
    def request_all(self, owner: Hashable, weights: Iterable[int], in_place_of: Slot) -> Iterator[list[Slot]]:
        """Once the last of them is granted, `in_place_of` is released: a page makes room for the next."""
        slots = [self.request(owner, weight) for weight in weights]
        if slots:
            slots[-1].granted.add_done_callback(in_place_of.release)
        try:
            yield slots
        finally:
            for slot in slots:
                slot.release()

    def mark_overdue(self, slot: Slot) -> None:
        """Give a stuck slot's room to other owners. Its own owner gets no more until it is released.

        Only so many can be overdue, or slow work would have no bound at all.
        """
        if slot.held and self._overdue.total() < max(2, self.size):
            slot.overdue = True
            self._overdue[slot.owner] += 1
            self.take_back(slot, keep_overdue=True)

    def take_back(self, slot: Slot, *, keep_overdue: bool = False) -> None:
        if slot.held:
            slot.held = False
            self.in_use -= slot.weight
            _count_down(self._held, slot.owner, slot.weight)
        elif slot.overdue and not keep_overdue:
            slot.overdue = False
            _count_down(self._overdue, slot.owner, 1)
        self._grant()

    def _grant(self) -> None:
        while owners := [owner for owner in self._waiting if owner not in self._overdue]:
            owner = min(owners, key=self._held.__getitem__)
            first = self._waiting[owner][0]
            fits = first.granted.done() or self.in_use + first.weight <= self.size
            if not fits and not (self._one_each and owner not in self._held):
                return
            # Popped and put back last, so that owners who hold as much take turns.
            queue = self._waiting.pop(owner)
            slot = queue.popleft()
            if queue:
                self._waiting[owner] = queue
            if not slot.granted.done():
                slot.held = True
                self.in_use += slot.weight
                self._held[owner] += slot.weight
                slot.granted.set_result(None)


def _count_down(counts: Counter[Hashable], owner: Hashable, amount: int) -> None:
    counts[owner] -= amount
    if not counts[owner]:
        del counts[owner]
