"""Turns a summarised module into a layout from which any worker can extract any shard."""

from typing import TypedDict

from parpm.options import DEFAULT_SHARD_SIZE
from parpm.shards.boundary.decision import BoundaryRules, Decision, SplitOptions
from parpm.shards.boundary.imports import original_reach
from parpm.shards.boundary.summary import Summary
from parpm.shards.boundary.together import HOME
from parpm.shards.boundary.views import ORIGINAL_TEXT
from parpm.shards.ipa.program import Program
from parpm.shards.partition.assignment import Shard, partition
from parpm.shards.partition.bottleneck import bottleneck
from parpm.shards.partition.clustering import with_inliner, without_inliner
from parpm.support.diagnostics import Diagnostic
from parpm.support.few_shards import FewShards

Named = tuple[list[int], list[int]]
"""What some symbols name in their code and values, and in their metadata, by position in the listing."""


class Layout(TypedDict):
    shards: list[Shard]
    home: int
    comdats: list[list[bytes]]
    named_by_shard: list[Named]
    named_by_symbol: dict[bytes, tuple[int, Named]]
    """For the symbols that other shards see as they were split, with the distance up to which they do."""
    unused_addresses: list[list[int]]
    """Each shard's functions of that kind that it keeps, so that its own passes cannot tell."""
    shows_constructors: bool
    lines: dict[bytes, int]
    """The value of each symbol that stands for a line of the source."""
    decision: Decision
    few_shards: FewShards | None


def lay_out(program: Program, split_options: SplitOptions, diagnostics: list[Diagnostic]) -> Layout:
    listing, summary = program.listing, program.summary
    rules = BoundaryRules(listing, summary, program.assembly, split_options)
    diagnostics += [Diagnostic("note", notice) for notice in rules.notices]
    rules.clusters.join(HOME, *program.with_constructors)
    size = split_options["shard_size"] or DEFAULT_SHARD_SIZE
    forecast = with_inliner(summary, rules, size) if split_options["inlines"] else without_inliner(summary)
    shards, home = partition(rules.clusters, forecast, size, program.positions)
    positions = {name: position for position, name in enumerate(listing.symbols)}

    def named_by(*names: bytes) -> Named:
        in_code = dict.fromkeys(other for name in names for other in summary[name].references)
        in_metadata = (other for name in names for other in summary[name].in_metadata if other in positions)
        return [positions[other] for other in in_code], [positions[other] for other in in_metadata]

    decision = rules.settle([shard["members"] for shard in shards], home)
    unused = (filter(program.has_unused_address.__contains__, kept) for kept in decision["kept"])
    return Layout(
        shards=shards,
        home=home,
        comdats=[_comdats(summary, shard) for shard in shards],
        named_by_shard=[named_by(*shard["members"]) for shard in shards],
        named_by_symbol={
            name: (original_reach(view, summary[name].weight), named_by(name))
            for name, view in rules.views.items()
            if view in ORIGINAL_TEXT
        },
        unused_addresses=[[positions[name] for name in names] for names in unused],
        shows_constructors=bool(program.with_constructors),
        lines=program.lines,
        decision=decision,
        few_shards=bottleneck(rules.clusters, forecast, len(shards), split_options),
    )


def _comdats(summary: Summary, shard: Shard) -> list[bytes]:
    return list(dict.fromkeys(b"$" + group for name in shard["members"] if (group := summary[name].comdat)))
