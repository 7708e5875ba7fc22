"""Turns a whole module into a listing and a layout from which any worker can extract any shard."""

from typing import TypedDict

from parpm.llvm.module import Module
from parpm.llvm.symbols import rename_all
from parpm.shards.boundary.assembly import Assembly, examine
from parpm.shards.boundary.decision import Brief, Decision, Terms, names_in_attributes
from parpm.shards.boundary.naming import rename_for_sharding, wrongly_renamed
from parpm.shards.boundary.summary import Summary
from parpm.shards.partition.assignment import DEFAULT_SHARD_SIZE, Shard, partition
from parpm.shards.partition.clustering import with_inliner, without_inliner
from parpm.shards.text.instructions import module_assembly, templates_in
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import compile_units
from parpm.support.diagnostics import Diagnostic

# Each shard's compile unit repeats the functions that it inlines and the file's statics, so with debug information
# fewer are better. These are the least and the most that a shard grows, and its instructions for each static.
_DEBUG_SHARD_FACTORS, _INSTRUCTIONS_PER_STATIC = (2, 4), 100
# Beyond that, this many for each keep the work linear.
_FEWEST_PER_STATIC = 10


class Layout(TypedDict):
    shards: list[Shard]
    home: int
    comdats: list[list[bytes]]
    decision: Decision


def list_module(module: Module) -> tuple[Listing, dict[bytes, bytes], Assembly]:
    """The module's text under the names that shards use, the original of each name that changed, and its assembly."""
    originals = rename_for_sharding(module)
    listing = Listing.scan(module.text())
    assembly = examine(module_assembly(listing), templates_in(listing), module.assemble)
    spelled_out = {*assembly["spelled_out"], *names_in_attributes(listing)}
    if wrongly_renamed(module, originals, spelled_out):
        # Rare enough that printing twice beats walking every instruction to find assembly first.
        rename_all(module, originals)
        originals = rename_for_sharding(module, spelled_out)
        listing = Listing.scan(module.text())
    return listing, originals, assembly


def lay_out(listing: Listing, summary: Summary, brief: Brief, diagnostics: list[Diagnostic]) -> Layout:
    terms = Terms(listing, summary, brief)
    diagnostics += [Diagnostic("note", notice) for notice in terms.notices]
    size = brief["shard_size"] or DEFAULT_SHARD_SIZE
    forecast = with_inliner(summary, terms, size) if brief["inlines"] else without_inliner(summary)
    if compile_units(listing) and not brief["shard_size"]:
        (least, most), statics = (size * factor for factor in _DEBUG_SHARD_FACTORS), terms.descriptions.repeated
        # In whole steps, so that one more static seldom changes every shard.
        wanted = statics * _INSTRUCTIONS_PER_STATIC // size * size
        size = max(least, min(wanted, most), statics * _FEWEST_PER_STATIC)
    shards, home = partition(terms.clusters, forecast, size)
    return Layout(
        shards=shards,
        home=home,
        comdats=[_comdats(summary, shard) for shard in shards],
        decision=terms.settle([shard["members"] for shard in shards], home),
    )


def _comdats(summary: Summary, shard: Shard) -> list[bytes]:
    return list(dict.fromkeys(b"$" + group for name in shard["members"] if (group := summary[name].comdat)))
