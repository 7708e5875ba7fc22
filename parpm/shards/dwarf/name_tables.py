"""Reads and writes the tables that lead to entries and units: by name in three formats, and by address."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.format import Form, fixed, read_unsigned, unknown, unsigned, word
from parpm.shards.dwarf.index import Address
from parpm.shards.dwarf.sections import DebugSections

_NAMES_HEADER = struct.Struct("<IHH7I")
_UNIT, _OFFSET = 1, 3
_SIZES = {Form.DATA1: 1, Form.DATA2: 2, Form.DATA4: 4, Form.REF4: 4, Form.FLAG_PRESENT: 0}
_PRODUCER = b"LLVM0700"


class Listed(NamedTuple):
    text: bytes
    extra: int
    """Its hash in `.debug_names`, or its kind in GNU's tables."""
    offset: int
    """The entry's offset from the start of its unit."""
    kind: int


def read_tables(sections: DebugSections) -> Iterator[tuple[int, bytes, list[Listed]]]:
    """Each table of names, with its unit's offset and its section."""
    for section in dwarf.PUBLIC:
        for start, _ in sections.contributions(section):
            yield (
                fixed(sections[section], start + 6),
                section,
                list(_public_names(sections[section], start + 14, section)),
            )
    for start, _ in sections.contributions(dwarf.NAMES):
        for unit, names in _names(sections, start).items():
            yield unit, dwarf.NAMES, names


def read_address_ranges(sections: DebugSections) -> Iterator[tuple[int, list[tuple[Address, int]]]]:
    for start, end in sections.contributions(dwarf.ARANGES):
        data, entries = sections[dwarf.ARANGES], range(start + 16, end - 16, 16)
        yield (
            fixed(data, start + 6),
            [(sections.symbolic_address(data[at : at + 8]), fixed(data, at + 8, 8)) for at in entries],
        )


def public_names(section: bytes, names: Sequence[Listed]) -> bytes:
    """What follows a unit's header."""
    has_kinds = b"_gnu_" in section
    entries = (b"%s%s%s\0" % (word(each.offset), bytes([each.extra] if has_kinds else []), each.text) for each in names)
    return b"".join([*entries, word(0)])


def names_index(units: Sequence[Sequence[Listed]]) -> tuple[bytes, bytes, list[bytes], bytes]:
    """What comes before the units' offsets and what after them, the strings whose offsets follow, and the rest."""
    entries: dict[tuple[int, bytes], list[tuple[int, Listed]]] = {}
    for unit, names in enumerate(units):
        for name in names:
            entries.setdefault((name.extra, name.text), []).append((unit, name))
    count = max(len(entries) // 2, 1)
    order = sorted(entries, key=lambda name: (name[0] % count, name))
    buckets = [0] * count
    for position, (hash_, _) in reversed(list(enumerate(order, 1))):
        buckets[hash_ % count] = position
    codes: dict[int, int] = {}
    pool, offsets = bytearray(), []
    for key in order:
        offsets.append(len(pool))
        for unit, name in entries[key]:
            pool += unsigned(codes.setdefault(name.kind, len(codes) + 1))
            pool += (word(unit) if len(units) > 1 else b"") + word(name.offset)
        pool.append(0)
    fields = bytes([*([_UNIT, Form.DATA4] if len(units) > 1 else []), _OFFSET, Form.REF4, 0, 0])
    abbreviations = b"".join(unsigned(code) + unsigned(kind) + fields for kind, code in codes.items()) + b"\0"
    hashes = b"".join(map(word, [*buckets, *(hash_ for hash_, _ in order)]))
    rest = b"".join([*map(word, offsets), abbreviations, pool])
    rest += bytes(-len(rest) % 4)
    length = _NAMES_HEADER.size - 4 + len(_PRODUCER) + 4 * len(units) + len(hashes) + 4 * len(order) + len(rest)
    header = _NAMES_HEADER.pack(length, 5, 0, len(units), 0, 0, count, len(order), len(abbreviations), len(_PRODUCER))
    return header + _PRODUCER, hashes, [text for _, text in order], rest


def _public_names(data: bytes, at: int, section: bytes) -> Iterator[Listed]:
    has_kinds = b"_gnu_" in section
    while offset := fixed(data, at):
        end = data.index(0, start := at + 4 + has_kinds)
        yield Listed(data[start:end], data[at + 4] if has_kinds else 0, offset, 0)
        at = end + 1


def _names(sections: DebugSections, start: int) -> Mapping[int, list[Listed]]:
    data = sections[dwarf.NAMES]
    _, _, _, unit_count, own_types, other_types, buckets, count, size, extra = _NAMES_HEADER.unpack_from(data, start)
    if own_types or other_types:
        raise unknown("type units")
    units = struct.unpack_from(f"<{unit_count}I", data, at := start + _NAMES_HEADER.size + extra)
    columns = struct.unpack_from(f"<{3 * count}I", data, at := at + 4 * (unit_count + buckets))
    pool, layouts = (at := at + 12 * count) + size, dict[int, tuple[int, list[tuple[int, int]]]]()
    while data[at]:
        code, at = read_unsigned(data, at)
        kind, at = read_unsigned(data, at)
        layouts[code] = (kind, [])
        while data[at]:
            layouts[code][1].append((data[at], _SIZES[data[at + 1]]))
            at += 2
        at += 2
    found: dict[int, list[Listed]] = {unit: [] for unit in units}
    for hash_, string, offset in zip(*(columns[each * count :][:count] for each in range(3)), strict=True):
        text, at = sections.string(string), pool + offset
        while data[at]:
            code, at = read_unsigned(data, at)
            kind, fields = layouts[code]
            values = {}
            for field, size in fields:
                values[field], at = fixed(data, at, size), at + size
            found[units[values.get(_UNIT, 0)]].append(Listed(text, hash_, values[_OFFSET], kind))
    return found
