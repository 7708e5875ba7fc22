"""Shares out debug information, so that each global is described once and calls between shards keep theirs."""

import re
from collections import defaultdict
from collections.abc import Mapping

from parpm.shards.grammar import Header
from parpm.shards.listing import Listing

_REFERENCE = re.compile(rb"!\d+")
_UNIT_LISTS = re.compile(rb'("[^"]*")|, (enums|retainedTypes|globals|imports|macros): !\d+')
_FIELD = re.compile(rb'(\w+): ("[^"]*"|!\d+)|"[^"]*"')

UnitLists = dict[bytes, dict[bytes, list[bytes]]]
"""For each compile unit, the entries of its `globals` and `imports` that one shard describes."""

# Each list that is shared out, and the field of an entry that says what the entry is about.
_SUBJECTS = {b"globals": b"var", b"imports": b"entity"}


def compile_units(listing: Listing) -> list[bytes]:
    return _REFERENCE.findall(listing.named_metadata.get(b"!llvm.dbg.cu", b""))


def described_variables(listing: Listing, name: bytes) -> list[bytes]:
    """The source variables that a global holds, whole or in part."""
    attachments = re.findall(rb", !dbg (!\d+)", listing.text(name).rpartition(b'"')[2])
    return [_fields(listing.node(expression))[b"var"] for expression in attachments]


def share_out_lists(listing: Listing, homes: Mapping[bytes, int], default: int) -> dict[int, UnitLists]:
    """Give each entry to the shard that `homes` names for its subject or, failing that, for the subject's scope."""
    shares: dict[int, UnitLists] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for unit in compile_units(listing):
        for field, subject_field in _SUBJECTS.items():
            listed = _fields(listing.node(unit)).get(field)
            for entry in _REFERENCE.findall(listing.node(listed)) if listed else ():
                subject = _fields(listing.node(entry)).get(subject_field, entry)
                while listing.node(subject).startswith(b"!DIImportedEntity") and subject != entry:
                    subject = _fields(listing.node(subject)).get(b"entity", entry)
                scope = _fields(listing.node(subject)).get(b"scope", b"")
                shares[homes.get(subject, homes.get(scope, default))][unit][field].append(entry)
    return shares


def trimmed_unit(unit: bytes, share: Mapping[bytes, list[bytes]], *, is_home: bool) -> bytes:
    """A compile unit with only this shard's share of its lists, which every shard would otherwise emit whole."""

    def trim(found: re.Match[bytes]) -> bytes:
        if found[2] in _SUBJECTS:
            return b", %s: !{%s}" % (found[2], b", ".join(share.get(found[2], [])))
        return found[0] if found[1] or is_home else b""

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
