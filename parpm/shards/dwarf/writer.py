"""Writes the joined object's DWARF."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.arrangement import Arrangement, JoinedUnit
from parpm.shards.dwarf.described import Described
from parpm.shards.dwarf.encoder import Encoded, Encoder, Forms, Placement
from parpm.shards.dwarf.format import At, Form, Tag, unsigned, word
from parpm.shards.dwarf.index import Abbreviation, Address, AddressIndex, Index, List, Specification, Stub
from parpm.shards.dwarf.line_tables import line_table_header, line_table_start
from parpm.shards.dwarf.name_tables import Listed, names_index, public_names
from parpm.shards.dwarf.output import LISTS_START, POOL_START, Buffer, Output
from parpm.shards.dwarf.tree import Run, Tree
from parpm.shards.elf import Section, Symbol, SymbolMap

_BASES = {
    dwarf.STR_OFFSETS: (At.STR_OFFSETS_BASE, POOL_START),
    dwarf.ADDR: (At.ADDR_BASE, POOL_START),
    dwarf.RNGLISTS: (At.RNGLISTS_BASE, LISTS_START),
    dwarf.LOCLISTS: (At.LOCLISTS_BASE, LISTS_START),
}


class ShardsDebugInfo(NamedTuple):
    described: Described
    indexes: Sequence[Index]
    is_strict: bool
    """No attribute may be newer than the version."""


class _Range(NamedTuple):
    encoder: Encoder
    start: Address
    length: int


def join_debug_info(
    debug_info: ShardsDebugInfo, tables: Sequence[SymbolMap], find: Callable[[bytes], Symbol | None], machine: int
) -> tuple[list[Section], list[Symbol]]:
    """The joined debug sections, and the symbols that they define.

    `tables` say what each shard's symbols have become, and `find` looks a symbol up by name.
    """
    arrangement = Arrangement(debug_info.described, debug_info.indexes, lambda name: find(name) is not None)
    output = Output(debug_info.described.index.version, machine)

    def of_shard(table: SymbolMap) -> Callable[[int], int]:
        return cache(lambda index: output.symbol(table.targets[index], table.shifts[index]))

    symbols = dict(zip(arrangement.shards, map(of_shard, tables), strict=True))
    symbols[arrangement.description] = lambda index: output.symbol(find(debug_info.described.index.symbols[index]))
    _Writer(arrangement, output, symbols, may_have_ranges=output.version > 2 or not debug_info.is_strict).write()
    return output.finish()


class _Writer:
    def __init__(
        self,
        arrangement: Arrangement,
        output: Output,
        symbols: dict[Tree, Callable[[int], int]],
        *,
        may_have_ranges: bool,
    ) -> None:
        self._arrangement, self._output, self._symbols, self._may_have_ranges = (
            arrangement,
            output,
            symbols,
            may_have_ranges,
        )
        self._forms, self._version = Forms(arrangement), output.version
        self._encoders: dict[tuple[Tree, Placement], Encoder] = {}
        units = (unit for unit in arrangement.units if unit.members or unit.shares or self._has_macros(unit))
        self._units = {Placement(unit.described, output): unit for unit in units}

    def write(self) -> None:
        if not self._units:
            return
        for tree in self._symbols:
            tree.offsets = [0] * (len(tree.stream) + 1)
        end, laid_out = 0, []
        for place, unit in self._units.items():
            place.start = end
            laid_out.append((place, *self._lay_out(place, unit)))
            end = place.end
        # A twin's own twin comes first: equal items are found before the variants of a function.
        for tree in (*self._symbols, *self._symbols):
            for start, end, other, other_start in tree.twins:
                tree.offsets[start:end] = other.offsets[other_start : other_start + end - start]
        for encoder in self._encoders.values():
            encoder.bind_references()
        info = self._output.buffers[dwarf.INFO]
        for place, header, runs in laid_out:
            info.write(word(place.end - place.start - 4))
            info.extend(header)
            for run in runs:
                self._encoder(run.tree, place).write(info, run.tokens)
        for place, unit in self._units.items():
            self._write_line_table(place, unit)
            self._write_address_ranges(place, unit)
        self._write_names()
        self._output.buffers[dwarf.ABBREV].write(self._forms.table())

    def _has_macros(self, unit: JoinedUnit) -> bool:
        return any(
            isinstance(self._arrangement.description.tokens[token], List) for _, token in unit.described.attributes
        )

    def _encoder(self, tree: Tree, place: Placement) -> Encoder:
        if (encoder := self._encoders.get((tree, place))) is None:
            encoder = Encoder(tree, place, self._arrangement, self._forms, self._output, self._symbols[tree])
            self._encoders[tree, place] = encoder
        return encoder

    def _lay_out(self, place: Placement, unit: JoinedUnit) -> tuple[Buffer, list[Run]]:
        """The unit's header after its length with its own entry, and all that follows."""
        description, start = self._arrangement.description, Buffer()
        runs = [run for tree, item in (*unit.operands, *unit.members) for run in tree.runs(item) if run.tokens]
        runs += [Run(description, [description.end_of_children])] if runs else []
        abbreviations = self._output.offset(dwarf.ABBREV, 0)
        start.write(word(self._version, 2) + (b"\x01\x08" if self._version >= 5 else b""))
        start.write(*abbreviations)
        start.write(b"" if self._version >= 5 else b"\x08")
        own = dict(self._own_attributes(place, unit))
        attributes = (*(specification for specification, _ in unit.described.attributes), *own)
        start.write(self._forms.code(Abbreviation(Tag.COMPILE_UNIT, bool(runs), attributes)))
        self._encoder(description, place).write(start, [token for _, token in unit.described.attributes])
        for value in own.values():
            start.write(*value)
        at = place.start + 4 + len(start.data)
        for tree, tokens, position in runs:
            *offsets, at = accumulate(map(len, map(self._encoder(tree, place).__getitem__, tokens)), initial=at)
            if position is not None:
                tree.offsets[position : position + len(offsets)] = offsets
        place.end = at
        return start, runs

    def _own_attributes(self, place: Placement, unit: JoinedUnit) -> Iterator[tuple[Specification, Encoded]]:
        output, version = self._output, self._version
        offset = Form.SEC_OFFSET if version >= 4 else Form.DATA4
        yield (At.STMT_LIST, offset, 0), self._encoder(self._arrangement.description, place).line_table()
        shares = [(tree, share) for tree, share in unit.shares if share.has_code]
        ranges = [_Range(self._encoder(tree, place), *each) for tree, share in shares for each in share.ranges]
        length = self._contiguous_length(ranges) if all(share.is_contiguous for _, share in shares) else None
        if length is not None:
            encoder, start, _ = min(ranges, key=lambda each: self._place_of(each)[1])
            low = encoder.address_index(AddressIndex(start)) if version >= 5 else encoder.address(start)
            end = Address(start.symbol, start.addend + length, start.relocation)
            yield (At.LOW_PC, Form.ADDRX if version >= 5 else Form.ADDR, 0), low
            yield (
                (At.HIGH_PC, Form.DATA4 if version >= 4 else Form.ADDR, 0),
                (word(length), ()) if version >= 4 else encoder.address(end),
            )
        elif shares:
            yield (At.LOW_PC, Form.ADDR, 0), (bytes(8), ())
            if self._may_have_ranges:
                yield (At.RANGES, Form.RNGLISTX if version >= 5 else offset, 0), self._range_list(ranges)
        for section, (name, start_of_entries) in _BASES.items() if version >= 5 else ():
            yield (name, offset, 0), output.offset(section, start_of_entries)

    def _place_of(self, range_: _Range) -> tuple[object, int]:
        index, symbols = range_.encoder.symbol(range_.start.symbol), self._output.symbols
        symbol = symbols.targets[index]
        return (symbol.place, symbol.value + symbols.shifts[index] + range_.start.addend) if symbol else (None, 0)

    def _contiguous_length(self, ranges: Sequence[_Range]) -> int | None:
        """The length of these ranges together, if they are in one section with only padding between them."""
        sections = {self._place_of(each)[0] for each in ranges}
        if len(sections) != 1 or not isinstance(section := sections.pop(), Section):
            return None
        spans = sorted((start := self._place_of(each)[1], start + each.length) for each in ranges)
        has_gap = any(following[0] - span[1] >= section.alignment for span, following in pairwise(spans))
        return None if has_gap else spans[-1][1] - spans[0][0]

    def _range_list(self, ranges: Sequence[_Range]) -> Encoded:
        section = dwarf.RNGLISTS if self._version >= 5 else dwarf.RANGES
        value, buffer = self._output.start_list(section), self._output.buffers[section]
        for encoder, start, length in ranges:
            if self._version >= 5:
                buffer.write(
                    bytes([dwarf.STARTX_LENGTH]) + encoder.address_index(AddressIndex(start))[0] + unsigned(length)
                )
            else:
                buffer.write(*encoder.address(start))
                buffer.write(*encoder.address(Address(start.symbol, start.addend + length, start.relocation)))
        buffer.write(bytes(1 if self._version >= 5 else 16))
        return value

    def _write_line_table(self, place: Placement, unit: JoinedUnit) -> None:
        output, header, program = self._output, Buffer(), Buffer()
        for tree, share in unit.shares:
            self._encoder(tree, place).write(program, share.rows)
        files = [file for _, file in place.files.values()]
        for piece in line_table_header(self._version, unit.described.line_settings, unit.described.directory, files):
            header.write(*((piece, ()) if isinstance(piece, bytes) else output.string(piece[0], dwarf.LINE_STR)))
        tables = output.buffers[dwarf.LINE]
        output.symbols.shifts[place.line_table] = len(tables.data)
        tables.write(line_table_start(self._version, len(header.data), len(program.data)))
        tables.extend(header)
        tables.extend(program)

    def _write_address_ranges(self, place: Placement, unit: JoinedUnit) -> None:
        if not (ranges := [(tree, *each) for tree, share in unit.shares for each in share.address_ranges]):
            return
        buffer = self._output.buffers[dwarf.ARANGES]
        buffer.write(word(12 + 16 * (len(ranges) + 1)) + word(2, 2))
        buffer.write(*self._output.offset(dwarf.INFO, place.start))
        buffer.write(b"\x08\0\xff\xff\xff\xff")
        for tree, start, length in ranges:
            buffer.write(*self._encoder(tree, place).address(start))
            buffer.write(word(length, 8))
        buffer.write(bytes(16))

    def _write_names(self) -> None:
        output, tables = self._output, self._tables()
        for section in dwarf.PUBLIC:
            for place, names in tables.get(section, {}).items():
                body = public_names(section, list({name.text: name for name in names}.values()))
                output.buffers[section].write(word(10 + len(body)) + word(2, 2))
                output.buffers[section].write(*output.offset(dwarf.INFO, place.start))
                output.buffers[section].write(word(place.end - place.start) + body)
        if units := tables.get(dwarf.NAMES):
            buffer = output.buffers[dwarf.NAMES]
            header, hashes, strings, rest = names_index([list(names) for names in units.values()])
            buffer.write(header)
            for place in units:
                buffer.write(*output.offset(dwarf.INFO, place.start))
            buffer.write(hashes)
            for text in strings:
                buffer.write(*output.string(text))
            buffer.write(rest)

    def _tables(self) -> dict[bytes, dict[Placement, dict[Listed, None]]]:
        """The indexes' names, by section and unit. A name goes with its entry, which may have moved or gone."""
        arrangement, places = self._arrangement, list(self._units)
        starts, tables = [place.start for place in places], dict[bytes, dict[Placement, dict[Listed, None]]]()
        shares = [
            (place, *each)
            for place, unit in self._units.items()
            for each in ((arrangement.description, unit.described), *unit.shares)
        ]
        for place, _, share in shares:
            for section in share.tables:
                tables.setdefault(section, {}).setdefault(place, {})
        for _, tree, share in shares:
            for section, names in share.tables.items():
                for name in names:
                    if isinstance(name.entry, Stub) and name.entry.identifier not in arrangement.described.entities:
                        continue
                    holder, position = arrangement.target(name.entry, tree)
                    place = places[bisect_right(starts, offset := holder.offsets[position]) - 1]
                    if offset and place in tables[section]:
                        tables[section][place][Listed(name.text, name.extra, offset - place.start, name.kind)] = None
        return tables
