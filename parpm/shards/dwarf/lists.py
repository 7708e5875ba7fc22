"""Reads the lists of locations, of ranges and of macros that a unit's attributes point to."""

from collections.abc import Iterator

from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.expressions import read_expression
from parpm.shards.dwarf.format import Form, fixed, read_unsigned, unknown, unsigned, word
from parpm.shards.dwarf.index import Address, AddressIndex, File, FileStub, LineTable, List, Text, Token
from parpm.shards.dwarf.sections import DebugSections

_TABLE_START = 12
_DEFINE, _UNDEFINE, _START_FILE, _END_FILE, _DEFINE_STRX, _UNDEFINE_STRX = 1, 2, 3, 4, 11, 12
_HAS_LINE_TABLE = 2


class Lists:
    """Reads one unit's lists. Each gets the `base` of its offsets, which the joined unit will not have."""

    def __init__(self, sections: DebugSections, unit: int) -> None:
        self._sections, self._unit = sections, unit
        self.base: Address | None = None

    def read(self, section: bytes, offset: int) -> List:
        has_expressions, data = section in (dwarf.LOC, dwarf.LOCLISTS), self._sections[section]
        read = self._entries if self._sections.version >= 5 else self._pairs
        return List(section, self._sections.tokens_of(read(data, offset, has_expressions)))

    def offset_of(self, section: bytes, index: int) -> int:
        """All of an object's units share one table."""
        return _TABLE_START + fixed(self._sections[section], _TABLE_START + 4 * index)

    def _entries(self, data: bytes, at: int, has_expressions: bool) -> Iterator[Token]:
        sections, needs_base, start = self._sections, self.base, at
        while kind := data[at]:
            if kind == dwarf.OFFSET_PAIR:
                if needs_base:
                    yield from (data[start:at], bytes([dwarf.BASE_ADDRESSX]), AddressIndex(needs_base))
                    needs_base, start = None, at
                at = _after_number(data, _after_number(data, at + 1))
            elif kind in (dwarf.BASE_ADDRESSX, dwarf.STARTX_LENGTH):
                index, end = read_unsigned(data, at + 1)
                yield from (data[start : at + 1], AddressIndex(sections.pooled_address(index)))
                start = at = end
                if kind == dwarf.BASE_ADDRESSX:
                    needs_base = None
                    continue
                at = _after_number(data, at)
            else:
                raise unknown(f"the kind {kind} in a list")
            if has_expressions:
                length, first = (data[at], at + 1) if data[at] < 0x80 else read_unsigned(data, at)
                values, new_length = read_expression(sections, data[first : first + length], self._unit)
                if len(values) > 1:
                    yield from (data[start:at], unsigned(new_length), *values)
                    start = first + length
                at = first + length
        yield data[start : at + 1]

    def _pairs(self, data: bytes, at: int, has_expressions: bool) -> Iterator[Token]:
        sections = self._sections
        if self.base and not data.startswith(dwarf.BASE_SELECTION, at):
            yield from (dwarf.BASE_SELECTION, self.base)
        while any(pair := data[at : at + 16]):
            yield from (sections.address(pair[:8]), sections.address(pair[8:]))
            at += 16
            if has_expressions and not pair.startswith(dwarf.BASE_SELECTION):
                start, at = at + 2, at + 2 + fixed(data, at, 2)
                values, length = read_expression(sections, data[start:at], self._unit)
                yield from (word(length, 2), *values)
        yield pair


def unit_ranges(sections: DebugSections, offset: int) -> Iterator[tuple[Address, int]]:
    """The start and the length of each. A unit with several has no base of its own."""
    data, at, base = sections[dwarf.RNGLISTS if sections.version >= 5 else dwarf.RANGES], offset, Address(0, 0, 0)

    def past_base(start: int, end: int) -> tuple[Address, int]:
        return Address(base.symbol, base.addend + start, base.relocation), end - start

    while sections.version >= 5 and (kind := data[at]):
        first, at = read_unsigned(data, at + 1)
        if kind == dwarf.BASE_ADDRESSX:
            base = sections.pooled_address(first)
            continue
        second, at = read_unsigned(data, at)
        if kind not in (dwarf.STARTX_LENGTH, dwarf.OFFSET_PAIR):
            raise unknown(f"the kind {kind} in a list")
        yield (sections.pooled_address(first), second) if kind == dwarf.STARTX_LENGTH else past_base(first, second)
    while sections.version < 5 and any(pair := data[at : at + 16]):
        start, end, at = sections.address(pair[:8]), sections.address(pair[8:]), at + 16
        if start == dwarf.BASE_SELECTION:
            base = sections.symbolic_address(pair[8:])
        elif isinstance(start, Address) and isinstance(end, Address):
            yield start, distance(start, end)
        else:
            yield past_base(fixed(pair, 0, 8), fixed(pair, 8, 8))


def distance(start: Address, end: Address) -> int:
    if start.symbol != end.symbol:
        raise unknown("a range between two symbols")
    return end.addend - start.addend


def read_macros(sections: DebugSections, section: bytes, at: int, files: list[File | FileStub]) -> List:
    data, values = sections[section], list[Token]()
    if section == dwarf.MACRO:
        if data[at + 2] != _HAS_LINE_TABLE:
            raise unknown("such a header of macros")
        values, at = [data[at : at + 3], LineTable()], at + 7
    while kind := data[at]:
        end = at + 1 if kind == _END_FILE else _after_number(data, at + 1)
        values.append(data[at:end])
        if kind in (_DEFINE, _UNDEFINE):
            at = data.index(0, end) + 1
            values.append(data[end:at])
        elif kind in (_START_FILE, _DEFINE_STRX, _UNDEFINE_STRX):
            index, at = read_unsigned(data, end)
            values.append(files[index] if kind == _START_FILE else Text(sections.indexed_string(index), Form.UDATA))
        elif kind == _END_FILE:
            at = end
        else:
            raise unknown(f"the kind {kind} of macro")
    return List(section, sections.tokens_of([*values, b"\0"]))


def _after_number(data: bytes, at: int) -> int:
    while data[at] >= 0x80:
        at += 1
    return at + 1
