"""Predicts what the inliner will do, and from that which functions belong together and which must wait for which."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from parpm.shards.boundary.decision import BoundaryRules
from parpm.shards.boundary.summary import Definition, Summary
from parpm.shards.boundary.views import FORCED_VIEWS, OPTIMISED_VIEWS, View
from parpm.shards.text.instructions import CALL_WEIGHT
from parpm.support.graph import Clusters, postorder

# Weights, after the function's own callees are inlined. LLVM's threshold is about 45, but constant
# arguments and simplification bring many heavier functions under it.
_USUALLY_INLINED = 60
_OFTEN_INLINED = 130
_SOMETIMES_INLINED = 250
# At a hot call the threshold is about 600.
_INLINED_IF_HOT = 1800
_LAST_CALL_INLINED = 4500
_FEW_CALLS = 4
_LARGEST_ESTIMATE = 10**7


@dataclass
class Forecast:
    cost: dict[bytes, int]
    """The work that each symbol brings its shard, in module order. Symbols left out have no shard of their own."""
    references: dict[bytes, list[bytes]]
    """What each symbol names, once the calls that must be inlined are."""
    often_inlined: set[bytes] = field(default_factory=set)
    """Every caller should see these optimised."""
    sometimes_inlined: set[bytes] = field(default_factory=set)
    """A caller should see these optimised too, unless that makes other shards wait longer."""
    from_last_calls: dict[bytes, int] = field(default_factory=dict)
    """The part of each function's cost that comes from inlining the statics that only it calls."""


class _Body(NamedTuple):
    calls: dict[bytes, int]
    references: list[bytes]
    size: int
    weight: int


def without_inliner(summary: Summary) -> Forecast:
    cost = {name: definition.size for name, definition in summary.items()}
    return Forecast(cost, {name: definition.references for name, definition in summary.items()})


def with_inliner(summary: Summary, rules: BoundaryRules, shard_size: int) -> Forecast:
    """Forecast the work after inlining, and join in `rules.clusters` the functions that gain from one shard."""
    views = rules.views
    forced = {name for name, view in views.items() if view in FORCED_VIEWS}
    bodies = _inline_forced(summary, forced)
    order = [name for name in postorder(summary, lambda name: summary[name].calls) if views[name] is not View.COPY]
    call_sites: dict[bytes, int] = defaultdict(int)
    for name in order:
        for callee, count in bodies[name].calls.items():
            call_sites[callee] += count
    called_once = {
        name for name, count in call_sites.items() if count == 1 and summary[name].is_local
    } - rules.addressed
    inlinable = {name for name in order if summary[name].may_inline}
    size, weight, from_last_calls = _inline_the_rest(bodies, order, inlinable, called_once)

    # No shard waits for a function that is optimised already.
    importable = [name for name in order if views[name] in OPTIMISED_VIEWS]
    importable = [name for name in importable if name not in rules.simplified or views[name] is View.FOLDING]
    limits = {View.OPTIMISED: _OFTEN_INLINED, View.HOT: _INLINED_IF_HOT, View.FOLDING: _LARGEST_ESTIMATE}
    # Once the other calls to such a static are inlined, the inliner favours the last.
    few_calls = (name for name in importable if summary[name].is_local and call_sites[name] <= _FEW_CALLS)
    forecast = Forecast(
        cost={name: size[name] for name in summary if name in size},
        references={name: bodies[name].references for name in order},
        often_inlined={name for name in importable if weight[name] <= limits[views[name]]},
        sometimes_inlined={name for name in importable if weight[name] <= _SOMETIMES_INLINED},
        from_last_calls=from_last_calls,
    )
    forecast.often_inlined.update(filter(forecast.sometimes_inlined.__contains__, few_calls))
    if shard_size > 1:
        movable = [n for n in order if n in inlinable and summary[n].is_discardable and weight[n] <= _LAST_CALL_INLINED]
        _join_to_callers(rules.clusters, forecast, movable[::-1], called_once, shard_size)
    return forecast


def _inline_forced(summary: Summary, forced: set[bytes]) -> dict[bytes, _Body | Definition]:
    bodies: dict[bytes, _Body | Definition] = dict(summary)
    callers = [name for name, definition in summary.items() if not forced.isdisjoint(definition.calls)]
    for name in postorder(callers, lambda name: [callee for callee in summary[name].calls if callee in forced]):
        own = summary[name]
        size, weight = own.size, own.weight
        calls: dict[bytes, int] = defaultdict(int)
        named = dict.fromkeys(own.references)
        for callee, count in own.calls.items():
            if callee not in forced or callee == name:
                calls[callee] += count
                continue
            inlined = bodies[callee]
            for inner, times in inlined.calls.items():
                calls[inner] = min(calls[inner] + count * times, _LARGEST_ESTIMATE)
            named.update(dict.fromkeys(other for other in inlined.references if other not in forced))
            size += count * (inlined.size - 1)
            weight += count * (inlined.weight - CALL_WEIGHT)
        bodies[name] = _Body(calls, list(named), min(size, _LARGEST_ESTIMATE), min(weight, _LARGEST_ESTIMATE))
    return bodies


def _inline_the_rest(
    bodies: dict[bytes, _Body | Definition], order: list[bytes], inlinable: set[bytes], called_once: set[bytes]
) -> tuple[dict[bytes, int], dict[bytes, int], dict[bytes, int]]:
    """Each symbol's size and weight after the inliner, and how much of that size comes from last calls."""
    sizes: dict[bytes, int] = {}
    weights: dict[bytes, int] = {}
    from_last_calls: dict[bytes, int] = defaultdict(int)
    for name in order:
        body = bodies[name]
        size, weight = body.size, body.weight
        for callee, count in body.calls.items():
            limit = _LAST_CALL_INLINED if callee in called_once else _USUALLY_INLINED
            if callee in inlinable and weights.get(callee, limit + 1) <= limit:
                # Of a small function, little more survives than what the inliner charges for.
                size += count * (sizes[callee] if callee in called_once else min(sizes[callee], weights[callee]))
                weight += count * (weights[callee] - CALL_WEIGHT)
                if callee in called_once:
                    from_last_calls[name] += sizes[callee]
        sizes[name], weights[name] = min(size, _LARGEST_ESTIMATE), min(max(weight, 0), _LARGEST_ESTIMATE)
    return sizes, weights, from_last_calls


def _join_to_callers(
    clusters: Clusters, forecast: Forecast, callers_first: list[bytes], called_once: set[bytes], shard_size: int
) -> None:
    """Move a function to its users if they share a cluster: the inliner favours the last call to a static."""
    users: dict[bytes, list[bytes]] = defaultdict(list)
    total: Counter[bytes] = Counter()
    for name, cost in forecast.cost.items():
        total[clusters.leader(name)] += cost
        for other in forecast.references[name]:
            if other != name:
                users[other].append(name)
    for name in callers_first:
        hosts = set(map(clusters.leader, users[name]))
        guest = clusters.leader(name)
        # A user without a cost is a table, and no call comes from there.
        if len(hosts) != 1 or guest in hosts or not all(map(forecast.cost.__getitem__, users[name])):
            continue
        host = hosts.pop()
        if name in called_once or total[host] + total[guest] <= shard_size:
            clusters.join(host, guest)
            total[host] += total[guest]
