"""A printed module with an index, so that any part of it can be read without reading the rest."""

import mmap
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from parpm.shards.text.block_labels import name_addressed_blocks
from parpm.shards.text.grammar import (
    NAME,
    USED_LISTS,
    Header,
    exact_names,
    parse_attributes,
    parse_header,
    without_debug_info,
)
from parpm.shards.text.numbers import with_addresses
from parpm.shards.text.tokens import DIGEST_SIZE, Piece, digest_of, lexed, plain, with_constants, with_other_symbols
from parpm_workers import packing

Span = tuple[int, int]

_ENTRY = re.compile(rb"\n(?:(define|declare) (?:[^\"@]++|\"[^\"]*+\")*@(%s)|attributes #|!)" % NAME)
_PREAMBLE_LINE = re.compile(rb"^(?:([@%%$])(%s) = |[a-z]|    \").*" % NAME, re.MULTILINE)
_NAMED_LABEL = re.compile(rb'\n([-A-Z_a-z.$][-\w.$]*+|"[^"\n]*+"):')
_STATIC = re.compile(
    rb"(?:define|declare) (?:internal|private) "
    rb"|@(?:%s) = (?:internal|private) (?:thread_local\S* )?(?:\w*unnamed_addr )?global " % NAME
)
_LOCAL = re.compile(rb"(?:define|@(?:%s) =) (?:internal|private) " % NAME)
_TRAILER_SIZE = 8
_WORTH_MAPPING = 1 << 20


class Index(TypedDict):
    types: dict[bytes, bytes]
    attributes: dict[bytes, bytes]
    nodes: dict[bytes, bytes]
    """The lines of those that are named by their content."""
    settings: list[bytes]
    assembly: list[bytes]
    comdats: dict[bytes, bytes]
    symbols: dict[bytes, Span]
    named_metadata: dict[bytes, bytes]
    numbered_nodes: Span
    ambiguous_labels: list[bytes]
    """The blocks that are named like a type."""
    is_lexed: bool
    own_nodes: dict[bytes, tuple[int, int]]
    """For a lexed symbol that its own nodes follow: how many, and where they end."""
    first_lines: dict[bytes, bytes]
    """Edited first lines of symbols, which replace those in the text."""
    replacements: dict[bytes, dict[bytes, bytes]]
    """For a lexed symbol, the symbols that it uses in place of others."""
    bound_parameters: dict[bytes, dict[bytes, bytes]]
    """For a lexed function, the constants that its body has in place of parameters."""
    numbers: dict[bytes, dict[int, bytes]]
    """For a lexed function, the symbols whose addresses its calls pass in place of some numbers."""
    digests: dict[bytes, bytes]
    """Digests that replace the one that stands before a lexed symbol."""
    dropped: list[bytes]
    """Dead symbols, which metadata may still name."""
    merged: dict[bytes, bytes]
    """Maps a dropped symbol to the equal one that took its place."""
    has_stubs: bool


class Listing:
    """The parts of a module's text. Types and comdats are keyed with their sigils, symbols without."""

    def __init__(self, data: bytes | mmap.mmap, index: Index) -> None:
        self.data, self.index = data, index
        self.settings, self.assembly = index["settings"], index["assembly"]
        self.types, self.comdats, self.symbols = index["types"], index["comdats"], index["symbols"]
        self.named_metadata, self.ambiguous_labels = index["named_metadata"], index["ambiguous_labels"]
        self.attribute_groups = index["attributes"]
        self.parsed_nodes: dict[bytes, dict[bytes, bytes]] = {}

    @classmethod
    def scan(cls, text: bytes) -> "Listing":
        text = name_addressed_blocks(text)
        return cls(text, _scan(text))

    @classmethod
    def load(cls, path: Path, index: Index | None = None) -> "Listing":
        """Read a listing from a file. Without an index, the file must be one that `save` wrote."""
        with path.open("rb") as file:
            # Workers share a mapping, but each one holds a file descriptor.
            large = path.stat().st_size > _WORTH_MAPPING
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if large else file.read()
        if index:
            return cls(data, index)
        index_start = int.from_bytes(data[-_TRAILER_SIZE:])
        return cls(data if index_start else b"", packing.unpack(data[index_start:-_TRAILER_SIZE]))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines((self.data, packing.pack(self.index), len(self.data).to_bytes(_TRAILER_SIZE)))

    @property
    def is_empty(self) -> bool:
        """Whether it has no text, and so stands for a shard that its stage has not changed."""
        return not self.data

    @property
    def has_unnamed_types(self) -> bool:
        return b"%0" in self.types

    @property
    def triple(self) -> bytes:
        return next((line.split(b'"')[1] for line in self.settings if line.startswith(b"target triple")), b"")

    def text(self, name: bytes) -> bytes:
        start, end = self.symbols[name]
        if not self.index["is_lexed"]:
            return self.data[start:end]
        return self.first_line(name) + plain(self._read(name, self._end_of_line(start, end), end))

    def code(self, name: bytes) -> bytes:
        """The text from which to decide anything, so that debug information changes no code."""
        return without_debug_info(self.text(name))

    def first_line(self, name: bytes) -> bytes:
        start, end = self.symbols[name]
        return self.index["first_lines"].get(name) or plain(self._read(name, start, self._end_of_line(start, end)))

    def piece(self, name: bytes, first_line: bytes | None = None) -> Piece:
        """The whole symbol, perhaps with another first line."""
        start, end = self.symbols[name]
        count, last = self.index["own_nodes"].get(name, (0, end))
        if line := first_line or self.index["first_lines"].get(name, b""):
            start = self._end_of_line(start, end)
        rest = self._read(name, start, last)
        return Piece(lexed(line) + (rest if self.index["is_lexed"] else lexed(rest)), count)

    def header(self, name: bytes) -> Header | None:
        """The symbol's header, or None for a declaration and for a name that the module lacks."""
        return parse_header(self.first_line(name)) if name in self.symbols else None

    def is_function(self, name: bytes) -> bool:
        start, end = self.symbols[name]
        return start < end and self.data[start] == ord("d")

    def is_local(self, name: bytes) -> bool:
        """Whether the symbol has local linkage. The listing must be scanned, not lexed."""
        return bool(_LOCAL.match(self.data, self.symbols[name][0]))

    def digest(self, name: bytes) -> bytes:
        """The digest of a lexed symbol's piece, before its `edits`."""
        start = self.symbols[name][0]
        return self.index["digests"].get(name) or self.data[start - DIGEST_SIZE : start]

    def edits(self, name: bytes) -> bytes:
        """Stands for all that has been done to the symbol since it was lexed. Nothing if that is nothing."""
        edits = [self.index[kind].get(name) for kind in ("first_lines", "replacements", "bound_parameters")]
        return packing.pack(edits) if any(edits) else b""

    def used(self, used_list: bytes) -> list[bytes]:
        """The members of `llvm.used` or `llvm.compiler.used`."""
        return exact_names(self.text(used_list))[1:] if used_list in self.symbols else []

    @cached_property
    def all_used(self) -> list[bytes]:
        return [name for used_list in USED_LISTS for name in self.used(used_list)]

    @cached_property
    def dropped(self) -> frozenset[bytes]:
        return frozenset(self.index["dropped"])

    def edit_first_line(self, name: bytes, line: bytes) -> None:
        self.index["first_lines"][name] = line

    def replace_uses(self, user: bytes, replacements: dict[bytes, bytes]) -> None:
        """Make a symbol use other symbols in place of some. Call it before the user's first line is edited."""
        before = self.index["replacements"].get(user, {})
        self.index["replacements"][user] = replacements | {
            old: replacements.get(new, new) for old, new in before.items()
        }

    def replace_numbers(self, name: bytes, symbols: dict[int, bytes], values: list[int], rest: bytes) -> None:
        """`values` are all of its numbers, and `rest` is the digest of its piece without them."""
        self.index["numbers"][name] = symbols
        shown = [symbols.get(place, value) for place, value in enumerate(values)]
        self.index["digests"][name] = digest_of(rest + packing.pack(shown))

    def declare(self, name: bytes, variable: bytes) -> None:
        self.symbols[name], self.index["first_lines"][name] = (0, 0), variable

    def drop(self, dead: Iterable[bytes]) -> None:
        for name in dead:
            del self.symbols[name]
            self.index["dropped"].append(name)

    def statics(self) -> list[bytes]:
        """The local functions and plain variables of a scanned module. A part declares those that it has not read."""
        return [name for name, (start, _) in self.symbols.items() if _STATIC.match(self.data, start)]

    def attributes(self, group: bytes) -> bytes:
        """The contents of `#N`, braces included."""
        return self.attribute_groups[group]

    def groups_with(self, attribute: bytes) -> set[bytes]:
        return {
            number
            for number, group in self.attribute_groups.items()
            if attribute in group and any(each.name == attribute for each in parse_attributes(group))
        }

    def node(self, reference: bytes) -> bytes:
        """The definition of `!N`."""
        return self.line_of(reference)[len(reference) + 3 :]

    def line_of(self, reference: bytes) -> bytes:
        return self.index["nodes"].get(reference) or self.numbered_nodes[int(reference[1:])]

    @cached_property
    def numbered_nodes(self) -> list[bytes]:
        start, end = self.index["numbered_nodes"]
        return self.data[start:end].split(b"\n")

    def _read(self, name: bytes, start: int, end: int) -> bytes:
        text = self.data[start:end]
        if symbols := self.index["numbers"].get(name):
            text = with_addresses(text, symbols)
        if replacements := self.index["replacements"].get(name):
            text = with_other_symbols(text, replacements)
        if (constants := self.index["bound_parameters"].get(name)) and (body := text.find(b"\n")) >= 0:
            text = text[:body] + with_constants(text[body:], constants)
        return text

    def _end_of_line(self, start: int, end: int) -> int:
        return end if (found := self.data.find(b"\n", start, end)) < 0 else found


def empty_index() -> Index:
    return Index(
        types={},
        attributes={},
        nodes={},
        settings=[],
        assembly=[],
        comdats={},
        symbols={},
        named_metadata={},
        numbered_nodes=(0, 0),
        ambiguous_labels=[],
        is_lexed=False,
        own_nodes={},
        first_lines={},
        replacements={},
        bound_parameters={},
        numbers={},
        digests={},
        dropped=[],
        merged={},
        has_stubs=False,
    )


def _scan(text: bytes) -> Index:
    index = empty_index()
    entry = _ENTRY.search(text)
    position = entry.start() if entry else len(text)
    for line in _PREAMBLE_LINE.finditer(text, 0, position):
        if line[1] == b"@":
            index["symbols"][line[2]] = line.span()
        elif line[1]:
            index["types" if line[1] == b"%" else "comdats"][line[1] + line[2]] = text[line.end(2) + 3 : line.end()]
        else:
            index["assembly" if line[0].startswith((b"module asm", b" ")) else "settings"].append(line[0])

    while entry and entry[1]:
        position = text.index(b"\n}\n", entry.end()) + 2 if entry[1] == b"define" else text.index(b"\n", entry.end())
        index["symbols"][entry[2]] = (entry.start() + 1, position)
        entry = _ENTRY.search(text, position)

    if index["types"]:
        labels = set(_NAMED_LABEL.findall(text, 0, position))
        index["ambiguous_labels"] = sorted(label for label in labels if b"%" + label in index["types"])

    first_node = text.find(b"\n!0 = ", position) + 1 or len(text)
    index["numbered_nodes"] = (first_node, len(text))
    for rest in text[position:first_node].split(b"\n"):
        name, _, value = rest.partition(b" = ")
        if name.startswith(b"attributes #"):
            index["attributes"][name.removeprefix(b"attributes ")] = value
        elif name.startswith(b"!"):
            index["named_metadata"][name] = value
    return index
