"""Gives symbols names that are safe to share between shards and that do not shift when the source is edited."""

import hashlib
import re
from collections.abc import Container, Mapping

from parpm.llvm.library_facts import library_function_names
from parpm.llvm.module import Module
from parpm.llvm.symbols import Symbol, find, local_symbols, rename_all
from parpm.shards.boundary.assembly import is_temporary
from parpm.shards.boundary.summary import Summary
from parpm.shards.text.grammar import is_edited_rust_file, panic_location, up_to_label_address, without_names
from parpm.support.ir_strings import unescape

# Under this name globalopt does not see the list. With only some constructors in its shard,
# it would run one at compile time ahead of others that it cannot see.
CONSTRUCTORS = b"parpm.global_ctors"
REAL_CONSTRUCTORS = b"llvm.global_ctors"

_NUMBERING = re.compile(rb"[.\d]+$|^anon\..*")
_HELPER_NAME = re.compile(rb"(?:\.L)?(parpm\.[0-9a-f]{12}\.\d+)")


def rename_for_sharding(module: Module, spelled_out: Container[bytes] = ()) -> dict[bytes, bytes]:
    """Rename what needs it, but for the `spelled_out` names that assembly may use. Maps new names to old."""
    originals: dict[bytes, bytes] = {}
    uses: dict[bytes, int] = {}
    for symbol, name in _named_locals(module):
        if _is_used_as_text(symbol, name, spelled_out):
            # Its stand-in would pass for the library's.
            if symbol.is_function and name in library_function_names():
                symbol.add_attribute(b"nobuiltin")
        elif not name or _needs_another(symbol, name):
            stem = _stable_name(module, symbol, name)
            uses[stem] = uses.get(stem, 0) + 1
            symbol.rename(b"%s.%d" % (stem, uses[stem]))
            originals[symbol.name] = name
    if constructors := find(module, REAL_CONSTRUCTORS):
        constructors.rename(CONSTRUCTORS)
        originals[CONSTRUCTORS] = REAL_CONSTRUCTORS
    return originals


def wrongly_renamed(summary: Summary, originals: Mapping[bytes, bytes], spelled_out: Container[bytes]) -> bool:
    """Whether `rename_for_sharding` would have left one of these alone, had it known what is `spelled_out`."""
    privacy = ((old, summary[new].linkage == b"private") for new, old in originals.items() if old and new in summary)
    return any(linker_name(old, private) in spelled_out for old, private in privacy)


def name_for_line(function: bytes, number: int) -> bytes:
    """The name of the stand-in for one of the line numbers that a function passes on."""
    return b"%s.%d" % (_helper_stem(b"\0" + function), number)


def reveal_constructors(module: Module) -> None:
    rename_all(module, {CONSTRUCTORS: REAL_CONSTRUCTORS})


def linker_name(name: bytes, private: bool) -> bytes:
    """What code generation calls a symbol."""
    return name[1:] if name.startswith(b"\x01") else b".L" + name if private else name


def restore_names(name: bytes, originals: Mapping[bytes, bytes]) -> bytes:
    """A symbol's or a section's name in the object. Code generation builds many of those from another symbol's."""
    return _HELPER_NAME.sub(lambda found: originals.get(found[1], found[0]), name) if b"parpm." in name else name


def has_helper_name(name: bytes) -> bool:
    return b"parpm." in name and bool(_HELPER_NAME.search(name) or CONSTRUCTORS in name)


def _named_locals(module: Module) -> list[tuple[Symbol, bytes]]:
    named = [(symbol, symbol.name) for symbol in local_symbols(module)]
    for number, (symbol, name) in enumerate(named):
        if not name:
            # To print a constant that holds a symbol without a name, LLVM numbers the whole module.
            symbol.rename(b"parpm.unnamed.%d" % number)
    return named


def _is_used_as_text(symbol: Symbol, name: bytes, spelled_out: Container[bytes]) -> bool:
    """Passes and code generation call a library function by its name, and a static one serves in preference."""
    is_called = name in library_function_names() and not symbol.is_private
    return bool(name) and (is_called or linker_name(name, symbol.is_private) in spelled_out)


def _needs_another(symbol: Symbol, name: bytes) -> bool:
    """Other shards could not reach it, would take it for the C library's, or see its number shift."""
    if is_temporary(linker_name(name, symbol.is_private)) or name in library_function_names():
        return True
    return name.rpartition(b".")[2].isdigit()


def _stable_name(module: Module, symbol: Symbol, name: bytes) -> bytes:
    # Contents, not position: one more string literal renumbers every later `.str.N`.
    value = symbol.initialiser_text()
    file = find(module, unescape(location[0])) if (location := panic_location(value)) else None
    if location and file and is_edited_rust_file(file_name := file.initialiser_text()):
        # Without its line, and without rustc's name, which is a hash of that too.
        return _helper_stem(file_name + location[1])
    # Passes change the addresses of labels, and only in the part that has their function.
    return _helper_stem(_NUMBERING.sub(b"", name) + b"\0" + up_to_label_address(without_names(value)))


def _helper_stem(identity: bytes) -> bytes:
    return b"parpm." + hashlib.sha256(identity).hexdigest()[:12].encode()
