"""Predicts what the inliner will do, and from that which functions belong together and which must wait for which."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from parpm.shards.graph import postorder
from parpm.shards.rules import Rules
from parpm.shards.summary import Definition, Summary

# Sizes in instructions, after the function's own callees are inlined.
_USUALLY_INLINED = 60
_WORTH_WAITING_FOR = 300
_LAST_CALL_INLINED = 3500
_CALL_SIZE = 2
_LARGEST_ESTIMATE = 10**7


@dataclass
class Forecast:
    cost: dict[bytes, int]
    """The work that each function brings its shard. Symbols left out have no shard of their own."""
    references: dict[bytes, list[bytes]]
    """What each symbol names, once the calls that must be inlined are."""
    awaited: dict[bytes, list[bytes]]
    """The callees that each function should see optimised."""
    copied: set[bytes]
    """Functions that every shard inlines from a private copy."""
    forced: dict[bytes, list[bytes]]
    """Functions that a shard must be able to inline without waiting for their owner, with what each names."""


def without_inliner(summary: Summary) -> Forecast:
    cost = {name: definition.size for name, definition in summary.items()}
    return Forecast(cost, {name: definition.references for name, definition in summary.items()}, {}, set(), {})


def with_inliner(summary: Summary, rules: Rules, shard_size: int) -> Forecast:
    """Also joins, in `rules.clusters`, the functions that gain from sharing a shard."""
    forced = {name for name, definition in summary.items() if definition.always_inline}
    forced.update(callee for definition in summary.values() for callee in definition.forces if callee in summary)
    forced = {name for name in forced - rules.pinned if summary[name].is_function}
    addressed = {name for definition in summary.values() for name in definition.addresses} | rules.anchored
    copied = {name for name in forced - addressed if summary[name].always_inline and _may_copy(summary[name])}

    order = postorder(summary, lambda name: summary[name].calls)
    calls, references, own_size = _inline_forced(summary, forced)
    order = [name for name in order if name not in copied]
    call_sites: Counter[bytes] = Counter()
    for name in order:
        call_sites.update(calls[name])
    called_once = {
        name for name, count in call_sites.items() if count == 1 and summary[name].is_local and name not in addressed
    }

    size: dict[bytes, int] = {}
    for name in order:
        total = own_size[name]
        for callee, count in calls[name].items():
            limit = _LAST_CALL_INLINED if callee in called_once else _USUALLY_INLINED
            if size.get(callee, limit + 1) <= limit and summary[callee].may_inline:
                total += count * max(size[callee] - _CALL_SIZE, 0)
        size[name] = min(total, _LARGEST_ESTIMATE)

    inlinable = {name for name in order if summary[name].may_inline} - rules.pinned - forced
    small = {name for name in inlinable if size[name] <= _WORTH_WAITING_FOR or _needs_constants(summary[name])}
    forecast = Forecast(
        cost={name: size[name] for name in summary if name in size},
        references=references,
        awaited={name: [other for other in references[name] if other in small] for name in order if size[name]},
        copied=copied,
        forced={name: summary[name].references for name in summary if name in forced},
    )
    if shard_size > 1:
        _join_to_callers(summary, rules, forecast, order, called_once, shard_size)
    return forecast


def _may_copy(function: Definition) -> bool:
    return function.is_discardable and not function.interposable and function.name not in function.calls


def _needs_constants(function: Definition) -> bool:
    """Such a function may compile only where its arguments are known."""
    return any(name.startswith(b"llvm.is.constant") for name in function.addresses)


def _inline_forced(
    summary: Summary, forced: set[bytes]
) -> tuple[dict[bytes, dict[bytes, int]], dict[bytes, list[bytes]], dict[bytes, int]]:
    """Each symbol's calls, references and size once its forced callees are part of it."""
    calls = {name: definition.calls for name, definition in summary.items()}
    references = {name: definition.references for name, definition in summary.items()}
    size = {name: definition.size for name, definition in summary.items()}
    callers = [name for name, definition in summary.items() if not forced.isdisjoint(definition.calls)]
    for name in postorder(callers, lambda name: [callee for callee in summary[name].calls if callee in forced]):
        merged: Counter[bytes] = Counter()
        named = dict.fromkeys(references[name])
        for callee, count in summary[name].calls.items():
            if callee in forced and callee != name:
                merged.update({inner: min(count * times, _LARGEST_ESTIMATE) for inner, times in calls[callee].items()})
                named.update(dict.fromkeys(references[callee]))
                size[name] = min(size[name] + count * max(size[callee] - _CALL_SIZE, 0), _LARGEST_ESTIMATE)
            else:
                merged[callee] += count
        calls[name], references[name] = merged, list(named)
    return calls, references, size


def _join_to_callers(
    summary: Summary, rules: Rules, forecast: Forecast, order: list[bytes], called_once: set[bytes], shard_size: int
) -> None:
    """Move a function to its users if they share a cluster: the inliner favours the last call to a static."""
    clusters = rules.clusters
    users: dict[bytes, list[bytes]] = defaultdict(list)
    weight: Counter[bytes] = Counter()
    for name in order:
        weight[clusters.leader(name)] += forecast.cost[name]
        for other in forecast.references[name]:
            if other != name:
                users[other].append(name)
    for name in reversed(order):
        definition = summary[name]
        if not (definition.may_inline and definition.is_discardable and forecast.cost[name] <= _LAST_CALL_INLINED):
            continue
        hosts = {clusters.leader(user) for user in users[name]}
        guest = clusters.leader(name)
        if len(hosts) != 1 or guest in hosts or not all(summary[user].is_function for user in users[name]):
            continue
        host = hosts.pop()
        if name in called_once or weight[host] + weight[guest] <= shard_size:
            clusters.join(host, guest)
            weight[host] += weight[guest]
