"""Replaces objects in an archive that rustc wrote.

`ar` will not do: it indexes every member afresh, through any plugin that is installed, and an older LLVM's plugin
silently drops the symbols of the standard library's objects.
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from parpm.shards import elf
from parpm.support.errors import ParpmError

_MAGIC = b"!<arch>\n"
_HEADER = struct.Struct("16s32s10s2s")
_INDEX, _LONG_NAMES = b"/", b"//"


@dataclass
class _Member:
    label: bytes
    stamps: bytes
    data: bytes
    name: bytes = b""
    symbols: list[bytes] = field(default_factory=list)

    def pieces(self) -> tuple[bytes, ...]:
        header = _HEADER.pack(self.label.ljust(16), self.stamps, b"%-10d" % len(self.data), b"`\n")
        return header, self.data, b"\n" * (len(self.data) % 2)


class Archive:
    """An archive in GNU's format, with an index of 32-bit offsets."""

    def __init__(self, data: bytes) -> None:
        at: dict[int, _Member] = {}
        position, long_names = len(_MAGIC), b""
        while data.startswith(_MAGIC) and position < len(data):
            label, stamps, size, _ = _HEADER.unpack_from(data, position)
            start = position + _HEADER.size
            member = at[position] = _Member(label.rstrip(), stamps, data[start : start + int(size)])
            if member.label == _LONG_NAMES:
                long_names = member.data
            elif member.label[1:].isdigit() and member.label.startswith(b"/"):
                member.name = long_names[int(member.label[1:]) : long_names.index(b"/\n", int(member.label[1:]))]
            else:
                member.name = member.label.removesuffix(b"/")
            position += sum(map(len, member.pieces()))
        if not at or at[len(_MAGIC)].label != _INDEX:
            raise ParpmError("the archive has an unknown format")
        self._index, *self._members = at.values()
        (count,) = struct.unpack_from(">I", self._index.data)
        names = self._index.data[4 + 4 * count :].split(b"\0")
        for offset, name in zip(struct.unpack_from(f">{count}I", self._index.data, 4), names, strict=False):
            at[offset].symbols.append(name)

    def objects(self, prefix: bytes, suffix: bytes) -> dict[bytes, bytes]:
        return {m.name: m.data for m in self._members if m.name.startswith(prefix) and m.name.endswith(suffix)}

    def with_objects(self, objects: Mapping[bytes, bytes]) -> bytes:
        for member in self._members:
            if member.name in objects:
                member.data = objects[member.name]
                symbols = (symbol for symbol in elf.read_object(member.data).symbols if symbol.binding != elf.LOCAL)
                member.symbols = [symbol.name for symbol in symbols if symbol.place != elf.UNDEFINED]
        names = [name for member in self._members for name in member.symbols]
        strings = b"".join(name + b"\0" for name in names)
        self._index.data = bytes(4 + 4 * len(names)) + strings
        members = [self._index, *self._members]
        starts = accumulate((sum(map(len, member.pieces())) for member in members), initial=len(_MAGIC))
        offsets = [start for member, start in zip(members, starts, strict=False) for _ in member.symbols]
        self._index.data = struct.pack(f">{1 + len(names)}I", len(names), *offsets) + strings
        return b"".join([_MAGIC, *(piece for member in members for piece in member.pieces())])
