"""Turns a whole module into a listing and a layout from which any worker can extract any shard."""

from typing import TypedDict

from parpm.llvm.capi import library_function_names
from parpm.llvm.module import Module
from parpm.llvm.symbols import rename_all
from parpm.shards import debug_info
from parpm.shards.clustering import with_inliner, without_inliner
from parpm.shards.grammar import escape
from parpm.shards.listing import Listing
from parpm.shards.naming import rename_for_sharding
from parpm.shards.partition import DEFAULT_SHARD_SIZE, Shard, owners, partition
from parpm.shards.rules import Rules, find_rules, spelled_out_names
from parpm.shards.summary import Summary, has_flag

# Each shard's compile unit repeats the types that it uses, so with debug information fewer are better.
_DEBUG_SHARD_FACTOR = 4


class Layout(TypedDict):
    """Who owns what, and what else extraction must respect. `Rules` and `Forecast` explain the lists."""

    shards: list[Shard]
    home: int
    copied: list[bytes]
    forced: list[bytes]
    pinned: list[bytes]
    confined: list[bytes]
    interposable: list[bytes]
    shards_with_tied_assembly: list[int]
    shared_assembly: list[bytes]
    declared_everywhere: list[bytes]
    bound_locally: list[bytes]
    """Exported symbols that the module's own references must reach without the dynamic linker."""
    comdats: list[list[bytes]]
    described: list[debug_info.UnitLists]
    original_names: dict[bytes, bytes]
    linker_names: dict[bytes, bytes]
    """The original names that belong in the object's symbol table."""


class Brief(TypedDict):
    """What laying out needs to know besides the listing."""

    original_names: dict[bytes, bytes]
    shard_size: int | None
    inlines: bool
    everywhere: list[bytes]
    """Symbols that a pass may start to use in any function, so that every shard gets them."""
    has_debug_info: bool
    is_pic: bool


def list_module(module: Module) -> tuple[Listing, dict[bytes, bytes]]:
    """The module's text under the names that shards use, and the original of each name that changed."""
    originals = rename_for_sharding(module)
    listing = Listing.scan(module.text())
    lookalikes = {name: old for name, old in originals.items() if old in library_function_names()}
    spelled_out = spelled_out_names(listing) if lookalikes else set()
    if kept := {old for name, old in lookalikes.items() if name in spelled_out or old in spelled_out}:
        # Rare enough that printing twice beats walking every instruction to find assembly first.
        rename_all(module, originals)
        originals = rename_for_sharding(module, kept)
        listing = Listing.scan(module.text())
    return listing, originals


def lay_out(listing: Listing, summary: Summary, brief: Brief) -> Layout:
    rules = find_rules(listing, summary)
    size = brief["shard_size"] or DEFAULT_SHARD_SIZE
    forecast = with_inliner(summary, rules, size) if brief["inlines"] else without_inliner(summary)
    if brief["has_debug_info"] and not brief["shard_size"]:
        size *= _DEBUG_SHARD_FACTOR
    shards, home = partition(rules, forecast, size)

    owner, originals = owners(shards), brief["original_names"]
    renamed = {old: new for new, old in originals.items()}
    wanted = list(dict.fromkeys(escape(renamed.get(name, name)) for name in brief["everywhere"]))
    for name in wanted:
        if name in owner and name not in shards[owner[name]]["shared"]:
            shards[owner[name]]["shared"].append(name)
    shared_library = brief["is_pic"] and not has_flag(listing, b"PIE Level")
    return Layout(
        shards=shards,
        home=home,
        copied=sorted(forecast.copied),
        forced=list(forecast.forced),
        pinned=sorted(rules.pinned),
        confined=sorted(rules.confined),
        interposable=[name for name, definition in summary.items() if definition.interposable],
        shards_with_tied_assembly=_shards_with_tied_assembly(rules, owner),
        shared_assembly=rules.shared_assembly,
        declared_everywhere=[*_library_lookalikes(summary, owner), *wanted],
        bound_locally=[name for name, definition in summary.items() if definition.binds_locally and shared_library],
        comdats=[_comdats(summary, shard) for shard in shards],
        described=_described(listing, summary, owner, home, len(shards)),
        original_names=originals,
        linker_names={
            name: old
            for name, old in originals.items()
            if old and name in summary and summary[name].linkage == b"internal"
        },
    )


def _comdats(summary: Summary, shard: Shard) -> list[bytes]:
    return list(dict.fromkeys(b"$" + group for name in shard["members"] if (group := summary[name].comdat)))


def _library_lookalikes(summary: Summary, owner: dict[bytes, int]) -> list[bytes]:
    """Definitions with a library function's name, which the optimiser must see before it adds a call to one."""
    names = sorted(map(escape, library_function_names()))
    return [name for name in names if name in owner and not summary[name].is_discardable]


def _shards_with_tied_assembly(rules: Rules, owner: dict[bytes, int]) -> list[int]:
    return sorted({owner[name] for name in rules.tied_assembly if name in owner})


def _described(
    listing: Listing, summary: Summary, owner: dict[bytes, int], home: int, count: int
) -> list[debug_info.UnitLists]:
    homes: dict[bytes, int] = {}
    for name, index in owner.items():
        if attachment := summary[name].properties.get(b"!dbg"):
            nodes = [attachment] if summary[name].is_function else debug_info.described_variables(listing, name)
            homes.update(dict.fromkeys(nodes, index))
    shares = debug_info.share_out_lists(listing, homes, home)
    return [dict(shares.get(index, {})) for index in range(count)]
