"""Merges equal constants and equal functions, which `constmerge` and `mergefunc` find only within one shard."""

from collections import defaultdict
from collections.abc import Callable

from parpm.shards.boundary.arguments import add_call
from parpm.shards.boundary.summary import Definition
from parpm.shards.ipa.program import Program
from parpm.shards.text.metadata import without_debug_nodes
from parpm.shards.text.tokens import with_other_symbols
from parpm.support.graph import postorder

_HARMLESS_PROPERTIES = {b"align", b"!dbg"}


def merge_equal_constants(program: Program) -> None:
    _merge(program, lambda each: each.has_known_value)


def merge_equal_functions(program: Program) -> None:
    _merge(program, lambda each: each.is_function and not each.has_assembly and not each.is_opaque)


def _merge(program: Program, is_of_kind: Callable[[Definition], bool]) -> None:
    """Users come after what they name, so that they can become equal through it."""
    listing, summary = program.listing, program.summary
    fixed = program.used_out_of_sight.union(*(each.neighbours for each in summary.values()))
    candidates = {
        name: each
        for name, each in summary.items()
        if each.is_local and is_of_kind(each) and name not in fixed and not each.neighbours
        if _HARMLESS_PROPERTIES.issuperset(each.properties)
    }
    merged: dict[bytes, bytes] = {}
    alike: dict[object, list[bytes]] = defaultdict(list)
    first_with: dict[bytes, bytes] = {}

    def original_of(name: bytes) -> bytes:
        if (header := listing.header(name)) is None or header("unnamed").strip() != b"unnamed_addr":
            return name
        others = {other: merged[other] for other in summary[name].references if other in merged}
        return first_with.setdefault(
            with_other_symbols(without_debug_nodes(listing.piece(name)), others | {name: b""}), name
        )

    for name in postorder(candidates, lambda name: filter(candidates.__contains__, candidates[name].references)):
        each = candidates[name]
        names = tuple(merged.get(other, other) for other in each.references if other != name)
        # Most have no twin even by these, and their text is never read.
        twins = alike[
            each.size,
            each.weight,
            each.attributes,
            names,
            0 if names or each.is_function else len(listing.code(name)) - len(name),
        ]
        twins.append(name)
        if len(twins) == 2:
            original_of(twins[0])
        if len(twins) > 1 and (original := original_of(name)) != name:
            merged[name] = original
    for name, original in merged.items():
        if (passed := program.arguments.pop(name, None)) is not None:
            add_call(program.arguments, original, passed)
        del summary[name]
    program.replace_uses(merged)
    listing.drop(merged)
    listing.index["merged"] |= merged
