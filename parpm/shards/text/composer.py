"""Builds one module's text from pieces of listings, renumbering whatever the pieces refer to.

Numbers are given in order of first use, so the result depends on the pieces alone and not on the rest
of the module that they came from. That is what lets its hash be a cache key.
"""

import re
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypedDict

from parpm.shards.text.grammar import in_parsing_order
from parpm.shards.text.listing import Listing
from parpm.shards.text.metadata import UNITS, as_list, compile_units, references

# Strings are tokens too, so that nothing inside one is taken for a reference.
_TOKEN = re.compile(
    rb'([@%!#"](?!(?<=%)[0-9])(?:(?<=[!#])[0-9]++|(?<=")[^"]*+"|(?<=[@%])(?:"[^"]*+"|[-0-9A-Z_a-z.$]++)))'
)
_NUMBERED_TYPE = re.compile(rb'(%"?(?:struct|class|union)\..*?)(?:\.\d+)+("?)')
_ANCHORS = b"!parpm.anchors"
_HAS_IDENTITY = (b"distinct !DI", b"!DICompositeType")
_BELONGS_TO_INSTRUCTIONS = (b"distinct !DILocation", b"distinct !DIAssignID")
_ALIASING_NODE = re.compile(rb"(?m)^(![0-9]++) = !\{![^@\n]*, i64 [0-9]++\}$")
_BELONGS_TO_FUNCTION = (b"distinct !DISubprogram", b"distinct !DILexicalBlock")


Tokens = Sequence[bytes]
"""A piece of text, with what may need translating at the odd positions."""


def tokenise(text: bytes) -> Tokens:
    return _TOKEN.split(text)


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
        self.pending_nodes: list[bytes] = []

    def __missing__(self, token: bytes) -> bytes:
        sigil, composer = token[:1], self.composer
        if token in self.in_base:
            new = composer.base[self.in_base[token]]
        elif sigil == b"!":
            new = b"!%d" % composer.node_count
            composer.node_count += 1
            self.pending_nodes.append(token)
        elif sigil == b"@":
            new = composer.base.get(token, token)
            composer.named.append((self, token[1:]))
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

    def translate(self, text: bytes) -> bytes:
        return self.join(tokenise(text))

    def join(self, tokens: Tokens) -> bytes:
        parts = list(tokens)
        parts[1::2] = map(self.__getitem__, parts[1::2])
        text = b"".join(parts)
        for label in self.listing.ambiguous_labels:
            # The uses of such a block follow the type's new name, and its label has no sigil to make it a token.
            if (line := b"\n%s:" % label) in text:
                text = text.replace(line, b"\n%s:" % self[b"%" + label][1:])
        return text


class Composer:
    def __init__(self, base: Listing, *, for_shard: bool, is_donor: bool = False) -> None:
        """Other shards will import from a donor, so it keeps track of the type-based aliasing nodes as well."""
        self.base = Source(self, base, {})
        self.node_count = 0
        self.attribute_groups: dict[bytes, bytes] = {}
        self.named: list[tuple[Source, bytes]] = []
        """Symbols that the pieces name, for the caller to supply."""
        self.edit_unit: Callable[[bytes, bytes], bytes] = lambda _, unit: unit
        self.edit_structure: Callable[[bytes, bytes], bytes] = lambda _, structure: structure
        self.edit_nodes: Callable[[list[bytes]], list[bytes]] = lambda nodes: nodes
        self.renumbers_types = for_shard
        self.origins = Origins(types={}, anchors=[])
        self._for_shard, self._is_donor = for_shard, is_donor
        self._sources = [self.base]
        self._pending_types: list[tuple[Source, bytes]] = []
        self._type_stems: Counter[bytes] = Counter()
        self._types: list[bytes] = []
        self._nodes: list[bytes] = []

    def source(self, listing: Listing, in_base: dict[bytes, bytes], *, fresh_scopes: bool = False) -> Source:
        """Draw on a shard's output. With `fresh_scopes`, its functions get debug scopes of their own."""
        if fresh_scopes:
            in_base = {
                own: token
                for own, token in in_base.items()
                if not (token.startswith(b"!") and self.base.listing.node(token).startswith(_BELONGS_TO_FUNCTION))
            }
        self._sources.append(Source(self, listing, in_base))
        return self._sources[-1]

    def type_for(self, source: Source, token: bytes) -> bytes:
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

    def forget(self, names: Iterable[bytes]) -> None:
        """Metadata that names one of these deleted symbols gets a null pointer instead."""
        for name in names:
            self.base.setdefault(b"@" + name, b"null")

    def close(self) -> None:
        """Bring in the types and metadata that the pieces so far refer to. That may name more symbols."""
        while (source := next((source for source in self._sources if source.pending_nodes), None)) is not None:
            batch, source.pending_nodes = source.pending_nodes, []
            lines = list(map(source.listing.line_of, batch))
            if source is self.base and compile_units(source.listing):
                self._note_debug_nodes(batch, lines)
                lines = self.edit_nodes(lines)
            text = b"\n".join(lines)
            if source is self.base and self._is_donor:
                self.origins["anchors"] += _ALIASING_NODE.findall(text)
            self._nodes.append(source.translate(text))
        while self._pending_types:
            source, token = self._pending_types.pop()
            self._types.append(source.translate(b"%s = %s" % (token, source.listing.read(source.listing.types[token]))))

    def _note_debug_nodes(self, batch: list[bytes], lines: list[bytes]) -> None:
        for index, (token, line) in enumerate(zip(batch, lines, strict=True)):
            start = len(token) + 3
            if line.startswith(_HAS_IDENTITY, start) and not line.startswith(_BELONGS_TO_INSTRUCTIONS, start):
                self.origins["anchors"].append(token)
                if line.startswith(b"distinct !DICompileUnit", start):
                    lines[index] = self.edit_unit(token, line)
                else:
                    lines[index] = self.edit_structure(token, line)

    def finish(self, preamble: Iterable[bytes], symbols: Iterable[bytes], named_metadata: dict[bytes, bytes]) -> bytes:
        """The module. `symbols` and `named_metadata` are translated, and `close` has run since."""
        base = self.base
        if units := [base[unit] for unit in compile_units(base.listing) if unit in base]:
            named_metadata[UNITS] = as_list(units)
        if self._for_shard and self.origins["anchors"]:
            named_metadata[_ANCHORS] = as_list([base[anchor] for anchor in self.origins["anchors"]])
        return b"\n".join(
            [
                *(*base.listing.settings, *preamble, *self._types, *in_parsing_order(symbols)),
                *(b"attributes %s = %s" % (number, group) for group, number in self.attribute_groups.items()),
                *(b"%s = %s" % entry for entry in named_metadata.items()),
                *(*self._nodes, b""),
            ]
        )
