"""Finds what keeps a partition from using more than a few cores."""

from collections import Counter
from collections.abc import Mapping

from parpm.options import SMALL_MODULE
from parpm.shards.boundary.decision import SplitOptions
from parpm.shards.partition.clustering import Forecast
from parpm.support import few_shards
from parpm.support.errors import readable
from parpm.support.few_shards import FewShards
from parpm.support.graph import Clusters
from parpm.support.ir_strings import unescape

_FEW = 4


def bottleneck(clusters: Clusters, forecast: Forecast, shards: int, split_options: SplitOptions) -> FewShards | None:
    """What keeps the work to a few cores, or None if it can keep more of them busy."""
    functions = {name: cost for name, cost in forecast.cost.items() if cost}
    if not functions:
        return few_shards.small(None)
    work: Counter[bytes] = Counter()
    for name, cost in functions.items():
        work[clusters.leader(name)] += cost
    ((heaviest, its_work),) = work.most_common(1)
    share = its_work / work.total()
    if share * _FEW < 1 or its_work <= SMALL_MODULE:
        return few_shards.small(_largest(functions, split_options)) if shards < _FEW else None
    members = {name: cost for name, cost in functions.items() if clusters.leader(name) == heaviest}
    function = _largest(members, split_options)
    # An inlined function counts once by itself and once in its caller, so they make at most half.
    if 3 * sum(forecast.from_last_calls.get(name, 0) for name in members) >= its_work:
        return few_shards.inlining(function, share, is_limited=split_options["growth_limit"] is not None)
    if 2 * max(members.values()) >= its_work:
        may_have_grown = not split_options["inlines"] and split_options["growth_limit"] is None
        return few_shards.large_function(function, share, may_have_grown=may_have_grown)
    return few_shards.tied(function, share)


def _largest(cost: Mapping[bytes, int], split_options: SplitOptions) -> str:
    """The costliest function, by the name that the user knows."""
    name = unescape(max(cost, key=cost.__getitem__))
    return readable(split_options["original_names"].get(name) or name)
