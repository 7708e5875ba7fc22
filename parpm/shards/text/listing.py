"""A printed module with an index, so that any part of it can be read without reading the rest."""

import mmap
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from parpm.shards.text.block_labels import name_addressed_blocks
from parpm.shards.text.grammar import (
    NAME,
    USED_LISTS,
    Header,
    exact_names,
    in_parsing_order,
    parse_attributes,
    parse_header,
)
from parpm_workers import packing

Span = tuple[int, int]

_ENTRY = re.compile(rb"\n(?:(define|declare) (?:[^\"@]++|\"[^\"]*+\")*@(%s)|attributes #|!)" % NAME)
_PREAMBLE_LINE = re.compile(rb"^(?:([@%%$])(%s) = |[a-z]|    \").*" % NAME, re.MULTILINE)
_NAMED_LABEL = re.compile(rb'\n([-A-Z_a-z.$][-\w.$]*+|"[^"\n]*+"):')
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
    ambiguous_labels: list[bytes]


class Listing:
    """The parts of a module's text. Types and comdats are keyed with their sigils, symbols without."""

    def __init__(self, data: bytes | mmap.mmap, index: _Index) -> None:
        self._data, self._index = data, index
        self.settings, self.assembly = index["settings"], index["assembly"]
        self.types, self.comdats, self.symbols = index["types"], index["comdats"], index["symbols"]
        self.named_metadata = index["named_metadata"]
        self.ambiguous_labels = index["ambiguous_labels"]
        """The blocks that are named like a type."""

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
        return cls(data if index_start else b"", packing.unpack(data[index_start:-_TRAILER_SIZE]))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines((self._data, packing.pack(self._index), len(self._data).to_bytes(_TRAILER_SIZE)))

    @property
    def is_empty(self) -> bool:
        """It then stands for a shard that its stage has not changed."""
        return not self._data

    def read(self, span: Span) -> bytes:
        return self._data[span[0] : span[1]]

    def text(self, name: bytes) -> bytes:
        start, end = self.symbols[name]
        return self._data[start:end]

    def header(self, name: bytes) -> Header | None:
        """None for a declaration, and for a name that the module lacks."""
        if name not in self.symbols:
            return None
        start, end = self.symbols[name]
        line_end = self._data.find(b"\n", start, end)
        return parse_header(self._data[start : end if line_end < 0 else line_end])

    def is_function(self, name: bytes) -> bool:
        return self._data[self.symbols[name][0]] != ord("@")

    def used(self, used_list: bytes) -> list[bytes]:
        """The members of `llvm.used` or `llvm.compiler.used`."""
        return exact_names(self.text(used_list))[1:] if used_list in self.symbols else []

    @cached_property
    def all_used(self) -> list[bytes]:
        return [name for used_list in USED_LISTS for name in self.used(used_list)]

    def find_all(self, pattern: re.Pattern[bytes]) -> list[bytes]:
        """In the text of all symbols."""
        return pattern.findall(self._data, self._symbols_start, self.symbols_end)

    def find_in_nodes(self, pattern: re.Pattern[bytes]) -> list[Any]:
        """In the numbered metadata, each line of which follows a line break."""
        start, end = self._index["nodes"]
        return pattern.findall(self._data, max(start - 1, 0), end)

    @cached_property
    def names(self) -> list[bytes]:
        """The symbols, in the order of the text."""
        return list(self.symbols)

    @cached_property
    def numbers(self) -> dict[bytes, int]:
        return {name: number for number, name in enumerate(self.symbols)}

    @property
    def _symbols_start(self) -> int:
        return self.symbols[self.names[0]][0] if self.symbols else self.symbols_end

    @property
    def symbols_end(self) -> int:
        return self.symbols[self.names[-1]][1] if self.symbols else self._index["nodes"][0]

    def contains(self, text: bytes) -> bool:
        return self._data.find(text) >= 0

    def symbols_from(self, span: Span) -> list[bytes]:
        """Those whose text starts in the span."""
        first, last = (bisect_left(self.names, at, key=lambda name: self.symbols[name][0]) for at in span)
        return self.names[first:last]

    def with_symbols(self, texts: Iterable[bytes]) -> bytes:
        """The module's text, with these symbols in place of its own."""
        before, after = self._data[: self._symbols_start], self._data[self.symbols_end : self._index["nodes"][1]]
        return b"\n".join([before, *in_parsing_order(texts), after])

    def attributes(self, group: bytes) -> bytes:
        """The contents of `#N`, braces included."""
        return self._index["attributes"][int(group[1:])]

    @property
    def attribute_groups(self) -> dict[bytes, bytes]:
        return {b"#%d" % number: group for number, group in enumerate(self._index["attributes"])}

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
        return self._nodes[int(reference[1:])]

    @cached_property
    def _nodes(self) -> list[bytes]:
        return self.read(self._index["nodes"]).split(b"\n")


def _scan(text: bytes) -> _Index:
    index = _Index(
        settings=[],
        assembly=[],
        types={},
        comdats={},
        symbols={},
        attributes=[],
        named_metadata={},
        nodes=(0, 0),
        ambiguous_labels=[],
    )
    entry = _ENTRY.search(text)
    position = entry.start() if entry else len(text)
    for line in _PREAMBLE_LINE.finditer(text, 0, position):
        if line[1] == b"@":
            index["symbols"][line[2]] = line.span()
        elif line[1]:
            index["types" if line[1] == b"%" else "comdats"][line[1] + line[2]] = (line.end(2) + 3, line.end())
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
    index["nodes"] = (first_node, len(text))
    for rest in text[position:first_node].split(b"\n"):
        name, _, value = rest.partition(b" = ")
        if name.startswith(b"attributes #"):
            index["attributes"].append(value)
        elif name.startswith(b"!"):
            index["named_metadata"][name] = value
    return index
