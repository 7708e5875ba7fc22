"""Compares a joined object with the module's own symbol table."""

from collections.abc import Iterator

from parpm.llvm.library_facts import library_function_names
from parpm.shards import elf
from parpm.shards.boundary.decision import Boundary
from parpm.shards.boundary.naming import has_helper_name
from parpm.shards.elf import ElfObject, Section, Symbol
from parpm.shards.text.grammar import Header, escape
from parpm.shards.text.listing import Listing
from parpm.shards.vocabulary import LINKAGES
from parpm.support.errors import Mismatch, readable
from parpm.support.ir_strings import unescape

_BINDINGS = {elf.GLOBAL: "global", elf.WEAK: "weak"}
_VISIBILITIES = {0: b"", 1: b"internal ", 2: b"hidden ", 3: b"protected "}
# With emulated thread-local storage, these stand in the object for a variable's descriptor and its first value.
_EMULATED = (b"__emutls_v.", b"__emutls_t.")
_MOST_SHOWN = 3


def check_object(joined: ElfObject, boundary: Boundary) -> None:
    if faults := list(_faults(joined, boundary)):
        more = f"; and {len(faults) - _MOST_SHOWN} more" if len(faults) > _MOST_SHOWN else ""
        raise Mismatch("; ".join(faults[:_MOST_SHOWN]) + more)


def ir_name(listing: Listing, name: bytes) -> bytes | None:
    """The module's symbol behind a name in the object."""
    if name in listing.symbols:
        return name
    spellings = [name, b"\x01" + name, *(name.removeprefix(prefix) for prefix in _EMULATED if name.startswith(prefix))]
    return next((known for known in map(escape, spellings) if known in listing.symbols), None)


def _faults(joined: ElfObject, boundary: Boundary) -> Iterator[str]:
    listing, exempt = boundary.listing, set(boundary.decision["changed_by_assembly"])
    names = [section.name for section in joined.sections] + [symbol.name for symbol in joined.symbols]
    yield from (f"the helper name {readable(name)} is left" for name in filter(has_helper_name, names))
    defined = set()
    for symbol in joined.symbols:
        name = ir_name(listing, symbol.name) if symbol.binding != elf.LOCAL else None
        if name is None or name in exempt or (header := listing.header(name)) is None:
            continue
        if symbol.place != elf.UNDEFINED:
            defined.add(name)
        if fault := _fault(listing, name, header, symbol):
            yield f"{readable(symbol.name)} {fault}"
    for name in boundary.decision["exported"]:
        if name not in defined and name not in exempt:
            yield f"the definition of {readable(name)} is lost"


def _fault(listing: Listing, name: bytes, header: Header, symbol: Symbol) -> str | None:
    linkage = LINKAGES[header.linkage]
    if symbol.place == elf.UNDEFINED:
        # Once a static `memcpy` is gone, code generation's calls go to the library's.
        is_outside = linkage.binding == "none" or (linkage.discardable and symbol.name in library_function_names())
        return None if is_outside else "is undefined, and the module defines it"
    if (binding := _BINDINGS.get(symbol.binding)) != linkage.binding:
        return f"is {binding}, not {linkage.binding}"
    if _VISIBILITIES[symbol.other & elf.VISIBILITY] != header("visibility"):
        return "has another visibility"
    if symbol.name.startswith(_EMULATED) or header.kind in ("alias", "ifunc"):
        return None
    if (symbol.place == elf.COMMON) != (header.linkage == b"common"):
        return "is common in only one of them"
    return None if _group_in_object(symbol) == _group_in_module(listing, name, header) else "is in another group"


def _group_in_object(symbol: Symbol) -> tuple[bytes, bool] | None:
    group = symbol.place.group if isinstance(symbol.place, Section) else None
    return (group.signature.name, bool(group.flags & elf.COMDAT)) if group else None


def _group_in_module(listing: Listing, name: bytes, header: Header) -> tuple[bytes, bool] | None:
    if (group := header.properties().get(b"comdat")) is None:
        return None
    return unescape(group or name), listing.comdats[b"$" + (group or name)] != b"comdat nodeduplicate"
