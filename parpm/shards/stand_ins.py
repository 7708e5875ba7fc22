"""The forms that a definition takes in the shards that do not own it."""

import re
from collections.abc import Mapping

from parpm.shards.debug_info import declaration_attachment
from parpm.shards.grammar import LOCAL, NAME, Header, leading_type, parse_header
from parpm.shards.listing import Listing

_COMDAT = re.compile(rb'("[^"]*")| comdat(?:\(\$(?:%s)\)|\b)' % NAME)
_LAST_PARENTHESES = re.compile(rb'\((?:[^()"]|"[^"]*"|\(\d+\))*\)$')


def function_copy(header: Header, text: bytes, *, private: bool = False) -> bytes:
    """The function with its body: there only to be inlined, or with `private` also to be emitted if need be."""
    fields = header.fields
    qualifiers = b"internal " if private else b"available_externally " + _binding(header)
    tail = _COMDAT.sub(lambda found: found[1] or b"", header("tail"))
    return b"define %s%s%s%s" % (
        qualifiers,
        text[fields.start("result") : fields.start("tail")],
        tail,
        text[fields.end("tail") :],
    )


def constant_copy(name: bytes, header: Header) -> bytes:
    return _variable(name, header, b"available_externally", b"constant " + header("value"))


def declaration(listing: Listing, name: bytes, header: Header, *, interposable: bool) -> bytes:
    if header.kind == "function":
        # LLVM takes two declarations for two addresses unless one is unnamed_addr.
        unnamed = b" unnamed_addr" if interposable else header("unnamed")
        alignment = header.properties().get(b"align")
        return b"declare %s%s%s@%s%s%s%s %s%s" % (
            *(declaration_attachment(listing, header), _binding(header), header("result"), name, header("parameters")),
            *(unnamed, header("space"), header("attributes"), b" align " + alignment if alignment else b""),
        )
    if header.kind in ("alias", "ifunc"):
        return _indirect_declaration(name, header)
    value_type = leading_type(header("value"))
    if interposable or header.kind == "constant":
        return _variable(name, header, b"external", b"%s %s" % (header("kind"), value_type))
    # An initialiser, even an unknown one, tells __builtin_object_size and alias analysis the size.
    return _variable(name, header, b"available_externally", b"externally_initialized global %s undef" % value_type)


def _indirect_declaration(name: bytes, header: Header) -> bytes:
    value_type = leading_type(header("value"), up_to_comma=True)
    parameters = _LAST_PARENTHESES.search(value_type)
    if parameters and value_type[: parameters.start()].endswith(b" "):
        result = value_type[: parameters.start()]
        return b"declare %s%s@%s%s unnamed_addr" % (_binding(header), result, name, parameters[0])
    return b"@%s = external %s%sunnamed_addr global %s" % (name, _binding(header), header("thread"), value_type)


def _variable(name: bytes, header: Header, linkage: bytes, value: bytes) -> bytes:
    properties = header.properties()
    kept = b"".join(
        b", %s %s" % (key, properties[key]) for key in (b"section", b"code_model", b"align") if key in properties
    )
    storage = header("thread") + header("unnamed") + header("space")
    return b"@%s = %s %s%s%s%s" % (name, linkage, _binding(header), storage, value, kept)


def _binding(header: Header) -> bytes:
    return b"hidden " if header.linkage in LOCAL else header("dso_local") + header("visibility")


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
