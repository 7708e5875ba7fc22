"""The forms in which LLVM prints module flags and debug information."""

import re
from collections.abc import Callable, Container, Sequence

from parpm.shards.text.grammar import without_debug_info
from parpm.shards.text.listing import Listing
from parpm.shards.text.tokens import Piece, lexed, plain, tokenise

FLAGS = b"!llvm.module.flags"
UNITS = b"!llvm.dbg.cu"

_REFERENCE = re.compile(rb"!\d+")
_FLAG = re.compile(rb'!\{i32 \d+, !"([^"]*)", (.*)\}')
_LIST_FIELD = re.compile(rb'"[^"]*+"|, (\w++): !\d++')
_FIELD = re.compile(rb'[( ](\w++): ("[^"]*+"|!\d++|\w++)')
_KIND = re.compile(rb"\S++ = (?:distinct )?!(\w*+)")
_FIELD_WITH_NODE = re.compile(rb'([( ](\w++): )("[^"]*+"|![0-9]++|(?<=[lL]ine: )[0-9]++)')
_OWN_NODE = re.compile(rb"\n(![0-9]++) = ")
_CUTOFF = re.compile(rb"!\{i32 (\d+), i64 (\d+),")
_ENTRY_COUNT = re.compile(rb'!\{!"function_entry_count", i64 (\d+)')
# In millionths of all counts, as `-profile-summary-cutoff-hot`.
_HOT_CUTOFF = 990_000
UNIT_LISTS = (b"enums", b"retainedTypes", b"globals", b"imports", b"macros")
_STUB_OF_VARIABLE = re.compile(rb"\n(!\d++) = !DIGlobalVariableExpression\(var: !DIGlobalVariable\(scope: (!\d++)")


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
    """The fields of a node of debug information, where every string is a field's value. Do not change them."""
    if (known := listing.parsed_nodes.get(node)) is None:
        known = listing.parsed_nodes[node] = dict(_FIELD.findall(listing.line_of(node)))
    return known


def kind_of(listing: Listing, node: bytes) -> bytes:
    """The node's kind, such as `DIFile`, or nothing for a plain list."""
    found = _KIND.match(listing.line_of(node))
    return found[1] if found else b""


def with_references(node: bytes, replace: Callable[[bytes, bytes], bytes]) -> bytes:
    """`replace` is given each field that holds a node or a line, and its value."""
    parts = _FIELD_WITH_NODE.split(node)
    for at in range(2, len(parts), 4):
        field, parts[at] = parts[at], b""
        if not parts[at + 1].startswith(b'"'):
            parts[at + 1] = replace(field, parts[at + 1])
    return b"".join(parts)


def without_lists(unit: bytes, lists: Container[bytes] = UNIT_LISTS) -> bytes:
    return _LIST_FIELD.sub(lambda found: b"" if found[1] in lists else found[0], unit)


def with_lists(unit: bytes, **lists: Sequence[bytes]) -> bytes:
    """Add these lists as fields to a compile unit that lacks them."""
    return unit[:-1] + b"".join(b", %s: %s" % (name.encode(), as_list(each)) for name, each in lists.items()) + b")"


def without_debug_nodes(piece: Piece) -> bytes:
    """Lexed text that is equal for two symbols if they differ only in their debug information."""
    if b" !dbg " not in piece.lexed or not piece.own_nodes:
        return piece.lexed
    text, *lines = _OWN_NODE.split(plain(piece.lexed))
    nodes = {token: node for token, node in zip(lines[::2], lines[1::2], strict=True) if b"!DI" not in node[:12]}
    dropped, order, numbers = set(lines[::2]) - nodes.keys(), list[bytes](), dict[bytes, bytes]()

    def renumbered(text: bytes) -> bytes:
        parts = tokenise(text)
        for at in range(1, len(parts), 2):
            if parts[at] in dropped:
                parts[at - 1], parts[at] = parts[at - 1].removesuffix(b", "), b""
            elif parts[at] in nodes:
                if parts[at] not in numbers:
                    numbers[parts[at]] = b"!%d" % len(order)
                    order.append(parts[at])
                parts[at] = numbers[parts[at]]
        return b"".join(parts)

    text = renumbered(without_debug_info(text))
    for number, token in enumerate(order):
        text += b"\n!%d = %s" % (number, renumbered(nodes[token]))
    return lexed(text)


def stubs_of_variable(text: bytes) -> list[tuple[bytes, bytes]]:
    """The stubs among a variable's own nodes, each with its compile unit."""
    return _STUB_OF_VARIABLE.findall(text)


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
