"""Gives symbols names that are safe to share between shards and that do not shift when the source is edited."""

import hashlib
import re
from collections.abc import Container

from parpm.llvm.capi import library_function_names
from parpm.llvm.module import Module
from parpm.llvm.symbols import Symbol, find, rename_all, symbols
from parpm.shards.grammar import NAME

# Under this name globalopt does not see the list. With only some constructors in its shard,
# it would run one at compile time ahead of others that it cannot see.
CONSTRUCTORS = b"parpm.global_ctors"
_REAL_CONSTRUCTORS = b"llvm.global_ctors"

# Code generation calls these by name, and a static one serves in preference to the C library's.
_CALLED_BY_CODEGEN = (b"memcpy", b"memmove", b"memset")
_NUMBERING = re.compile(rb"[.\d]+$|^anon\..*")
_REFERENCE = re.compile(rb"@(?:%s)|%%(?:%s)" % (NAME, NAME))


def rename_for_sharding(module: Module, spelled_out: Container[bytes] = ()) -> dict[bytes, bytes]:
    """Rename what needs it, but for the `spelled_out` names that assembly may use. Maps new names to old."""
    originals: dict[bytes, bytes] = {}
    uses: dict[bytes, int] = {}
    library = library_function_names()
    for symbol in symbols(module):
        if not symbol.is_local:
            continue
        name = symbol.name
        if name in library and (name in spelled_out or name in _CALLED_BY_CODEGEN):
            if symbol.is_function:
                symbol.add_attribute(b"nobuiltin")
        elif name not in spelled_out and (not name or name in library or _is_unlisted(symbol, name)):
            # Once it is visible, a static `atoi` would be taken for the C library's.
            stem = _stable_name(symbol, name)
            uses[stem] = uses.get(stem, 0) + 1
            symbol.rename(b"%s.%d" % (stem, uses[stem]))
            originals[symbol.name] = name
    if constructors := find(module, _REAL_CONSTRUCTORS):
        constructors.rename(CONSTRUCTORS)
        originals[CONSTRUCTORS] = _REAL_CONSTRUCTORS
    return originals


def reveal_constructors(module: Module) -> None:
    rename_all(module, {CONSTRUCTORS: _REAL_CONSTRUCTORS})


def local_alias_name(name: bytes) -> bytes:
    """The hidden alias through which other shards bind directly to an exported symbol."""
    return b"parpm.local." + hashlib.sha256(name).hexdigest()[:24].encode()


def _is_unlisted(symbol: Symbol, name: bytes) -> bool:
    """Whether the assembler leaves the symbol out of the symbol table."""
    return symbol.is_private or name.removeprefix(b"\x01").startswith(b".L")


def _stable_name(symbol: Symbol, name: bytes) -> bytes:
    # Contents, not position: one more string literal renumbers every later `.str.N`.
    identity = _NUMBERING.sub(b"", name) + b"\0" + _REFERENCE.sub(b"", symbol.initialiser_text())
    return b"parpm." + hashlib.sha256(identity).hexdigest()[:12].encode()
