"""Builds one module's text from pieces of listings, renumbering whatever the pieces refer to.

Numbers are given in order of first use, so the result depends on the pieces alone and not on the rest
of the module that they came from. That is what lets their digests be a cache key.
"""

import re
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypedDict

from parpm.shards.text.grammar import in_parsing_order
from parpm.shards.text.lexer import relabelled
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import (
    UNITS,
    as_list,
    compile_units,
    references,
    stubs_of_variable,
    with_lists,
    without_lists,
)
from parpm.shards.text.tokens import FIRST_OWN_NODE, SEPARATOR, Piece, tokenise

_NUMBERED_TYPE = re.compile(rb'(%"?(?:struct|class|union)\..*?)(?:\.\d+)+("?)')
_ANCHORS = b"!parpm.anchors"
_HAS_IDENTITY = (b"distinct !DI", b"!DICompositeType")
_BELONGS_TO_INSTRUCTIONS = (b"distinct !DILocation", b"distinct !DIAssignID")
_ASSIGNMENT = re.compile(rb"\n![0-9]++ = distinct !DIAssignID\(\)")
_ALIASING_NODE = re.compile(rb"(?m)^(![0-9]++) = !\{![^@\n]*, i64 [0-9]++\}$")
_BELONGS_TO_FUNCTION = (b"distinct !DISubprogram", b"distinct !DILexicalBlock")


class Origins(TypedDict):
    """Where a shard's types and metadata came from, so that they are not duplicated when it is read back."""

    types: dict[bytes, bytes]
    anchors: list[bytes]


def tokens_in_base(output: Listing, origins: Origins) -> dict[bytes, bytes]:
    """The types and nodes of a shard's output that the whole module has too, and its tokens for them."""
    anchors = references(output.named_metadata.get(_ANCHORS, b""))
    return dict(zip(anchors, origins["anchors"], strict=True)) | origins["types"]


class Source(dict[bytes, bytes]):
    """A listing that pieces come from, as a table from its tokens to the new module's."""

    def __init__(self, composer: "Composer", listing: Listing, in_base: dict[bytes, bytes]) -> None:
        # A cycle would keep the listings in memory until the collector next ran.
        self.composer: Composer = weakref.proxy(composer)
        self.listing, self.in_base = listing, in_base

    def __missing__(self, token: bytes) -> bytes:
        sigil, composer = token[:1], self.composer
        if sigil == b"@":
            new = self[token[:-1]] + b"(" if token.endswith(b"(") else composer.symbol_for(self, token)
        elif token in self.in_base:
            new = composer.base[self.in_base[token]]
        elif sigil == b"!":
            new = composer.node_for(self, token)
        elif sigil == b"#":
            new = composer.attribute_groups.setdefault(
                self.listing.attributes(token), b"#%d" % len(composer.attribute_groups)
            )
        elif token in self.listing.types:
            new = composer.type_for(self, token)
        else:
            new = token
        self[token] = new
        return new

    def rename(self, symbol: bytes, new: bytes) -> None:
        self[b"@" + symbol] = b"@" + new

    def new_name(self, symbol: bytes) -> bytes:
        return self.get(b"@" + symbol, b"@" + symbol)[1:]

    def translate(self, text: bytes) -> bytes:
        return self._joined(tokenise(text))

    def join(self, piece: Piece) -> bytes:
        """The piece's text without its own nodes, which the composer keeps."""
        if not piece.own_nodes:
            return self._joined(piece.lexed.split(SEPARATOR))
        self.update(
            zip(map(b"!%d".__mod__, range(piece.own_nodes)), self.composer.new_nodes(piece.own_nodes), strict=True)
        )
        start = piece.lexed.index(FIRST_OWN_NODE)
        symbol, nodes = (self._joined(part.split(SEPARATOR)) for part in (piece.lexed[:start], piece.lexed[start:]))
        self.composer.add_own_nodes(nodes, of_variable=symbol.startswith(b"@"))
        return symbol

    def _joined(self, parts: list[bytes]) -> bytes:
        parts[1::2] = map(self.__getitem__, parts[1::2])
        text = b"".join(parts)
        for label in self.listing.ambiguous_labels:
            if b"\n%s:" % label in text:
                text = relabelled(text, label, self[b"%" + label][1:])
        return text


class Composer:
    def __init__(self, base: Listing, *, for_shard: bool, exports: bool = False) -> None:
        """If other shards will import from this one, it also keeps track of the type-based aliasing nodes."""
        self.base = Source(self, base, {})
        self.attribute_groups: dict[bytes, bytes] = {}
        self.named: list[bytes] = []
        """Symbols that the pieces name, for the caller to supply."""
        self.is_deleted: Callable[[bytes], bool] = lambda _: False
        """Set once only metadata is left to translate, which gets a null pointer in place of such a symbol."""
        self.has_lost_a_symbol = False
        self._variables_of_unit: dict[bytes, list[bytes]] = defaultdict(list)
        """LLVM describes only those that a unit lists. Both are in the new module's numbers."""
        self.renumbers_types = for_shard
        self.types_are_named_by_content = False
        self.origins = Origins(types={}, anchors=[])
        self._for_shard, self._exports = for_shard, exports
        self._units, self._has_stubs = set(compile_units(base)), base.index["has_stubs"]
        self._units_in_use: dict[bytes, bytes] = {}
        self._pending_nodes: list[tuple[Source, bytes]] = []
        self._node_count = 0
        self._shared: dict[bytes, bytes] = {}
        """What is named by its content, and so the same in every source."""
        self._pending_types: list[tuple[Source, bytes]] = []
        self._type_stems: Counter[bytes] = Counter()
        self._types: list[bytes] = []
        self._nodes: list[bytes] = []
        self._own_nodes: list[bytes] = []

    def source(self, listing: Listing, in_base: dict[bytes, bytes], *, fresh_scopes: bool = False) -> Source:
        """Draw on a shard's output. With `fresh_scopes`, its functions get debug scopes of their own."""
        if fresh_scopes:
            in_base = {
                own: token
                for own, token in in_base.items()
                if not (token.startswith(b"!") and self.base.listing.node(token).startswith(_BELONGS_TO_FUNCTION))
            }
        return Source(self, listing, in_base)

    def new_node(self) -> bytes:
        self._node_count += 1
        return b"!%d" % (self._node_count - 1)

    def new_nodes(self, count: int) -> Iterator[bytes]:
        self._node_count += count
        return map(b"!%d".__mod__, range(self._node_count - count, self._node_count))

    def add_own_nodes(self, lines: bytes, *, of_variable: bool) -> None:
        if b"!DIAssignID" in lines:
            # LLVM's parser attaches these rightly only if they come after every function.
            self._nodes.append(b"".join(_ASSIGNMENT.findall(lines)))
            lines = _ASSIGNMENT.sub(b"", lines)
        # Backwards, so that most are defined before they are used, which LLVM reads faster.
        self._own_nodes += lines.split(b"\n")[:0:-1]
        for variable, unit in stubs_of_variable(lines) if of_variable else ():
            self._variables_of_unit[unit].append(variable)

    def node_for(self, source: Source, token: bytes) -> bytes:
        if (new := self._shared.get(token)) is None:
            new = self.new_node()
            if self._for_shard and token in self._units and (self._has_stubs or source is self.base):
                return self._use_unit(token, new)
            self._pending_nodes.append((source, token))
            if token in source.listing.index["nodes"]:
                self._shared[token] = new
        return new

    def _use_unit(self, token: bytes, new: bytes) -> bytes:
        self._units_in_use[new] = token
        if self._has_stubs:
            self._shared[token] = new
        else:
            # The merge takes the whole module's unit, so the shard's needs no lists.
            self.origins["anchors"].append(token)
            self._nodes.append(b"%s = %s" % (new, self.base.translate(without_lists(self.base.listing.node(token)))))
        return new

    def symbol_for(self, source: Source, token: bytes) -> bytes:
        if self.is_deleted(name := token[1:]) or (source is self.base and name in source.listing.dropped):
            self.has_lost_a_symbol = True
            # In a debug record, a null pointer would be a value.
            return b"poison" if self._has_stubs else b"null"
        self.named.append(name)
        return token

    def type_for(self, source: Source, token: bytes) -> bytes:
        if self.types_are_named_by_content:
            if token not in self._shared:
                self._shared[token] = token
                self._pending_types.append((source, token))
            return token
        new = token
        numbered = _NUMBERED_TYPE.fullmatch(token) if self.renumbers_types else None
        if numbered or source is not self.base:
            # clang numbers the types that share a name through the whole module.
            quote = b'"' if token.endswith(b'"') else b""
            stem = numbered[1] if numbered else token.removesuffix(quote)
            self._type_stems[stem] += 1
            new = b"%s.parpm%d%s" % (stem, self._type_stems[stem], quote)
        if source is self.base:
            self.origins["types"][new] = token
        self._pending_types.append((source, token))
        return new

    def close(self) -> None:
        """Bring in the types and metadata that the pieces so far refer to. That may name more symbols."""
        while pending := self._pending_nodes:
            self._pending_nodes = []
            # In order of first use, whichever source that was in.
            for _, run in groupby(pending, key=lambda each: id(each[0])):
                sources, batch = zip(*run, strict=True)
                self._add_nodes(sources[0], batch)
        while self._pending_types:
            source, token = self._pending_types.pop()
            self._types.append(source.translate(b"%s = %s" % (token, source.listing.types[token])))

    def _add_nodes(self, source: Source, batch: Sequence[bytes]) -> None:
        lines = list(map(source.listing.line_of, batch))
        if source is self.base and self._units and not self._has_stubs:
            self.origins["anchors"] += (
                token for token, line in zip(batch, lines, strict=True) if _has_identity(token, line)
            )
        text = b"\n".join(lines)
        if source is self.base and self._exports and not source.listing.index["nodes"]:
            self.origins["anchors"] += _ALIASING_NODE.findall(text)
        self._nodes.append(source.translate(text))

    def finish(self, preamble: Iterable[bytes], symbols: Iterable[bytes], named_metadata: dict[bytes, bytes]) -> bytes:
        """The module. `symbols` and `named_metadata` are translated, and `close` has run since."""
        base = self.base
        if self._units_in_use:
            named_metadata[UNITS] = as_list(list(self._units_in_use))
        for new, unit in self._units_in_use.items() if self._has_stubs else ():
            self._nodes.append(
                b"%s = %s" % (new, with_lists(base.listing.node(unit), globals=self._variables_of_unit[new]))
            )
        if self._for_shard and self.origins["anchors"]:
            named_metadata[_ANCHORS] = as_list([base[anchor] for anchor in self.origins["anchors"]])
        return b"\n".join(
            [
                *(*preamble, *self._types, *self._own_nodes, *in_parsing_order(symbols)),
                *(b"attributes %s = %s" % (number, group) for group, number in self.attribute_groups.items()),
                *(b"%s = %s" % entry for entry in named_metadata.items()),
                *(*self._nodes, b""),
            ]
        )


def _has_identity(token: bytes, line: bytes) -> bool:
    start = len(token) + 3
    return line.startswith(_HAS_IDENTITY, start) and not line.startswith(_BELONGS_TO_INSTRUCTIONS, start)
