"""A relocatable 64-bit little-endian ELF object, and how to read one."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from parpm.support.errors import NeedsOnePiece

MAGIC = b"\x7fELF\x02\x01"
FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")

# Types of section.
PROGBITS, SYMTAB, STRTAB, RELA, NOTE, NOBITS, REL, DYNSYM, GROUP, SYMTAB_SHNDX = 1, 2, 3, 4, 7, 8, 9, 11, 17, 18
ADDRSIG, CALL_GRAPH_PROFILE = 0x6FFF4C03, 0x6FFF4C09
AARCH64_ATTRIBUTES, AARCH64_MEMTAG_GLOBALS = 0x70000003, 0x70000007
# Their flags.
ALLOC, EXECUTABLE, MERGE, INFO_LINK, LINK_ORDER, IN_GROUP = 0x2, 0x4, 0x10, 0x40, 0x80, 0x200
COMPRESSED, RETAIN, EXCLUDE = 0x800, 0x200000, 0x80000000
COMDAT = 1
# A symbol's binding, its kind, and where it is if not in a section.
LOCAL, GLOBAL, WEAK = 0, 1, 2
NO_TYPE, SECTION, FILE, TLS = 0, 3, 4, 6
UNDEFINED, FIRST_RESERVED, COMMON, EXTENDED = 0, 0xFF00, 0xFFF2, 0xFFFF
VISIBILITY = 0x3
X86_64, AARCH64 = 62, 183


@dataclass(slots=True, eq=False)
class Symbol:
    name: bytes
    binding: int
    kind: int
    other: int
    place: "Section | Group | int"
    value: int = 0
    size: int = 0


class Relocations(NamedTuple):
    """A run of entries as one object wrote them, and how to read them in another."""

    entries: memoryview
    symbols: "SymbolMap"
    offset: int


@dataclass(slots=True, eq=False)
class SymbolMap:
    """For each index in a symbol table: the symbol that it stands for, and what that adds to an addend."""

    targets: list[Symbol | None]
    shifts: list[int]


@dataclass(slots=True, eq=False)
class Section:
    name: bytes
    type: int
    flags: int
    alignment: int
    entry_size: int
    size: int
    pieces: list[bytes | memoryview]
    linked: "Section | None" = None
    group: "Group | None" = None
    relocations: list[Relocations] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Group:
    flags: int
    members: list[Section]
    signature: Symbol = field(init=False)


@dataclass(eq=False)
class ElfObject:
    identity: bytes
    machine: int
    flags: int
    sections: list[Section]
    """The sections, except the tables that the other fields stand for."""
    groups: list[Group]
    symbols: list[Symbol]
    """All symbols, starting with the null symbol."""
    significant: list[Symbol] | None
    """The symbols whose addresses matter, or None if the object does not say."""
    table: SymbolMap


class _Header(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def read_object(data: bytes) -> ElfObject:
    if not data.startswith(MAGIC):
        raise NeedsOnePiece("parpm cannot join an object that is not 64-bit little-endian ELF")
    identity, _, machine, _, _, _, _, flags, _, _, _, _, _, names_index = FILE_HEADER.unpack_from(data)
    headers, view = _section_headers(data), memoryview(data)
    names = headers[headers[0].link if names_index == EXTENDED else names_index].offset
    tables = {header.type: view[header.offset : header.offset + header.size] for header in headers}

    places: list[Section | Group | int] = [UNDEFINED] * len(headers)
    for index, (name, type_, section_flags, _, offset, size, _, _, alignment, entry_size) in enumerate(headers):
        if type_ == GROUP:
            places[index] = Group(view[offset : offset + 4].cast("I")[0], [])
        elif index and type_ not in (SYMTAB, STRTAB, RELA, REL, SYMTAB_SHNDX, ADDRSIG):
            contents: list[bytes | memoryview] = [] if type_ == NOBITS else [view[offset : offset + size]]
            title = data[names + name : data.index(0, names + name)]
            places[index] = Section(title, type_, section_flags, alignment, entry_size, size, contents)

    strings = headers[next(header.link for header in headers if header.type == SYMTAB)].offset
    extended = tables[SYMTAB_SHNDX].cast("I") if SYMTAB_SHNDX in tables else ()
    symbols = [
        Symbol(
            data[strings + name : data.index(0, strings + name)],
            info >> 4,
            info & 0xF,
            other,
            places[place] if place < FIRST_RESERVED else places[extended[index]] if place == EXTENDED else place,
            value,
            size,
        )
        for index, (name, info, other, place, value, size) in enumerate(SYMBOL.iter_unpack(tables[SYMTAB]))
    ]
    table = SymbolMap(list(symbols), [0] * len(symbols))
    _connect(headers, places, symbols, table, view)
    sections = [place for place in places if isinstance(place, Section)]
    groups = [place for place in places if isinstance(place, Group)]
    significant = [symbols[index] for index in _numbers(tables[ADDRSIG])] if ADDRSIG in tables else None
    return ElfObject(identity, machine, flags, sections, groups, symbols, significant, table)


def unresolved_symbols(linked: bytes) -> set[bytes]:
    """What a program or a shared library needs and none of its inputs had, so that it has no type."""
    headers = _section_headers(linked) if linked.startswith(MAGIC) else []
    return {
        linked[(start := headers[table.link].offset + name) : linked.index(0, start)]
        for table in headers
        if table.type == DYNSYM
        for name, info, _, place, _, _ in SYMBOL.iter_unpack(linked[table.offset : table.offset + table.size])
        if place == UNDEFINED and info in (GLOBAL << 4 | NO_TYPE, GLOBAL << 4 | TLS)
    }


def symbols_in(section: Section, run: Relocations) -> set[int]:
    """The indices that one run of the section's relocations uses."""
    return set(run.entries.cast("I")[3 :: 4 if section.type == CALL_GRAPH_PROFILE else 6])


def with_group_flags_of(original: bytes, copy: bytes) -> bytes:
    """A tool's copy of an object, with the flags that the original's groups have."""
    mended = bytearray(copy)
    if original.startswith(MAGIC):
        old, new = ([h.offset for h in _section_headers(data) if h.type == GROUP] for data in (original, copy))
        for source, target in zip(old, new, strict=True):
            mended[target : target + 4] = original[source : source + 4]
    return bytes(mended)


def _section_headers(data: bytes) -> list[_Header]:
    start, count = FILE_HEADER.unpack_from(data)[6::6]
    # A count too large for the file header is stored as the size of section 0.
    count = count or SECTION_HEADER.unpack_from(data, start)[5]
    return list(map(_Header._make, SECTION_HEADER.iter_unpack(data[start : start + count * SECTION_HEADER.size])))


def _connect(
    headers: Sequence[_Header],
    places: Sequence[Section | Group | int],
    symbols: Sequence[Symbol],
    table: SymbolMap,
    view: memoryview,
) -> None:
    """Turn the numbers by which sections refer to each other into references."""
    for header, place in zip(headers, places, strict=True):
        if header.type in (RELA, REL):
            target = places[header.info]
            # Where an addend stands in the contents, only a linker knows how to change it.
            if not isinstance(target, Section) or (header.type == REL) != (target.type == CALL_GRAPH_PROFILE):
                raise NeedsOnePiece("parpm cannot join relocations without addends")
            target.relocations.append(Relocations(view[header.offset : header.offset + header.size], table, 0))
        elif isinstance(place, Group):
            place.signature = symbols[header.info]
            for index in view[header.offset + 4 : header.offset + header.size].cast("I"):
                if isinstance(member := places[index], Section):
                    member.group = place
                    place.members.append(member)
        elif isinstance(place, Section):
            if header.flags & LINK_ORDER and isinstance(linked := places[header.link], Section):
                place.linked = linked
            elif header.info or header.flags & COMPRESSED or (header.link and header.type != CALL_GRAPH_PROFILE):
                raise NeedsOnePiece(
                    f"parpm cannot join a section of type {header.type:#x} with flags {header.flags:#x}"
                )


def _numbers(leb128: memoryview) -> list[int]:
    numbers, number, shift = [], 0, 0
    for byte in leb128:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    return numbers
