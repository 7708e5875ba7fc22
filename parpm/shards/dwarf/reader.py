"""Indexes an object's DWARF. The entries of stubs and markers are noted, and left out of the stream."""

import re
import struct
from array import array
from bisect import bisect_right
from collections import Counter

from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.attributes import (
    NUMBER,
    Layout,
    Layouts,
    contents_of_block,
    end_of_value,
    read_abbreviations,
    size_of,
)
from parpm.shards.dwarf.expressions import pieces, read_expression
from parpm.shards.dwarf.format import At, Tag, fixed, read_unsigned, unknown
from parpm.shards.dwarf.index import (
    Abbreviation,
    Address,
    AddressIndex,
    BaseType,
    File,
    FileStub,
    Index,
    Item,
    Location,
    Marker,
    Name,
    Reference,
    Series,
    Specification,
    Stub,
    Text,
    Token,
    Unit,
)
from parpm.shards.dwarf.line_tables import read_line_table
from parpm.shards.dwarf.lists import distance, read_macros, unit_ranges
from parpm.shards.dwarf.name_tables import read_address_ranges, read_tables
from parpm.shards.dwarf.sections import DebugSections
from parpm.shards.elf import read_object
from parpm.shards.text.debug_stubs import STUB

_COMPILE = 1
# The join works these out anew.
_OF_CODE = (At.STMT_LIST, At.LOW_PC, At.HIGH_PC, At.RANGES)
_BASES = (At.STR_OFFSETS_BASE, At.ADDR_BASE, At.RNGLISTS_BASE, At.LOCLISTS_BASE)
_MACROS = {At.MACROS: dwarf.MACRO, At.MACRO_INFO: dwarf.MACINFO}
_IN_QUALIFIED_NAME = re.compile(STUB.pattern + rb"(?:::)?")


def index_debug_info(code: bytes, *, keeps_symbols: bool = False) -> Index:
    shard = read_object(code)
    try:
        index = _Reader(DebugSections(shard)).read()
    except (LookupError, ValueError, struct.error):
        # Assembly can put anything into any section.
        raise unknown("sections that LLVM has not written alone") from None
    index.symbols = [symbol.name for symbol in shard.symbols] if keeps_symbols else []
    return index


class _Reader:
    def __init__(self, sections: DebugSections) -> None:
        self._sections, self._tokens, self._data = sections, sections.tokens, sections.get(dwarf.INFO, b"")
        self._index, self._stream, self._end_of_children = Index(), list[int](), sections.token(b"\0")
        self._positions: dict[int, int] = {}
        self._stubs: dict[int, bytes] = {}
        """The keys of `_positions` and `_stubs` are entries' offsets."""
        self._variables: set[int] = set()
        self._origins: dict[int, int] = {}
        """For an item, the token of its abstract origin."""
        self._markers: list[tuple[Unit, bytes, int, File | None]] = []

    def read(self) -> Index:
        sections, index = self._sections, self._index
        self._declared = read_abbreviations(sections.get(dwarf.ABBREV, b"\0"))
        units = {start: self._unit(start) for start, _ in sections.contributions(dwarf.INFO)}
        for start, ranges in read_address_ranges(sections):
            units[start].address_ranges = ranges
        for start, section, names in read_tables(sections):
            units[start].tables[section] = [
                Name(_IN_QUALIFIED_NAME.sub(b"", text), extra, self._target(start + offset), kind)
                for text, extra, offset, kind in names
                if start + offset in self._positions or (section == dwarf.NAMES and start + offset in self._variables)
                # LLVM lists no type of a function's, but has taken that for a namespace.
                if not (section.endswith(b"types") and STUB.match(text))
            ]
        sections.check_all_read()
        self._resolve_references()
        counts = Counter(self._stream)
        index.counts = {at: counts[at] for at, token in enumerate(self._tokens) if isinstance(token, Abbreviation)}
        index.version, index.units, index.tokens = sections.version, list(units.values()), self._tokens
        index.stream = array("I", self._stream).tobytes()
        return index

    def _unit(self, start: int) -> Unit:
        data, sections = self._data, self._sections
        sections.version = version = fixed(data, start + 4, 2)
        if version not in (2, 3, 4, 5) or (version == 5 and data[start + 6] != _COMPILE):
            raise unknown("such a unit")
        self._layouts = layouts = Layouts(sections, self._declared, start)
        code, at = read_unsigned(data, start + (12 if version == 5 else 11))
        root, values = self._declared[code], dict[int, tuple[Specification, bytes]]()
        for specification in root.attributes:
            end = end_of_value(data, at, size_of(specification[1], version))
            values[specification[0]], at = (specification, data[at:end]), end

        def value(name: int) -> Token:
            return self._tokens[layouts.reader(values[name][0])[1][values[name][1]]] if name in values else b""

        unit = Unit(_text(value(At.NAME)), _text(value(At.COMP_DIR)), [])
        unit.line_settings, layouts.files, unit.rows = read_line_table(
            sections, fixed(values[At.STMT_LIST][1]), unit.directory
        )
        unit.main_file = file if version == 5 and isinstance(file := layouts.files[0], File) else None
        unit.has_code, unit.is_contiguous = At.LOW_PC in values, At.HIGH_PC in values
        if unit.is_contiguous:
            low, high = value(At.LOW_PC), value(At.HIGH_PC)
            layouts.lists.base = base = (
                low.address if isinstance(low, AddressIndex) else sections.symbolic_address(values[At.LOW_PC][1])
            )
            unit.ranges = [(base, distance(base, high) if isinstance(high, Address) else fixed(values[At.HIGH_PC][1]))]
        elif At.RANGES in values:
            offset = values[At.RANGES][1]
            first = layouts.lists.offset_of(dwarf.RNGLISTS, read_unsigned(offset)[0]) if version == 5 else fixed(offset)
            unit.ranges = list(unit_ranges(sections, first))
        for name, (specification, raw) in values.items():
            if name in _MACROS:
                unit.attributes.append(
                    (specification, sections.token(read_macros(sections, _MACROS[name], fixed(raw), layouts.files)))
                )
            elif name not in (*_OF_CODE, *_BASES):
                new, table = layouts.reader(specification)
                unit.attributes.append((new, table[raw]))
        first_item = len(self._index.items)
        if root.has_children:
            self._members(at, start, unit, None, None)
        unit.items = (first_item, len(self._index.items))
        return unit

    def _members(self, at: int, unit_start: int, unit: Unit, scope: bytes | None, parent: int | None) -> int:
        """Read the children of a unit or a namespace, and return the offset after them."""
        data, stream, items = self._data, self._stream, self._index.items
        while data[at]:
            offset, start = at, len(stream)
            layout = self._layouts[read_unsigned(data, at)[0]]
            is_namespace = layout.kind == Tag.NAMESPACE
            at = self._entries(at, has_children=not is_namespace)

            def attribute(name: int, layout: Layout = layout, start: int = start) -> Token:
                return self._tokens[stream[start + layout.places[name]]] if name in layout.places else b""

            named, file = STUB.match(_text(attribute(At.NAME))), attribute(At.DECL_FILE)
            lines = file.identifier if isinstance(file, FileStub) else None
            is_variable = layout.kind == Tag.VARIABLE
            stub = named[1] if named else lines if is_variable or At.DECLARATION in layout.places else None
            if stub is None:
                items.append(item := Item(start, 0, scope, parent, lines if layout.kind == Tag.SUBPROGRAM else None))
                item.has_code = At.LOW_PC in layout.places or At.RANGES in layout.places
                if At.ABSTRACT_ORIGIN in layout.places:
                    self._origins[len(items) - 1] = stream[start + layout.places[At.ABSTRACT_ORIGIN]]
                if is_namespace and layout.has_children:
                    at = self._members(at, unit_start, unit, None, len(items) - 1)
                    stream.append(self._end_of_children)
                item.end = len(stream)
                continue
            if layout.kind == Tag.IMPORTED_DECLARATION:
                target = stream[start + layout.places[At.IMPORT]]
                self._markers.append((unit, stub, target, file if isinstance(file, File) else None))
            elif is_variable:
                self._note_variable(offset, stub, unit_start)
            self._leave_out(offset, start, stub)
            if is_namespace and layout.has_children:
                at = self._members(at, unit_start, unit, stub, None)
        return at + 1

    def _entries(self, at: int, *, has_children: bool) -> int:
        """Read one entry, and with `has_children` all that is below it. Returns the offset after them."""
        data, layouts, positions, stream, depth = self._data, self._layouts, self._positions, self._stream, 0
        append = stream.append
        while True:
            if code := data[at]:
                positions[at] = len(stream)
                code, at = (code, at + 1) if code < 0x80 else read_unsigned(data, at)
                token, kind, is_parent, steps, _ = layouts[code]
                if kind == Tag.TEMPLATE_VALUE:
                    self._index.template_values.append(len(stream))
                append(token)
                before = at
                for size, table, follows_file in steps:
                    if size >= 0:
                        end = at + size
                    else:
                        end = at + 1 if size == NUMBER and data[at] < 0x80 else end_of_value(data, at, size)
                    append(table[data[before if follows_file else at : end]])
                    before, at = at, end
                depth += is_parent and has_children
            else:
                append(self._end_of_children)
                at, depth = at + 1, depth - 1
            if not depth:
                return at

    def _leave_out(self, offset: int, start: int, stub: bytes) -> None:
        del self._stream[start:]
        while self._positions.popitem()[0] != offset:
            pass
        while self._index.template_values[-1:] >= [start]:
            self._index.template_values.pop()
        self._stubs[offset] = stub

    def _note_variable(self, offset: int, stub: bytes, unit_start: int) -> None:
        data, sections = self._data, self._sections
        self._variables.add(offset)
        code, at = read_unsigned(data, offset)
        for name, form, _ in self._declared[code].attributes:
            start, at = at, end_of_value(data, at, size_of(form, sections.version))
            for first, size, text in pieces(contents_of_block(data[start:at], form)) if name == At.LOCATION else ():
                values, length = read_expression(sections, text, unit_start)
                token = sections.token(Series(sections.tokens_of(values)))
                self._index.locations.append(Location(stub, first, size, token, length))

    def _target(self, offset: int) -> Reference | Stub:
        return Stub(self._stubs[offset]) if offset in self._stubs else Reference(self._positions[offset])

    def _resolve_references(self) -> None:
        tokens, items, stream = self._tokens, self._index.items, self._stream
        starts = [item.start for item in items]
        item_of: dict[int, int] = {}
        for number, token in enumerate(tokens):
            if isinstance(token, Reference):
                # What only a stub refers to may be inside a stub.
                is_known = token.position in self._stubs or token.position in self._positions
                tokens[number] = target = self._target(token.position) if is_known else Stub(b"")
                if isinstance(target, Reference):
                    item_of[number] = bisect_right(starts, target.position) - 1
            elif isinstance(token, BaseType):
                tokens[number] = BaseType(position := self._positions[token.position])
                items[bisect_right(starts, position) - 1].is_operand = True
        for number, (item, following) in enumerate(zip(items, [*starts[1:], len(stream)], strict=False)):
            own = stream[item.start : min(item.end, following)]
            item.needs = sorted(set(map(item_of.__getitem__, filter(item_of.__contains__, own))) - {number})
        for number, origin in self._origins.items():
            items[number].function = items[item_of[origin]].function
        for unit, identifier, reference, file in self._markers:
            found = tokens[reference]
            assert isinstance(found, Reference | Stub)
            unit.markers[identifier] = Marker(found, file)


def _text(token: Token) -> bytes:
    return token.value if isinstance(token, Text) else b""
