"""Assigns symbols to shards. A pure function of the summary: it never looks at the number of workers."""

import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import accumulate
from typing import TypedDict

from parpm.shards.clustering import Forecast
from parpm.shards.graph import postorder
from parpm.shards.rules import HOME, Rules

DEFAULT_SHARD_SIZE = 6000
# Other shards wait for a level, so it is spread over about this many, down to a fraction of the usual size.
_SHARDS_IN_A_LEVEL = 3
_SMALLEST_SHARE = 8
# A module with less work than this many shards loses more to repeated imports than it gains from shorter levels.
_SMALL_MODULE_SHARDS = 40
# What a function costs before its first instruction.
_FUNCTION_OVERHEAD = 5
_FIRST_LEVELS = 3

Edges = dict[bytes, dict[bytes, None]]


class Shard(TypedDict):
    members: list[bytes]
    shared: list[bytes]
    """The members that other shards name."""
    waits_for: list[int]
    cost: int
    largest: list[bytes]


def partition(rules: Rules, forecast: Forecast, shard_size: int, *, few: bool = False) -> tuple[list[Shard], int]:
    """The shards, each after those that it waits for, and the index of the home shard.

    With `few`, the levels that others wait for are cut less finely.
    """
    leader = {name: rules.clusters.leader(name) for name in (*forecast.cost, HOME)}
    cost: dict[bytes, int] = {}
    for name, size in forecast.cost.items():
        if size or shard_size == 1:
            cost[leader[name]] = cost.get(leader[name], 0) + size + _FUNCTION_OVERHEAD
    needs, wants = _between_clusters(forecast, leader)

    level = _levels(cost, needs)
    few = few or sum(cost.values()) < _SMALL_MODULE_SHARDS * shard_size
    early, late = _runs(cost, level, wants, shard_size, shard_size // (2 if few else _SMALLEST_SHARE))
    runs = [*early, *late] or [[]]
    place = {cluster: index for index, run in enumerate(runs) for cluster in run}
    home = place.setdefault(leader[HOME], min(len(early), len(runs) - 1))
    _place_data_with_users(forecast, leader, place)
    owner = {name: place.get(leader[name], home) for name in forecast.cost}

    shards = [Shard(members=[], shared=[], waits_for=[], cost=0, largest=[]) for _ in runs]
    shared = _named_from_outside(forecast, owner, len(runs))
    for name, index in owner.items():
        shards[index]["members"].append(name)
        if name in shared:
            shards[index]["shared"].append(name)
    for index, (shard, run) in enumerate(zip(shards, runs, strict=True)):
        donors = (
            need for cluster in run for need in wants[cluster] if level[need] < level[cluster] or index >= len(early)
        )
        shard["waits_for"] = sorted({place[need] for need in donors if place[need] < min(index, len(early))})
        shard["cost"] = sum(cost[cluster] for cluster in run)
        functions = (name for name in shard["members"] if forecast.cost[name])
        shard["largest"] = sorted(functions, key=lambda name: -forecast.cost[name])[:5]
    return shards, home


def _named_from_outside(forecast: Forecast, owner: dict[bytes, int], count: int) -> set[bytes]:
    named: list[set[bytes]] = [set() for _ in range(count)]
    for name, index in owner.items():
        named[index].update(forecast.references[name])
    shared: set[bytes] = set()
    for index, names in enumerate(named):
        # A shard holds a copy of each forced function that it names, and so names what that one does.
        for copy in postorder(
            names & forecast.forced.keys(), lambda name: forecast.forced.keys() & forecast.forced[name]
        ):
            names.update(forecast.forced[copy])
        shared.update(name for name in names if owner.get(name, index) != index)
    return shared


def _between_clusters(forecast: Forecast, leader: dict[bytes, bytes]) -> tuple[Edges, Edges]:
    """The clusters whose functions each cluster often inlines, and those whose it may."""
    needs: Edges = defaultdict(dict)
    wants: Edges = defaultdict(dict)
    often, ever = forecast.often_inlined, forecast.often_inlined | forecast.sometimes_inlined
    for name, cost in forecast.cost.items():
        own = leader[name]
        for other in forecast.references[name] if cost else ():
            if other in ever and (donor := leader[other]) != own:
                wants[own][donor] = None
                if other in often:
                    needs[own][donor] = None
    return needs, wants


def _levels(clusters: Iterable[bytes], needs: Edges) -> dict[bytes, int]:
    level: dict[bytes, int] = {}
    for cluster in postorder(clusters, needs.__getitem__):
        # A need that has no level yet closes a cycle, and goes unmet.
        level[cluster] = 1 + max((level[need] for need in needs[cluster] if need in level), default=-1)
    return level


def _runs(
    cost: dict[bytes, int], level: dict[bytes, int], wants: Edges, shard_size: int, smallest: int
) -> tuple[list[list[bytes]], list[list[bytes]]]:
    """The clusters that others wait for, level by level, and then the rest, cut into runs of one shard each."""
    awaited = {cluster for wanted in wants.values() for cluster in wanted}
    by_level: dict[int, list[bytes]] = defaultdict(list)
    for cluster in cost:
        if cluster in awaited:
            by_level[level[cluster]].append(cluster)
    early: list[list[bytes]] = []
    room = 0
    for _, clusters in sorted(by_level.items()):
        total = sum(cost[cluster] for cluster in clusters)
        if total <= room:
            # Thin levels would run one after another anyway.
            early[-1] += clusters
            room -= total
        else:
            size = shard_size
            while size > max(total // _SHARDS_IN_A_LEVEL, smallest, 1):
                size //= 2
            early += _cut(clusters, cost, size)
            room = size - total

    def waits_long(cluster: bytes) -> bool:
        return any(level[wanted] >= _FIRST_LEVELS for wanted in wants[cluster])

    # Those that can start soon go together, to occupy the workers that the levels leave idle.
    rest = sorted((cluster for cluster in cost if cluster not in awaited), key=waits_long)
    return early, _cut(rest, cost, shard_size)


def _cut(clusters: list[bytes], cost: dict[bytes, int], size: int) -> list[list[bytes]]:
    """Cut before each cluster whose name has the lowest hash within half a shard of it.

    Filling shards in turn would let one edit move every later boundary; this way it moves only those nearby.
    """
    starts = list(accumulate((cost[cluster] for cluster in clusters), initial=0))
    hashes = [zlib.crc32(cluster) for cluster in clusters]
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


def _place_data_with_users(forecast: Forecast, leader: dict[bytes, bytes], place: dict[bytes, int]) -> None:
    """A variable goes to the shard of its first user, where it stays local if that is its only one."""
    members: dict[bytes, list[bytes]] = defaultdict(list)
    for name in forecast.cost:
        members[leader[name]].append(name)
    pending = deque(name for name in forecast.cost if leader[name] in place)
    while pending:
        name = pending.popleft()
        for other in forecast.references[name]:
            if other in leader and leader[other] not in place:
                place[leader[other]] = place[leader[name]]
                pending.extend(members[leader[other]])
