"""Puts the lines of the source into a shard's object, where its code has the addresses of their stand-ins."""

from collections.abc import Mapping

from parpm.shards import elf
from parpm.shards.elf import RELOCATION, ElfObject, Section, Symbol
from parpm.support.errors import Mismatch

# The relocations that write a symbol's value, and in how many bytes.
_WIDTHS = {elf.X86_64: {1: 8, 10: 4, 11: 4, 12: 2, 14: 1}, elf.AARCH64: {257: 8, 258: 4, 259: 2}}
# AArch64 has no instruction that takes a line of any size, so its code loads the "address" from the global offset
# table. These relocations make it load from a table of constants instead.
_FROM_OWN_TABLE = {elf.X86_64: {}, elf.AARCH64: {309: 273, 311: 275, 312: 286}}
_ENTRY_SIZE = 8


def fill_in_lines(shard: ElfObject, lines: Mapping[bytes, int]) -> None:
    """What is left of a stand-in is an undefined symbol that nothing uses, or an entry of that table."""
    values = {index: lines[symbol.name] for index, symbol in enumerate(shard.symbols) if symbol.name in lines}
    loaded: set[int] = set()
    for section in shard.sections if values else ():
        if section.relocations and not values.keys().isdisjoint(elf.symbols_in(section, section.relocations[0])):
            loaded |= _fill_in(section, values, shard.machine)
    if not loaded:
        return
    entries = [values[index].to_bytes(_ENTRY_SIZE, "little") for index in sorted(loaded)]
    layout = (_ENTRY_SIZE, _ENTRY_SIZE, _ENTRY_SIZE * len(entries))
    shard.sections.append(table := Section(b".rodata.lines", elf.PROGBITS, elf.ALLOC, *layout, [b"".join(entries)]))
    for number, index in enumerate(sorted(loaded)):
        entry = Symbol(b"", elf.LOCAL, elf.NO_TYPE, 0, table, number * _ENTRY_SIZE)
        shard.symbols[index] = shard.table.targets[index] = entry


def _fill_in(section: Section, values: Mapping[int, int], machine: int) -> set[int]:
    """Returns the symbols whose values the section loads."""
    (run,), contents, kept, loaded = section.relocations, bytearray(section.pieces[0]), [], set()
    for offset, kind, index, addend in RELOCATION.iter_unpack(run.entries):
        if index not in values:
            kept.append(RELOCATION.pack(offset, kind, index, addend))
        elif width := _WIDTHS[machine].get(kind):
            contents[offset : offset + width] = ((values[index] + addend) % 256**width).to_bytes(width, "little")
        elif kind in _FROM_OWN_TABLE[machine] and not addend:
            kept.append(RELOCATION.pack(offset, _FROM_OWN_TABLE[machine][kind], index, 0))
            loaded.add(index)
        else:
            raise Mismatch(f"a line of the source is used with a relocation of type {kind}")
    section.pieces = [bytes(contents)]
    section.relocations = [run._replace(entries=memoryview(b"".join(kept)))] if kept else []
    return loaded
