"""Lexes the symbols of a printed module, and can name what they refer to by its content.

LLVM numbers attribute groups, metadata and namesake types afresh in each module that it prints. Named by content, a
symbol's text is the same whichever part printed it and whatever else the module holds.
"""

import hashlib
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from parpm.shards.text.debug_stubs import Stubs, unit_token
from parpm.shards.text.grammar import named_by_debug_records, without_debug_records
from parpm.shards.text.listing import Index, Listing, empty_index
from parpm.shards.text.metadata import compile_units
from parpm.shards.text.tokens import SEPARATOR, Naming, Piece, tokenise
from parpm.support.errors import NeedsOnePiece
from parpm.support.graph import postorder

_NUMBERED_TYPE = re.compile(rb"(?:\.\d+)+$")
_HASHED_TYPE = re.compile(rb"\.h[0-9a-f]{16}$")
# An alias scope's, which only a reader needs. They can be a fifth of a module's text.
_SCOPE_NAME = re.compile(rb'( = distinct !\{![0-9]++(?:, ![0-9]++)?), !"[^"]*+"\}')
# A position in clang's own terms, which any edit above it moves. Only clang can show it.
_SOURCE_OFFSET = re.compile(rb'("[^"]*+")|, !srcloc ![0-9]++')
_LONGEST_STEM = 24


class Lexed(NamedTuple):
    piece: Piece
    mentions: dict[bytes, int]
    """How often the text names each symbol after its own name, with a `(` after the name where it is called."""
    in_metadata: list[bytes]
    """The symbols that its metadata names, if nodes are named by content."""

    @property
    def calls(self) -> dict[bytes, int]:
        return {name[:-1]: count for name, count in self.mentions.items() if name.endswith(b"(")}

    @property
    def addresses(self) -> list[bytes]:
        """The symbols that it names other than to call them."""
        return [name for name in self.mentions if not name.endswith(b"(")]

    @property
    def names(self) -> list[bytes]:
        return list(dict.fromkeys(name.removesuffix(b"(") for name in self.mentions))


class Lexer(dict[bytes, bytes]):
    """Lexes a listing's symbols, and maps its tokens to their lasting names."""

    def __init__(self, listing: Listing, naming: Naming, *, is_shard: bool = False) -> None:
        self._listing, self._naming, self._is_shard = listing, naming, is_shard
        self.stubs = Stubs(listing) if naming.has_stubs and not is_shard else None
        self._line_of = self.stubs.line_of if self.stubs else listing.line_of
        self._debug_nodes = self.stubs.lines if self.stubs else {}
        self._types: dict[bytes, bytes] = {}
        self._attributes: dict[bytes, bytes] = {}
        self._nodes: dict[bytes, bytes] = {}
        self._own_nodes: list[bytes] = []
        self._is_shared: dict[bytes, bool] = {}
        self._names_in: dict[bytes, list[bytes]] = {}
        """The symbols that a shared node leads to, for the few nodes that lead to any."""
        for unit in compile_units(listing) if naming.has_stubs else ():
            self._is_shared[unit] = True
            if self.stubs:
                self[unit], self._nodes[self[unit]] = self.stubs.units[unit]
            else:
                self[unit] = unit_token(listing, unit)

    def lex(self, text: bytes) -> Lexed:
        if self._naming.types and b"!srcloc" in text:
            text = _SOURCE_OFFSET.sub(lambda found: found[1] or b"", text)
        parts = tokenise(text)
        counts = Counter(parts[1::2])
        in_records = named_by_debug_records(text)
        in_code = Counter(tokenise(without_debug_records(text))[1::2]) if in_records else counts
        mentions = {token[1:]: count for token, count in in_code.items() if token[0] == 0x40}
        if own := next(iter(mentions), None):
            mentions[own] -= 1
            if not mentions[own]:
                del mentions[own]
        if not self._naming.nodes:
            return Lexed(Piece(SEPARATOR.join(parts)), mentions, [])
        lexed, done, tokens = self._renamed(parts), 0, list(counts)
        first_of_nodes, names_symbol = len(tokens), False
        while batch := self._own_nodes[done:]:
            done += len(batch)
            lines = b"\n" + b"\n".join(map(self._line_of, batch))
            parts = tokenise(_SCOPE_NAME.sub(rb"\1}", lines) if self._naming.types and b'!"' in lines else lines)
            tokens += parts[1::2]
            names_symbol |= b"@" in lines
            lexed += self._renamed(parts)
        in_metadata = (
            in_records + [token[1:] for token in tokens[first_of_nodes:] if token[0] == 0x40]
            if names_symbol
            else in_records
        )
        if self._names_in and not self._names_in.keys().isdisjoint(tokens):
            in_metadata += (name for token in tokens for name in self._names_in.get(token, ()))
        for token in self._own_nodes:
            del self[token]
        self._own_nodes = []
        for label in self._listing.ambiguous_labels if self._naming.types else ():
            lexed = relabelled(lexed, label, self[b"%" + label][1:])
        return Lexed(Piece(lexed, done), mentions, in_metadata)

    def index(self) -> Index:
        """The index of the pieces that are lexed so far. It lacks their symbols and the numbered nodes."""
        index, listing = empty_index(), self._listing
        index["types"], index["attributes"], index["nodes"] = self._types, self._attributes, self._nodes
        if not self._naming.nodes:
            index["types"], index["attributes"] = listing.types, listing.attribute_groups
        elif listing.has_unnamed_types:
            # A type without a name is no token.
            index["types"][b"%0"] = listing.types[b"%0"]
        index["has_stubs"] = self._naming.has_stubs
        index["ambiguous_labels"], index["is_lexed"] = [] if self._naming.types else listing.ambiguous_labels, True
        return index

    def __missing__(self, token: bytes) -> bytes:
        sigil, new = token[:1], token
        if token in self._debug_nodes:
            new = b"!%d" % len(self._own_nodes)
            self._own_nodes.append(token)
        elif sigil == b"!" and self._naming.nodes:
            try:
                if self._shares(token):
                    return self[token]
            except RecursionError:
                raise NeedsOnePiece("its metadata nests too deeply") from None
            new = b"!%d" % len(self._own_nodes)
            self._own_nodes.append(token)
        elif sigil == b"#" and self._naming.nodes:
            new = b"#%s" % _number_for(group := self._plain(self._listing.attributes(token)))
            self._attributes[new] = group
        elif token in self._listing.types:
            return self._name_type(token)
        self[token] = new
        return new

    def _renamed(self, parts: list[bytes]) -> bytes:
        parts[1::2] = map(self.__getitem__, parts[1::2])
        return SEPARATOR.join(parts)

    def _plain(self, text: bytes) -> bytes:
        return self._renamed(tokenise(text)).replace(SEPARATOR, b"")

    def _shares(self, node: bytes) -> bool:
        """Whether no distinct node or cycle is in its reach. If so it has been named, like all that it refers to."""
        if (known := self._is_shared.get(node)) is not None:
            return known
        if node in self._debug_nodes:
            return False
        self._is_shared[node] = False
        if (text := self._listing.node(node)).startswith((b"distinct ", b"!DILocation(")):
            return False
        parts, names = tokenise(text), list[bytes]()
        for token in parts[1::2]:
            if token[0] == 0x21:
                if not self._shares(token):
                    return False
                names += self._names_in.get(token, ())
            elif token[0] == 0x40:
                names.append(token[1:])
        if names:
            self._names_in[node] = list(dict.fromkeys(names))
        parts[1::2] = map(self.__getitem__, parts[1::2])
        self[node] = new = b"!" + _number_for(text := b"".join(parts))
        self._nodes[new], self._is_shared[node] = b"%s = %s" % (new, text), True
        return True

    def _name_type(self, root: bytes) -> bytes:
        """Innermost first, since types nest to any depth."""
        types = self._listing.types

        def members(type_: bytes) -> list[bytes]:
            return [token for token in tokenise(types[type_])[1::2] if token in types and token not in self]

        for token in postorder([root], members):
            body, name = self._plain(types[token]), token[1:].strip(b'"')
            self[token] = token
            if self._naming.types and not (self._is_shard and _HASHED_TYPE.search(name)):
                stem = _NUMBERED_TYPE.sub(b"", name)
                digest = hashlib.sha256(b"%s = %s" % (stem, body)).hexdigest()[:16].encode()
                # Just as LLVM prints it.
                self[token] = b"%%%s.h%s" % (re.sub(rb"^\d|[^\w.]", b"_", stem[:_LONGEST_STEM]), digest)
            self._types[self[token]] = body
        return self[root]


def relabelled(text: bytes, label: bytes, new: bytes) -> bytes:
    """The uses of a block that is named like a type follow the type's new name, and its label has no sigil."""
    if label.startswith(b'"'):
        text = text.replace(b"\n%s%s%s:" % (SEPARATOR, label, SEPARATOR), b"\n%s:" % label)
    return text.replace(b"\n%s:" % label, b"\n%s:" % new)


@lru_cache(1 << 14)
def _number_for(content: bytes) -> bytes:
    """Longer than any that LLVM gives."""
    return b"%020d" % int.from_bytes(hashlib.sha256(content).digest()[:8])
