"""Generates one shard's object, with the symbols that other shards name made reachable."""

from typing import TypedDict

from parpm.llvm.module import Module
from parpm.llvm.symbols import find_all
from parpm.shards.grammar import unescape
from parpm.shards.naming import local_alias_name, reveal_constructors


class Boundary(TypedDict):
    """The symbols that cross between a shard and the others."""

    shared: list[bytes]
    aliased: list[bytes]
    """Exported dso_local symbols, its own or not. The linker allows a direct reference only to a hidden alias."""


def emit_shard(module: Module, boundary: Boundary) -> tuple[bytes, list[bytes]]:
    """The object, and the local symbols that it exports until the shards are linked."""
    # A symbol that only debug information names may be gone from its owner.
    module.run_passes("elim-avail-extern,strip-dead-prototypes")
    reveal_constructors(module)
    promoted = []
    for symbol in find_all(module, map(unescape, boundary["shared"])):
        if symbol.is_local:
            symbol.hide()
            promoted.append(symbol.name)
    for symbol in find_all(module, map(unescape, boundary["aliased"])):
        alias = local_alias_name(symbol.name)
        if symbol.is_declaration:
            symbol.rename(alias)
            symbol.hide()
        else:
            symbol.add_hidden_alias(alias)
            promoted.append(alias)
    return module.object_code(), promoted
