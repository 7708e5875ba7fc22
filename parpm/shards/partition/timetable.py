"""Packs clusters into shards by laying them out in time, on as many workers as they could use.

Large shards repeat the fewest imports, and small ones keep the shards that need them waiting least. So a cluster goes
into the largest shard that the chain of clusters after it can afford before a common deadline.
"""

import heapq
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import NamedTuple

from parpm.support.graph import postorder

# Time passes in ticks. A shard is meant to take all of these ticks, half of them, and so on down to one.
_TICKS_IN_A_SHARD = 4
# The deadline is the latest of a share of all the work, the longest chain with some slack, and a few shards.
_WORKERS_TO_FILL = 14
_CHAIN_SLACK = 1.2
_SHORTEST_DEADLINE = 5


class Booking(NamedTuple):
    """One shard's clusters, and the ticks at which it is expected to start and to end."""

    clusters: list[bytes]
    start: int
    end: int


def timetable(cost: Mapping[bytes, int], needs: Mapping[bytes, Iterable[bytes]], shard_size: int) -> list[Booking]:
    """Book the clusters, in order of their starts. Each is with or after all that it needs, except in a cycle."""
    return _Timetable(cost, needs, shard_size).fill()


class _Timetable:
    def __init__(self, cost: Mapping[bytes, int], needs: Mapping[bytes, Iterable[bytes]], shard_size: int) -> None:
        self.cost = {cluster: _roughly(work) for cluster, work in cost.items()}
        self.position = {cluster: index for index, cluster in enumerate(cost)}
        self.shard_size = shard_size
        self.users: dict[bytes, list[bytes]] = {}
        self.unplaced_needs = dict.fromkeys(cost, 0)
        for cluster in postorder(cost, needs.__getitem__):
            for need in needs[cluster]:
                # A need that has not been seen yet closes a cycle, and goes unmet.
                if need in self.users:
                    self.users[need].append(cluster)
                    self.unplaced_needs[cluster] += 1
            self.users[cluster] = []

        # Of the chains that start at each cluster: the most work in one, and the most clusters.
        self.chain_work, self.chain_length = dict(self.cost), dict.fromkeys(cost, 1)
        for cluster, users in reversed(self.users.items()):
            if users:
                self.chain_work[cluster] += max(map(self.chain_work.__getitem__, users))
                self.chain_length[cluster] += max(map(self.chain_length.__getitem__, users))
        longest = int(max(self.chain_work.values(), default=0) * _CHAIN_SLACK)
        self.deadline = _roughly(max(sum(cost.values()) // _WORKERS_TO_FILL, longest, _SHORTEST_DEADLINE * shard_size))

        self.ready_at = dict.fromkeys(cost, 0)
        self.waiting: dict[tuple[int, int], list[bytes]] = {}
        self.slots: list[tuple[int, int]] = []

    def fill(self) -> list[Booking]:
        for cluster, count in self.unplaced_needs.items():
            if not count:
                self._enqueue(cluster)
        bookings = []
        while self.slots:
            start, ticks = slot = heapq.heappop(self.slots)
            clusters = sorted(self.waiting.pop(slot), key=self.position.__getitem__)
            bookings += [self._book(run, start, ticks) for run in _cut(clusters, self.cost, self._work_in(ticks))]
        return bookings

    def _work_in(self, ticks: int) -> int:
        return ticks * self.shard_size // _TICKS_IN_A_SHARD

    def _affordable_ticks(self, cluster: bytes, now: int) -> int:
        """The chain's spare time is shared among its clusters. A shard starts at a multiple of its length."""
        spare = (self.deadline - self._work_in(now) - self.chain_work[cluster]) // self.chain_length[cluster]
        ticks = _TICKS_IN_A_SHARD
        while ticks > 1 and self._work_in(-now % ticks + ticks) > self.cost[cluster] + spare:
            ticks //= 2
        return ticks

    def _enqueue(self, cluster: bytes) -> None:
        now = self.ready_at[cluster]
        ticks = self._affordable_ticks(cluster, now)
        slot = (now + -now % ticks, ticks)
        if slot not in self.waiting:
            heapq.heappush(self.slots, slot)
        self.waiting.setdefault(slot, []).append(cluster)

    def _book(self, run: list[bytes], start: int, ticks: int) -> Booking:
        """While there is room, the shard also takes the clusters in a hurry that it alone kept waiting."""
        work, released = sum(map(self.cost.__getitem__, run)), []
        for cluster in run:
            for user in self.users[cluster]:
                self.unplaced_needs[user] -= 1
                if self.unplaced_needs[user]:
                    continue
                fits = self.ready_at[user] <= start and work + self.cost[user] <= self._work_in(ticks)
                if fits and self._affordable_ticks(user, start) <= ticks:
                    run.append(user)
                    work += self.cost[user]
                else:
                    released.append(user)
        end = start + max(1, round(work * _TICKS_IN_A_SHARD / self.shard_size))
        for cluster in run:
            for user in self.users[cluster]:
                self.ready_at[user] = max(self.ready_at[user], end)
        for user in released:
            self._enqueue(user)
        return Booking(run, start, end)


def _roughly(work: int) -> int:
    """Round to three binary digits, so that a small edit seldom changes the timetable."""
    return round(work / (unit := 1 << max(work.bit_length() - 3, 0))) * unit


def _cut(clusters: list[bytes], cost: Mapping[bytes, int], size: int) -> list[list[bytes]]:
    """Cut before each cluster whose name has the lowest hash within half a shard of it.

    Filling shards in turn would let one edit move every later boundary; this way it moves only those nearby.
    """
    starts = list(accumulate((cost[cluster] for cluster in clusters), initial=0))
    hashes = list(map(zlib.crc32, clusters))
    reach = size // 2
    runs: list[list[bytes]] = []
    for index, cluster in enumerate(clusters):
        inside = reach <= starts[index] <= starts[-1] - reach
        near = range(bisect_right(starts, starts[index] - reach), bisect_left(starts, starts[index] + reach))
        lowest = inside and all(hashes[index] <= hashes[other] for other in near if other < len(hashes))
        if not runs or lowest or max(cost[cluster], cost[clusters[index - 1]]) >= size:
            runs.append([])
        runs[-1].append(cluster)
    return runs
