"""Assigns symbols to shards. A pure function of the summary: it never looks at the number of workers."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import TypedDict

from parpm.shards.clustering import Forecast
from parpm.shards.graph import postorder
from parpm.shards.rules import HOME, Rules
from parpm.shards.timetable import Booking, timetable

DEFAULT_SHARD_SIZE = 6000
# What a function costs before its first instruction.
_FUNCTION_OVERHEAD = 5

Edges = dict[bytes, dict[bytes, None]]


class Shard(TypedDict):
    members: list[bytes]
    shared: list[bytes]
    """The members that other shards name."""
    waits_for: list[int]
    cost: int
    largest: list[bytes]


def partition(rules: Rules, forecast: Forecast, shard_size: int) -> tuple[list[Shard], int]:
    """The shards, each after those that it waits for, and the index of the home shard."""
    leader = {name: rules.clusters.leader(name) for name in (*forecast.cost, HOME)}
    cost: dict[bytes, int] = {}
    for name, size in forecast.cost.items():
        if size or shard_size == 1:
            cost[leader[name]] = cost.get(leader[name], 0) + size + _FUNCTION_OVERHEAD
    needs, wants = _between_clusters(forecast, leader)
    bookings = timetable(cost, needs, shard_size) or [Booking([], 0, 0)]
    place = {cluster: index for index, booking in enumerate(bookings) for cluster in booking.clusters}

    shards = []
    for clusters, start, _ in bookings:
        donors = {place[wanted] for cluster in clusters for wanted in wants[cluster]}
        waits_for = sorted(donor for donor in donors if bookings[donor].end <= start)
        work = sum(map(cost.__getitem__, clusters))
        shards.append(Shard(members=[], shared=[], waits_for=waits_for, cost=work, largest=[]))
    awaited = {donor for shard in shards for donor in shard["waits_for"]}
    home = place.setdefault(leader[HOME], min(set(range(len(shards))) - awaited))
    _place_data_with_users(forecast, leader, place)
    owner = {name: place.get(leader[name], home) for name in forecast.cost}

    shared = _named_from_outside(forecast, owner, len(shards))
    for name, index in owner.items():
        shards[index]["members"].append(name)
        if name in shared:
            shards[index]["shared"].append(name)
    for shard in shards:
        functions = (name for name in shard["members"] if forecast.cost[name])
        shard["largest"] = sorted(functions, key=lambda name: -forecast.cost[name])[:5]
    return shards, home


def owners(shards: Sequence[Shard]) -> dict[bytes, int]:
    return {name: index for index, shard in enumerate(shards) for name in shard["members"]}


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
    """The clusters that each cluster must wait for, and those whose functions it may inline."""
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
    # A cluster that nothing waits for delays no other by waiting for all that it wants.
    wanted = {donor for donors in wants.values() for donor in donors}
    needs.update((cluster, donors) for cluster, donors in wants.items() if cluster not in wanted)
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
