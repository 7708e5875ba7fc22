"""The joined object's sections of DWARF as they fill up, with the pools and the tables that number things."""

from collections import defaultdict
from collections.abc import Sequence

from parpm.shards import elf
from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.format import word
from parpm.shards.dwarf.sections import ADDRESS_RELOCATIONS, OFFSET_RELOCATIONS
from parpm.shards.elf import RELOCATION, Relocations, Section, Symbol, SymbolMap

Fixup = tuple[int, int, int, int]
"""A relocation: its offset, its type, its symbol's index in `Output.symbols`, and its addend."""
_STRINGS = 0x20
POOL_START, LISTS_START = 8, 12
"""The sizes of their headers."""


class Buffer:
    def __init__(self) -> None:
        self.data, self.fixups = bytearray(), list[Fixup]()

    def write(self, data: bytes, fixups: Sequence[Fixup] = ()) -> None:
        """Append the bytes. The fixups' offsets count from the start of `data`."""
        if fixups:
            start = len(self.data)
            self.fixups += [(start + offset, kind, symbol, addend) for offset, kind, symbol, addend in fixups]
        self.data += data

    def extend(self, other: "Buffer") -> None:
        self.write(bytes(other.data), other.fixups)


class Output:
    def __init__(self, version: int, machine: int) -> None:
        self.version = version
        self.offset_type, self.address_type = OFFSET_RELOCATIONS[machine], ADDRESS_RELOCATIONS[machine]
        self.buffers: dict[bytes, Buffer] = defaultdict(Buffer)
        self.symbols = SymbolMap([None], [0])
        self._starts: dict[bytes, Symbol] = {}
        self._indexes: dict[object, int] = {}
        self._strings: dict[bytes, dict[bytes, int]] = {dwarf.STR: {}, dwarf.LINE_STR: {}}
        self._string_indexes: dict[bytes, int] = {}
        self._addresses: dict[tuple[int, int, int], int] = {}
        self._lists: dict[bytes, list[int]] = defaultdict(list)

    def symbol(self, target: Symbol | None, shift: int = 0, *, key: object = None) -> int:
        """The index of a symbol with a shift. A `key` gets an index of its own, whose shift may be set later."""
        if (index := self._indexes.setdefault(key or (target, shift), len(self.symbols.targets))) == len(
            self.symbols.targets
        ):
            self.symbols.targets.append(target)
            self.symbols.shifts.append(shift)
        return index

    def start_of(self, section: bytes, *, key: object = None) -> int:
        if section not in self._starts:
            self._starts[section] = Symbol(b"", elf.LOCAL, elf.SECTION, 0, elf.UNDEFINED)
        return self.symbol(self._starts[section], key=key)

    def offset(self, section: bytes, offset: int) -> tuple[bytes, list[Fixup]]:
        return bytes(4), [(0, self.offset_type, self.start_of(section), offset)]

    def string(self, text: bytes, section: bytes = dwarf.STR) -> tuple[bytes, list[Fixup]]:
        known, data = self._strings[section], self.buffers[section].data
        if (offset := known.get(text)) is None:
            offset = known[text] = len(data)
            data += text + b"\0"
        return self.offset(section, offset)

    def string_index(self, text: bytes) -> int:
        return self._string_indexes.setdefault(text, len(self._string_indexes))

    def address_index(self, kind: int, symbol: int, addend: int) -> int:
        return self._addresses.setdefault((kind, symbol, addend), len(self._addresses))

    def start_list(self, section: bytes) -> tuple[bytes, list[Fixup]]:
        """The value of an attribute that points to what is written to the section next."""
        offset = len(self.buffers[section].data)
        if section not in (dwarf.LOCLISTS, dwarf.RNGLISTS):
            return self.offset(section, offset)
        self._lists[section].append(offset)
        return dwarf.unsigned(len(self._lists[section]) - 1), []

    def finish(self) -> tuple[list[Section], list[Symbol]]:
        self._write_pools()
        sections = []
        for name, buffer in sorted(self.buffers.items()):
            if not buffer.data and name not in self._starts:
                continue
            flags, entry_size = (elf.MERGE | _STRINGS, 1) if name in self._strings else (0, 0)
            alignment = 4 if name == dwarf.NAMES else 1
            section = Section(name, elf.PROGBITS, flags, alignment, entry_size, len(buffer.data), [bytes(buffer.data)])
            if buffer.fixups:
                entries = b"".join([RELOCATION.pack(*each) for each in buffer.fixups])
                section.relocations.append(Relocations(memoryview(entries), self.symbols, 0))
            if name in self._starts:
                self._starts[name].place = section
            sections.append(section)
        return sections, list(self._starts.values())

    def _write_pools(self) -> None:
        if dwarf.STR_OFFSETS in self._starts:
            pool = self.buffers[dwarf.STR_OFFSETS]
            pool.write(word(4 + 4 * len(self._string_indexes)) + word(5))
            for text in self._string_indexes:
                pool.write(*self.string(text))
        if dwarf.ADDR in self._starts:
            pool = self.buffers[dwarf.ADDR]
            pool.write(word(4 + 8 * len(self._addresses)) + b"\5\0\x08\0")
            pool.write(bytes(8 * len(self._addresses)), [(8 * at, *each) for each, at in self._addresses.items()])
        for name in filter(self._starts.__contains__, (dwarf.LOCLISTS, dwarf.RNGLISTS)):
            lists, offsets, self.buffers[name] = self.buffers[name], self._lists[name], Buffer()
            header = word(8 + 4 * len(offsets) + len(lists.data)) + b"\5\0\x08\0" + word(len(offsets))
            self.buffers[name].write(header + b"".join([word(4 * len(offsets) + each) for each in offsets]))
            self.buffers[name].extend(lists)
