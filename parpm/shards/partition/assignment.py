"""Assigns symbols to shards. A pure function of the summary: it never looks at the number of workers."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import TypedDict

from parpm.shards.boundary.together import HOME
from parpm.shards.partition.clustering import Forecast
from parpm.shards.partition.timetable import Booking, timetable
from parpm.support.graph import Clusters

# What a function costs before its first instruction.
_FUNCTION_OVERHEAD = 5

Edges = dict[bytes, dict[bytes, None]]


class Shard(TypedDict):
    members: list[bytes]
    waits_for: list[int]
    cost: int
    largest: list[bytes]


def partition(
    clusters: Clusters, forecast: Forecast, shard_size: int, often_changed: Iterable[bytes] = ()
) -> tuple[list[Shard], int]:
    """The shards, each after those that it waits for, and the index of the home shard.

    The variables that are `often_changed` get a shard without code, which costs little to compile again.
    """
    leader = {name: clusters.leader(name) for name in (*forecast.cost, HOME)}
    cost: dict[bytes, int] = {}
    for name, size in forecast.cost.items():
        if size or shard_size == 1:
            cost[leader[name]] = cost.get(leader[name], 0) + size + _FUNCTION_OVERHEAD
    needs, wants = _between_clusters(forecast, leader)
    bookings = timetable(cost, needs, shard_size) or [Booking([], 0, 0)]
    place = {cluster: index for index, booking in enumerate(bookings) for cluster in booking.clusters}

    shards = []
    for booked, start, _ in bookings:
        exporters = {place[wanted] for cluster in booked for wanted in wants[cluster]}
        waits_for = sorted(exporter for exporter in exporters if bookings[exporter].end <= start)
        work = sum(map(cost.__getitem__, booked))
        shards.append(Shard(members=[], waits_for=waits_for, cost=work, largest=[]))
    awaited = {exporter for shard in shards for exporter in shard["waits_for"]}
    home = place.setdefault(leader[HOME], min(set(range(len(shards))) - awaited))
    if len(shards) > 1 and (apart := [leader[name] for name in often_changed if leader[name] not in place]):
        place.update(dict.fromkeys(apart, len(shards)))
        shards.append(Shard(members=[], waits_for=[], cost=0, largest=[]))
    _place_data_with_users(forecast, leader, place)
    for name in forecast.cost:
        shards[place.get(leader[name], home)]["members"].append(name)
    for shard in shards:
        functions = (name for name in shard["members"] if forecast.cost[name])
        shard["largest"] = sorted(functions, key=lambda name: -forecast.cost[name])[:5]
    return shards, home


def _between_clusters(forecast: Forecast, leader: dict[bytes, bytes]) -> tuple[Edges, Edges]:
    """The clusters that each cluster must wait for, and those whose functions it may inline."""
    needs: Edges = defaultdict(dict)
    wants: Edges = defaultdict(dict)
    often, ever = forecast.often_inlined, forecast.often_inlined | forecast.sometimes_inlined
    for name, cost in forecast.cost.items():
        own = leader[name]
        for other in forecast.references[name] if cost else ():
            if other in ever and (exporter := leader[other]) != own:
                wants[own][exporter] = None
                if other in often:
                    needs[own][exporter] = None
    # A cluster that nothing waits for delays no other by waiting for all that it wants.
    wanted = {exporter for exporters in wants.values() for exporter in exporters}
    needs.update((cluster, exporters) for cluster, exporters in wants.items() if cluster not in wanted)
    return needs, wants


def _place_data_with_users(forecast: Forecast, leader: dict[bytes, bytes], place: dict[bytes, int]) -> None:
    """A variable goes to the shard of its first user, where it stays local if that is its only one."""
    unplaced = {name: leader[name] for name in forecast.cost if leader[name] not in place}
    members: dict[bytes, list[bytes]] = defaultdict(list)
    for name, cluster in unplaced.items():
        members[cluster].append(name)
    pending = deque(name for name in forecast.cost if name not in unplaced)
    while pending:
        name = pending.popleft()
        for used in map(unplaced.get, forecast.references[name]):
            if used is not None and used not in place:
                place[used] = place[leader[name]]
                pending.extend(members[used])
