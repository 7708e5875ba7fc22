"""Has the home shard describe each structure, and the other shards only refer to it.

C++ needs no more than a declaration, since a name means one type in the whole program. In C it does not, so each
structure becomes a type unit, which the join keeps from the home shard alone.
"""

import hashlib
from collections import Counter
from typing import TypedDict

from parpm.shards.boundary.summary import Summary
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import compile_units, fields, is_a, structure_definitions


class SharedTypes(TypedDict):
    identifiers: dict[bytes, bytes]
    """For each structure's node, the one that it is given. Empty in C++, where it has one."""
    needs_type_units: bool


def share_types(listing: Listing, summary: Summary) -> SharedTypes:
    """For a module with one compile unit."""
    unit = fields(listing, compile_units(listing)[0])
    language = unit.get(b"language") or unit.get(b"sourceLanguageName", b"")
    structures = {node: fields(listing, node) for node in structure_definitions(listing)}
    identifiers = {}
    if is_cpp := b"_C_plus_plus" in language:
        named = (node for node, known in structures.items() if b"identifier" in known and b"name" in known)
        identifiers = {node: b"" for node in named if _is_outside_functions(listing, structures[node])}
    # No two objects of a program define the same strong symbol, so that makes the identifiers this object's own.
    elif language.rstrip(b"0123456789").endswith(b"_C") and (
        strong := [n for n, d in summary.items() if not d.linkage]
    ):
        owner, seen = min(strong) + fields(listing, unit[b"file"])[b"filename"], Counter[bytes]()
        for node, known in sorted(structures.items(), key=lambda entry: int(entry[1].get(b"line", 0))):
            if b"scope" not in known and b"identifier" not in known:
                seen[name := known.get(b"name", b"") + known.get(b"size", b"")] += 1
                identifiers[node] = hashlib.sha256(b"%s%s %d" % (owner, name, seen[name])).hexdigest()[:32].encode()
    return SharedTypes(identifiers=identifiers, needs_type_units=bool(identifiers) and not is_cpp)


def _is_outside_functions(listing: Listing, known: dict[bytes, bytes]) -> bool:
    while (scope := known.get(b"scope", b"null")) != b"null":
        if not is_a(listing, scope, b"DINamespace", b"DICompositeType", b"DIFile", b"DICompileUnit"):
            return False
        known = fields(listing, scope)
    return True
