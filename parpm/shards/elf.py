"""Reads the symbol table of a 64-bit ELF object."""

import struct
from typing import NamedTuple

_SYMBOL_TABLE = 2
_LOCAL = 0
_SECTION, _FILE = 3, 4


class ObjectSymbols(NamedTuple):
    local: set[bytes]
    defined: set[bytes]
    undefined: set[bytes]


def object_symbols(data: bytes) -> ObjectSymbols:
    (table_at,) = struct.unpack_from("<Q", data, 0x28)
    (count,) = struct.unpack_from("<H", data, 0x3C)

    def section(index: int) -> tuple[int, ...]:
        """Its type, offset, size and link."""
        return struct.unpack_from("<4xI16xQQI", data, table_at + 64 * index)

    found = ObjectSymbols(set(), set(), set())
    # A count too large for the file header is stored as the size of section 0.
    for kind, start, size, link in map(section, range(count or section(0)[2])):
        if kind != _SYMBOL_TABLE:
            continue
        strings = section(link)[1]
        for offset, info, place in struct.iter_unpack("<IBxH16x", data[start + 24 : start + size]):
            if info & 0xF not in (_SECTION, _FILE):
                name = data[strings + offset : data.index(b"\0", strings + offset)]
                (found.local if info >> 4 == _LOCAL else found.defined if place else found.undefined).add(name)
    return found
