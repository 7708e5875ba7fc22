"""A printed module with an index, so that any part of it can be read without reading the rest."""

import mmap
import re
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from parpm import packing
from parpm.shards.block_labels import name_addressed_blocks
from parpm.shards.grammar import NAME

Span = tuple[int, int]

_ENTRY = re.compile(rb"\n(?:(define|declare) (?:[^\"@]++|\"[^\"]*+\")*@(%s)|attributes #|!)" % NAME)
_PREAMBLE_LINE = re.compile(rb"^(?:([@%%$])(%s) = |[a-z]).*" % NAME, re.MULTILINE)
_TRAILER_SIZE = 8
_WORTH_MAPPING = 1 << 20


class _Index(TypedDict):
    settings: list[bytes]
    assembly: list[bytes]
    types: dict[bytes, Span]
    comdats: dict[bytes, Span]
    symbols: dict[bytes, Span]
    attributes: list[bytes]
    named_metadata: dict[bytes, bytes]
    nodes: Span


class Listing:
    """The parts of a module's text. Types and comdats are keyed with their sigils, symbols without."""

    def __init__(self, data: bytes | mmap.mmap, index: _Index) -> None:
        self._data, self._index = data, index
        self.settings, self.assembly = index["settings"], index["assembly"]
        self.types, self.comdats, self.symbols = index["types"], index["comdats"], index["symbols"]
        self.named_metadata = index["named_metadata"]

    @classmethod
    def scan(cls, text: bytes) -> "Listing":
        text = name_addressed_blocks(text)
        return cls(text, _scan(text))

    @classmethod
    def load(cls, path: Path) -> "Listing":
        with path.open("rb") as file:
            # Workers share a mapping, but each one holds a file descriptor.
            large = path.stat().st_size > _WORTH_MAPPING
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if large else file.read()
        index_start = int.from_bytes(data[-_TRAILER_SIZE:])
        return cls(data, packing.unpack(data[index_start:-_TRAILER_SIZE]))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines((self._data, packing.pack(self._index), len(self._data).to_bytes(_TRAILER_SIZE)))

    def read(self, span: Span) -> bytes:
        return self._data[span[0] : span[1]]

    def text(self, name: bytes) -> bytes:
        start, end = self.symbols[name]
        return self._data[start:end]

    @cached_property
    def names(self) -> list[bytes]:
        """The symbols, in the order of the text."""
        return list(self.symbols)

    @cached_property
    def numbers(self) -> dict[bytes, int]:
        return {name: number for number, name in enumerate(self.symbols)}

    @property
    def symbols_end(self) -> int:
        return self.symbols[self.names[-1]][1] if self.symbols else 0

    def contains(self, text: bytes) -> bool:
        return self._data.find(text) >= 0

    def symbols_from(self, span: Span) -> list[bytes]:
        """Those whose text starts in the span."""
        first, last = (bisect_left(self.names, at, key=lambda name: self.symbols[name][0]) for at in span)
        return self.names[first:last]

    def with_replacements(self, replacements: Mapping[bytes, bytes]) -> bytes:
        """The module's text, with other text for these symbols."""
        pieces: list[bytes] = []
        position = 0
        for name in sorted(replacements, key=self.symbols.__getitem__):
            start, end = self.symbols[name]
            pieces += (self._data[position:start], replacements[name])
            position = end
        return b"".join([*pieces, self._data[position : self._index["nodes"][1]]])

    def attributes(self, group: bytes) -> bytes:
        """The contents of `#N`, braces included."""
        return self._index["attributes"][int(group[1:])]

    @property
    def attribute_groups(self) -> dict[bytes, bytes]:
        return {b"#%d" % number: group for number, group in enumerate(self._index["attributes"])}

    def node(self, reference: bytes) -> bytes:
        """The definition of `!N`."""
        return self.line_of(reference)[len(reference) + 3 :]

    def line_of(self, reference: bytes) -> bytes:
        return self._nodes[int(reference[1:])]

    @cached_property
    def _nodes(self) -> list[bytes]:
        return self.read(self._index["nodes"]).split(b"\n")


def _scan(text: bytes) -> _Index:
    index = _Index(
        settings=[], assembly=[], types={}, comdats={}, symbols={}, attributes=[], named_metadata={}, nodes=(0, 0)
    )
    entry = _ENTRY.search(text)
    position = entry.start() if entry else len(text)
    for line in _PREAMBLE_LINE.finditer(text, 0, position):
        if line[1] == b"@":
            index["symbols"][line[2]] = line.span()
        elif line[1]:
            index["types" if line[1] == b"%" else "comdats"][line[1] + line[2]] = (line.end(2) + 3, line.end())
        else:
            index["assembly" if line[0].startswith(b"module asm") else "settings"].append(line[0])

    while entry and entry[1]:
        position = text.index(b"\n}\n", entry.end()) + 2 if entry[1] == b"define" else text.index(b"\n", entry.end())
        index["symbols"][entry[2]] = (entry.start() + 1, position)
        entry = _ENTRY.search(text, position)

    first_node = text.find(b"\n!0 = ", position) + 1 or len(text)
    index["nodes"] = (first_node, len(text))
    for rest in text[position:first_node].split(b"\n"):
        name, _, value = rest.partition(b" = ")
        if name.startswith(b"attributes #"):
            index["attributes"].append(value)
        elif name.startswith(b"!"):
            index["named_metadata"][name] = value
    return index
