"""Decides whose work runs next when there is more of it than there are workers."""

import heapq
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

import trio


class Turns:
    """A free turn goes to the holder that has the fewest, and within it to the highest priority."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._held: Counter[Hashable] = Counter()
        self._waiting: dict[Hashable, list[tuple[float, int, trio.Event]]] = {}
        self._arrivals = itertools.count()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting.values()))

    @property
    def free(self) -> int:
        return self.capacity - self._held.total() - self.waiting

    @asynccontextmanager
    async def take(self, holder: Hashable, priority: float) -> AsyncIterator[None]:
        granted = trio.Event()
        request = (-priority, next(self._arrivals), granted)
        heapq.heappush(self._waiting.setdefault(holder, []), request)
        try:
            # Requests made together must all be in before the first is granted.
            await trio.lowlevel.checkpoint()
            self._grant()
            await granted.wait()
            yield
            # So must the requests of the tasks that the holder has just woken.
            await trio.lowlevel.checkpoint()
            await trio.lowlevel.checkpoint()
        finally:
            if granted.is_set():
                self._held -= Counter([holder])
            else:
                self._withdraw(holder, request)
            self._grant()

    def _withdraw(self, holder: Hashable, request: tuple[float, int, trio.Event]) -> None:
        queue = self._waiting[holder]
        queue.remove(request)
        heapq.heapify(queue)
        if not queue:
            del self._waiting[holder]

    def _grant(self) -> None:
        while self._waiting and self._held.total() < self.capacity:
            holder = min(self._waiting, key=self._held.__getitem__)
            # Going to the back makes holders that have equally many take turns.
            queue = self._waiting.pop(holder)
            heapq.heappop(queue)[2].set()
            self._held[holder] += 1
            if queue:
                self._waiting[holder] = queue
