"""Shares out debug information, so that each global is described once and calls between shards keep theirs."""

import re
from collections import defaultdict
from collections.abc import Mapping

from parpm.shards.grammar import Header
from parpm.shards.listing import Listing

_REFERENCE = re.compile(rb"!\d+")
_UNIT_LISTS = re.compile(rb'("[^"]*")|, (enums|retainedTypes|globals|imports|macros): !\d+')
_FIELD = re.compile(rb'(\w+): ("[^"]*"|!\d+)|"[^"]*"')

UnitGlobals = dict[bytes, list[bytes]]
"""For each compile unit, the entries of its list of globals that one shard describes."""


def compile_units(listing: Listing) -> list[bytes]:
    return _REFERENCE.findall(listing.named_metadata.get(b"!llvm.dbg.cu", b""))


def described_variables(listing: Listing, name: bytes) -> list[bytes]:
    """The source variables that a global holds, whole or in part."""
    attachments = re.findall(rb", !dbg (!\d+)", listing.text(name).rpartition(b'"')[2])
    return [_fields(listing.node(expression))[b"var"] for expression in attachments]


def share_out_globals(listing: Listing, homes: Mapping[bytes, int], default: int) -> dict[int, UnitGlobals]:
    """Give each global's description to the shard that `homes` names for it or, failing that, for its scope."""
    shares: dict[int, UnitGlobals] = defaultdict(lambda: defaultdict(list))
    for unit in compile_units(listing):
        listed = _fields(listing.node(unit)).get(b"globals")
        for expression in _REFERENCE.findall(listing.node(listed)) if listed else ():
            variable = _fields(listing.node(expression))[b"var"]
            scope = _fields(listing.node(variable)).get(b"scope", b"")
            shares[homes.get(variable, homes.get(scope, default))][unit].append(expression)
    return shares


def trimmed_unit(unit: bytes, described: list[bytes], *, keep_lists: bool) -> bytes:
    """A compile unit with only these globals. Its other lists would otherwise be emitted by every shard."""

    def trim(found: re.Match[bytes]) -> bytes:
        if found[2] == b"globals":
            return b", globals: !{%s}" % b", ".join(described)
        return found[0] if found[1] or keep_lists else b""

    return _UNIT_LISTS.sub(trim, unit)


def declaration_attachment(listing: Listing, function: Header) -> bytes:
    """What a declaration of this function needs for calls to it to get call-site entries."""
    subprogram = function.properties().get(b"!dbg")
    if not subprogram:
        return b""
    fields = _fields(listing.node(subprogram))
    names = b"".join(b"%s: %s, " % (key, fields[key]) for key in (b"name", b"linkageName") if key in fields)
    return b"!dbg !DISubprogram(%sflags: DIFlagPrototyped, spFlags: DISPFlagOptimized) " % names


def _fields(node: bytes) -> dict[bytes, bytes]:
    return dict(_FIELD.findall(node))
