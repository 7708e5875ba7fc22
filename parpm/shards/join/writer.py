"""Writes an ELF object: numbers its sections and symbols, and puts those numbers wherever they are referred to."""

from array import array
from collections.abc import Iterable, Sequence
from operator import add

from parpm.shards import elf
from parpm.shards.elf import ElfObject, Group, Relocations, Section, Symbol, SymbolMap
from parpm.support.errors import Mismatch

_TABLE_ALIGNMENT = 8
# An index that no symbol table has, and that no relocation can hold.
_MISSING = -1


def write_object(whole: ElfObject) -> bytes:
    return _Writer(whole).write()


class _Writer:
    def __init__(self, whole: ElfObject) -> None:
        self.whole = whole
        self.symbols = sorted(whole.symbols, key=lambda symbol: symbol.binding != elf.LOCAL)
        self.symbol_numbers: dict[Symbol | None, int] = {symbol: index for index, symbol in enumerate(self.symbols)}
        self.renumberings: dict[SymbolMap, list[int]] = {}
        self.strings: dict[bytes, int] = {b"": 0}
        self.strings_size = 1
        self.headers = [b""]
        self.pieces: list[bytes | memoryview] = [b""]
        self.size = elf.FILE_HEADER.size

        # A group comes before its members, and a section's relocations after it.
        self.numbers: dict[Section | Group, int] = {}
        count = 1
        for section in whole.sections:
            if section.group and section.group not in self.numbers:
                self.numbers[section.group] = count
                count += 1
            self.numbers[section] = count
            count += 1 + bool(section.relocations)
        self.symbol_table = count

    def write(self) -> bytes:
        for part in self.numbers:
            if isinstance(part, Group):
                self._add_group(part)
            else:
                self._add_section(part)
        self._add_symbols()
        if self.whole.significant is not None:
            numbers = sorted({self.symbol_numbers[symbol] for symbol in self.whole.significant})
            self._add(b".llvm_addrsig", elf.ADDRSIG, elf.EXCLUDE, [_leb128(numbers)], self.symbol_table, alignment=1)
        self._string(b".strtab")
        self._add(b".strtab", elf.STRTAB, 0, [b"\0".join([*self.strings, b""])], alignment=1)

        # Numbers too large for the file header stand in section 0.
        count, names = len(self.headers), len(self.headers) - 1
        many = count >= elf.FIRST_RESERVED
        self.headers[0] = elf.SECTION_HEADER.pack(0, 0, 0, 0, 0, *((count, names) if many else (0, 0)), 0, 0, 0)
        self._align(_TABLE_ALIGNMENT)
        self.pieces[0] = elf.FILE_HEADER.pack(
            *(self.whole.identity, 1, self.whole.machine, 1, 0, 0, self.size, self.whole.flags, elf.FILE_HEADER.size),
            *(0, 0, elf.SECTION_HEADER.size, 0 if many else count, elf.EXTENDED if many else names),
        )
        return b"".join([*self.pieces, *self.headers])

    def _add_group(self, group: Group) -> None:
        words = array("I", [group.flags])
        for member in group.members:
            words.extend(range(self.numbers[member], self.numbers[member] + 1 + bool(member.relocations)))
        signature = self.symbol_numbers[group.signature]
        self._add(b".group", elf.GROUP, 0, [words.tobytes()], self.symbol_table, signature, 4, 4)

    def _add_section(self, section: Section) -> None:
        is_profile = section.type == elf.CALL_GRAPH_PROFILE
        link = self.numbers[section.linked] if section.linked else self.symbol_table if is_profile else 0
        layout = (section.alignment, section.entry_size, section.size)
        self._add(section.name, section.type, section.flags, section.pieces, link, 0, *layout)
        if not section.relocations:
            return
        prefix, type_, size = (b".rel", elf.REL, 16) if is_profile else (b".rela", elf.RELA, elf.RELOCATION.size)
        runs = [self._relocated(run, size // 8) for run in section.relocations]
        if section.type == elf.AARCH64_MEMTAG_GLOBALS:
            # It lists symbols, and the linker counts on each being there once.
            runs = list(dict.fromkeys(run[at : at + size] for run in runs for at in range(0, len(run), size)))
        flags = elf.INFO_LINK | section.flags & elf.IN_GROUP
        self._add(prefix + section.name, type_, flags, runs, self.symbol_table, self.numbers[section], entry_size=size)

    def _relocated(self, run: Relocations, width: int) -> bytes:
        """A column at a time, which keeps the loop over entries out of Python."""
        if (numbers := self.renumberings.get(run.symbols)) is None:
            numbers = [self.symbol_numbers.get(target, _MISSING) for target in run.symbols.targets]
            self.renumberings[run.symbols] = numbers
        entries = memoryview(bytearray(run.entries))
        words, halves = entries.cast("q"), entries.cast("I")
        symbols = halves[3 :: 2 * width].tolist()
        if run.offset:
            words[::width] = array("q", [offset + run.offset for offset in words[::width].tolist()])
        if width == 3:
            words[2::3] = array("q", list(map(add, words[2::3].tolist(), map(run.symbols.shifts.__getitem__, symbols))))
        try:
            halves[3 :: 2 * width] = array("I", list(map(numbers.__getitem__, symbols)))
        except OverflowError:
            raise Mismatch("a relocation refers into a group that another shard has too") from None
        return entries.tobytes()

    def _add_symbols(self) -> None:
        rows, places = [], array("I")
        for symbol in self.symbols:
            place = symbol.place
            number = place if isinstance(place, int) else self.numbers[place]
            is_far = number >= elf.FIRST_RESERVED and not isinstance(place, int)
            places.append(number if is_far else 0)
            name, info = self._string(symbol.name), symbol.binding << 4 | symbol.kind
            short = elf.EXTENDED if is_far else number
            rows.append(elf.SYMBOL.pack(name, info, symbol.other, short, symbol.value, symbol.size))
        needs_more = any(places)
        strings = self.symbol_table + 1 + needs_more + (self.whole.significant is not None)
        local_count = sum(symbol.binding == elf.LOCAL for symbol in self.symbols)
        self._add(b".symtab", elf.SYMTAB, 0, [b"".join(rows)], strings, local_count, entry_size=elf.SYMBOL.size)
        if needs_more:
            self._add(b".symtab_shndx", elf.SYMTAB_SHNDX, 0, [places.tobytes()], self.symbol_table, 0, 4, 4)

    def _add(
        self,
        name: bytes,
        type_: int,
        flags: int,
        pieces: Sequence[bytes | memoryview],
        link: int = 0,
        info: int = 0,
        alignment: int = _TABLE_ALIGNMENT,
        entry_size: int = 0,
        size: int = 0,
    ) -> None:
        stored = sum(map(len, pieces))
        if stored:
            self._align(alignment)
        self.headers.append(
            elf.SECTION_HEADER.pack(
                self._string(name), type_, flags, 0, self.size, size or stored, link, info, alignment, entry_size
            )
        )
        self.pieces += pieces
        self.size += stored

    def _align(self, alignment: int) -> None:
        if gap := -self.size % (alignment or 1):
            self.pieces.append(bytes(gap))
            self.size += gap

    def _string(self, text: bytes) -> int:
        if (position := self.strings.get(text)) is None:
            position = self.strings[text] = self.strings_size
            self.strings_size += len(text) + 1
        return position


def _leb128(numbers: Iterable[int]) -> bytes:
    encoded = bytearray()
    for number in numbers:
        while number > 0x7F:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)
