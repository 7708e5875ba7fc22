"""Turns a whole module into a listing and a layout from which any worker can extract any shard."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from parpm import packing
from parpm.llvm.capi import library_function_names
from parpm.llvm.module import Module
from parpm.llvm.symbols import rename_all
from parpm.shards import clustering, debug_info
from parpm.shards.grammar import escape
from parpm.shards.listing import Listing
from parpm.shards.naming import rename_for_sharding
from parpm.shards.partition import DEFAULT_SHARD_SIZE, Shard, owners, partition
from parpm.shards.rules import Rules, find_rules, obstacle, spelled_out_names
from parpm.shards.summary import Summary, has_flag, summarise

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


class Whole(NamedTuple):
    """The module stays in one piece, for this reason or because it makes only one shard."""

    reason: str | None


def split(
    module: Module,
    shard_size: int | None,
    listing_path: Path,
    layout_path: Path,
    *,
    inlines: bool,
    everywhere: Sequence[bytes],
) -> list[Shard] | Whole:
    """A pass may start to use the symbols in `everywhere` in any function, so every shard gets them."""
    originals = rename_for_sharding(module)
    listing, summary = _list(module)
    lookalikes = {name: old for name, old in originals.items() if old in library_function_names()}
    spelled_out = spelled_out_names(listing, summary) if lookalikes else set()
    if kept := {old for name, old in lookalikes.items() if name in spelled_out or old in spelled_out}:
        # Rare enough that printing twice beats walking every instruction to find assembly first.
        rename_all(module, originals)
        originals = rename_for_sharding(module, kept)
        listing, summary = _list(module)

    if reason := obstacle(listing, summary):
        rename_all(module, originals)
        return Whole(reason)
    rules = find_rules(listing, summary)
    cluster_size = shard_size or DEFAULT_SHARD_SIZE
    forecast = clustering.with_inliner(summary, rules, cluster_size) if inlines else clustering.without_inliner(summary)
    shard_size = shard_size or DEFAULT_SHARD_SIZE * (_DEBUG_SHARD_FACTOR if module.has_debug_info else 1)
    shards, home = partition(rules, forecast, shard_size)
    if len(shards) == 1:
        rename_all(module, originals)
        return Whole(None)

    owner = owners(shards)
    renamed = {old: new for new, old in originals.items()}
    wanted = list(dict.fromkeys(escape(renamed.get(name, name)) for name in everywhere))
    for name in wanted:
        if name in owner and name not in shards[owner[name]]["shared"]:
            shards[owner[name]]["shared"].append(name)
    shared_library = "-relocation-model=pic" in module.target["flags"] and not has_flag(listing, b"PIE Level")
    layout = Layout(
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
    listing.save(listing_path)
    packing.save(layout_path, layout)
    return shards


def _list(module: Module) -> tuple[Listing, Summary]:
    listing = Listing.scan(module.text())
    return listing, summarise(listing)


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
