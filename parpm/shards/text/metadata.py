"""The forms in which LLVM prints module flags and debug information."""

import re
from collections.abc import Mapping, Sequence

from parpm.shards.text.grammar import Header
from parpm.shards.text.listing import Listing

FLAGS = b"!llvm.module.flags"
UNITS = b"!llvm.dbg.cu"

_REFERENCE = re.compile(rb"!\d+")
_FLAG = re.compile(rb'!\{i32 \d+, !"([^"]*)", (.*)\}')
_UNIT_LISTS = re.compile(rb'("[^"]*")|, (enums|retainedTypes|globals|imports|macros): !\d+')
_FIELD = re.compile(rb'(\w+): ("[^"]*"|!\d+|\w+)|"[^"]*"')
_STRUCTURE = re.compile(
    rb"\n(!\d++) = (?:distinct )?!DICompositeType\(tag: DW_TAG_(?:structure|class|union)_type[^\n]*, elements: "
)
_CONTENTS = re.compile(rb'("[^"]*+")|, (?:elements|vtableHolder): !\d++')
_TYPE_FLAGS = re.compile(rb'("[^"]*+")|, flags: [\w |]++')
_CUTOFF = re.compile(rb"!\{i32 (\d+), i64 (\d+),")
_ENTRY_COUNT = re.compile(rb'!\{!"function_entry_count", i64 (\d+)')
# In millionths of all counts, as `-profile-summary-cutoff-hot`.
_HOT_CUTOFF = 990_000
_DESCRIPTION = re.compile(rb", !dbg (!\d+)")


def references(node: bytes) -> list[bytes]:
    return _REFERENCE.findall(node)


def as_list(nodes: Sequence[bytes]) -> bytes:
    return b"!{%s}" % b", ".join(nodes)


def module_flags(listing: Listing) -> dict[bytes, tuple[bytes, bytes]]:
    """For each flag's node, its name and its value."""
    nodes = references(listing.named_metadata.get(FLAGS, b""))
    return {node: (flag[1], flag[2]) for node in nodes if (flag := _FLAG.search(listing.node(node)))}


def has_flag(listing: Listing, name: bytes) -> bool:
    """Whether the module has this integer flag, and not as zero."""
    return any(flag == name and value != b"i32 0" for flag, value in module_flags(listing).values())


def compile_units(listing: Listing) -> list[bytes]:
    return references(listing.named_metadata.get(UNITS, b""))


def fields(listing: Listing, node: bytes) -> dict[bytes, bytes]:
    return dict(_FIELD.findall(listing.node(node)))


def is_a(listing: Listing, node: bytes, *kinds: bytes) -> bool:
    return listing.node(node).removeprefix(b"distinct ").startswith(kinds, 1)


def descriptions(variable: Header) -> list[bytes]:
    """The nodes that say which source variables a global holds, whole or in part."""
    return _DESCRIPTION.findall(variable.tail.rpartition(b'"')[2])


def with_lists(unit: bytes, lists: Mapping[bytes, Sequence[bytes] | None]) -> bytes:
    """A compile unit with other entries in these lists, and without those that are None."""

    def replace(found: re.Match[bytes]) -> bytes:
        if found[2] not in lists:
            return found[0]
        entries = lists[found[2]]
        return b"" if entries is None else b", %s: %s" % (found[2], as_list(entries))

    absent = (name for name, entries in lists.items() if entries and b", %s: " % name not in unit)
    added = b"".join(b", %s: %s" % (name, as_list(lists[name] or ())) for name in absent)
    return _UNIT_LISTS.sub(replace, unit)[:-1] + added + b")"


def structure_definitions(listing: Listing) -> list[bytes]:
    return listing.find_in_nodes(_STRUCTURE)


def with_identifier(structure: bytes, identifier: bytes) -> bytes:
    return b'%s, identifier: "%s")' % (structure[:-1], identifier) if identifier else structure


def without_members(structure: bytes) -> bytes:
    return _CONTENTS.sub(lambda found: found[1] or b"", structure)


def as_declaration(structure: bytes) -> bytes:
    """It keeps its size, which passes need in order to follow a variable's pieces."""
    return _TYPE_FLAGS.sub(lambda found: found[1] or b"", without_members(structure))[:-1] + b", flags: DIFlagFwdDecl)"


def declaration_attachment(listing: Listing, function: Header) -> bytes:
    """What a declaration of this function needs for calls to it to get call-site entries."""
    subprogram = function.properties().get(b"!dbg")
    if not subprogram:
        return b""
    known = fields(listing, subprogram)
    names = b"".join(b"%s: %s, " % (key, known[key]) for key in (b"name", b"linkageName") if key in known)
    rest = b"type: !DISubroutineType(types: null), flags: DIFlagPrototyped, spFlags: DISPFlagOptimized"
    return b"!dbg !DISubprogram(%s%s) " % (names, rest)


def hot_count(listing: Listing) -> int | None:
    """How often code must run for LLVM to call it hot. None without a profile."""
    summary = next((value for name, value in module_flags(listing).values() if name == b"ProfileSummary"), None)
    for part in references(listing.node(summary)) if summary else ():
        if listing.node(part).startswith(b'!{!"DetailedSummary"'):
            rows = (
                _CUTOFF.match(listing.node(row)) for row in references(listing.node(references(listing.node(part))[0]))
            )
            return next((int(row[2]) for row in rows if row and int(row[1]) >= _HOT_CUTOFF), None)
    return None


def entry_count(listing: Listing, profile: bytes) -> int:
    """How often a function ran, given its `!prof`."""
    found = _ENTRY_COUNT.match(listing.node(profile))
    return int(found[1]) if found else 0
