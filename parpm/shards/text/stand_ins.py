"""The text of each view of a symbol. None says more than the definition does."""

from collections.abc import Mapping

from parpm.llvm.library_facts import library_function_names
from parpm.shards.text.debug_stubs import callee_attachment
from parpm.shards.text.grammar import (
    Header,
    leading_type,
    parse_attributes,
    parse_header,
    split_function_type,
    without_comdat,
)
from parpm.shards.text.instructions import without_ranges
from parpm.shards.text.listing import Listing
from parpm.shards.vocabulary import ATTRIBUTES, PROPERTIES, Rule

_DROPPED_ATTRIBUTES = [name for name, entry in ATTRIBUTES.items() if entry.rule is Rule.DROPPED]
_COPIED_PROPERTIES = [name for name, entry in PROPERTIES.items() if entry.rule in (Rule.COPIED, Rule.SECTION)]


def start_of_copy(listing: Listing, header: Header, *, private: bool = False) -> bytes:
    """The first line of a function that is there only to be inlined, or with `private` also to be emitted."""
    fields = header.fields
    return b"define %s%s%s%s %s%s {" % (
        b"internal " if private else b"available_externally " + _binding(header),
        *(fields.string[fields.start("result") : fields.end("parameters")], header("unnamed"), header("space")),
        *(_attributes(listing, header), without_comdat(header.tail)),
    )


def constant_copy(name: bytes, header: Header) -> bytes:
    return _variable(name, header, b"available_externally", header("unnamed"), b"constant " + header("value"))


def sized_variable(name: bytes, header: Header) -> bytes:
    """An initialiser, even an unknown one, tells __builtin_object_size and alias analysis the size."""
    value = b"externally_initialized global %s undef" % leading_type(header("value"))
    return _variable(name, header, b"available_externally", header("unnamed"), value)


def address_only(name: bytes, header: Header) -> bytes:
    return b"@%s = external %s%s%sglobal i8" % (name, _binding(header), header("thread"), header("space"))


def number(name: bytes, *, is_absolute: bool) -> bytes:
    """A symbol whose address stands for a number. Nothing is assumed of it, not even that it differs from another."""
    if is_absolute:
        return b"@%s = external hidden unnamed_addr global [0 x i8], !absolute_symbol !{i64 0, i64 %d}" % (
            name,
            1 << 31,
        )
    return b"@%s = external unnamed_addr global [0 x i8]" % name


def declaration(listing: Listing, name: bytes, header: Header, *, replaceable: bool = False) -> bytes:
    if header.kind in ("alias", "ifunc"):
        return _indirect_declaration(name, header)
    # LLVM takes two declarations for two addresses unless one is unnamed_addr.
    unnamed = b"unnamed_addr " if replaceable else header("unnamed")
    if header.kind != "function":
        return _variable(name, header, b"external", unnamed, b"%s %s" % (header("kind"), leading_type(header("value"))))
    alignment = header.properties().get(b"align")
    # A parameter's range tells a caller nothing, and changes when another caller does.
    parameters = without_ranges(header("parameters"))
    attachment = callee_attachment(name) if listing.index["has_stubs"] and b"!dbg" in header.properties() else b""
    return b"declare %s%s%s@%s%s %s%s %s%s" % (
        *(attachment, _binding(header), header("result"), name, parameters),
        *(unnamed, header("space"), _attributes(listing, header), b" align " + alignment if alignment else b""),
    )


def used_list(name: bytes, members: Mapping[bytes, bytes]) -> bytes:
    """An `llvm.used` or `llvm.compiler.used` of these symbols, given with their texts. Nothing if there are none."""
    entries = []
    for member, text in members.items():
        header = parse_header(text) if b"addrspace(" in text else None
        space = header("space").strip() if header else b""
        entries.append(b"ptr addrspacecast (ptr %s @%s to ptr)" % (space, member) if space else b"ptr @" + member)
    if not entries:
        return b""
    return b'@%s = appending global [%d x ptr] [%s], section "llvm.metadata"' % (
        name,
        len(entries),
        b", ".join(entries),
    )


def _attributes(listing: Listing, function: Header) -> bytes:
    group = listing.attributes(function.attributes) if function.attributes else b""
    if not any(name in group for name in _DROPPED_ATTRIBUTES):
        return function.attributes
    return b" ".join(each.text for each in parse_attributes(group) if each.name not in _DROPPED_ATTRIBUTES)


def _indirect_declaration(name: bytes, header: Header) -> bytes:
    value_type = leading_type(header("value"), up_to_comma=True)
    # LLVM adds no call to a library function whose name is an alias's, and the alias may be that very caller.
    if name in library_function_names():
        value_type = b"i8"
    if function := split_function_type(value_type):
        return b"declare %s%s@%s%s unnamed_addr" % (_binding(header), function[0], name, function[1])
    return b"@%s = external %s%sunnamed_addr global %s" % (name, _binding(header), header("thread"), value_type)


def _variable(name: bytes, header: Header, linkage: bytes, unnamed: bytes, value: bytes) -> bytes:
    kept = b"".join(b", %s %s" % entry for entry in header.properties().items() if entry[0] in _COPIED_PROPERTIES)
    storage = header("thread") + unnamed + header("space")
    return b"@%s = %s %s%s%s%s" % (name, linkage, _binding(header), storage, value, kept)


def _binding(header: Header) -> bytes:
    """Code reaches a static as it does a hidden symbol, and the join binds the name to it."""
    return b"hidden " if header.is_local else header("dso_local") + header("visibility")
