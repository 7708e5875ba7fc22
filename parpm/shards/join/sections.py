"""Lays the shards' sections out as one assembler would have: those that it would have merged, end to end."""

from typing import NamedTuple

from parpm.shards import elf
from parpm.shards.boundary.assembly import PROBE_NOTES
from parpm.shards.elf import ElfObject, Group, Section
from parpm.shards.join.frames import UNWIND_FRAMES, holds_frames, remove_frames
from parpm.support.errors import Mismatch, readable

_BREAKPOINT = b"\xcc"


class Place(NamedTuple):
    section: Section
    offset: int


class Sections:
    """The joined object's sections. With `unique`, those of code or data stay apart even if they share a name."""

    def __init__(self, *, unique: bool) -> None:
        self.sections: list[Section] = []
        self.groups: list[Group] = []
        self.places: dict[Section, Place] = {}
        """Where each of the shards' sections went. One of a group that another shard has too goes nowhere."""
        self.dropped: set[Group | None] = set()
        self._unique = unique
        self._open: dict[object, Section] = {}
        self._signatures: set[bytes] = set()

    def add(self, shard: ElfObject) -> None:
        self.dropped |= self._repeated_groups(shard)
        self.groups += (group for group in shard.groups if group not in self.dropped)
        own_keys: set[object] = set()
        for section in shard.sections:
            if section.group in self.dropped:
                continue
            key = self._key(section)
            # What one shard's assembler kept apart stays apart.
            if key is None or key in own_keys or (first := self._open.setdefault(key, section)) is section:
                self.sections.append(section)
                self.places[section] = Place(section, 0)
            elif _describes_the_file(section):
                if b"".join(section.pieces) not in b"".join(first.pieces) or section.relocations:
                    raise Mismatch(f"the shards disagree on {readable(section.name)}")
                self.places[section] = Place(first, 0)
            else:
                self.places[section] = Place(first, _append(first, section, shard.machine))
            own_keys.add(key)
        for section in shard.sections:
            if section.linked and section in self.places:
                section.linked = self.places[section.linked].section

    def _repeated_groups(self, shard: ElfObject) -> set[Group | None]:
        """Code generation gives each shard its own thunks and pointers. One that others refer into is the linker's."""
        repeated: set[Group | None] = set()
        for group in shard.groups:
            if group.flags & elf.COMDAT and group.signature.name:
                if group.signature.name in self._signatures:
                    repeated.add(group)
                self._signatures.add(group.signature.name)
        if not repeated:
            return repeated
        entries = {
            index: symbol.place.group
            for index, symbol in enumerate(shard.symbols)
            if symbol.kind == elf.SECTION and isinstance(symbol.place, Section) and symbol.place.group in repeated
        }
        for section in shard.sections if entries else ():
            for run in section.relocations if not holds_frames(section) and section.group not in repeated else ():
                repeated -= {entries[index] for index in elf.symbols_in(section, run) & entries.keys()}
        for section in shard.sections if entries else ():
            if holds_frames(section):
                remove_frames(section, {index for index, group in entries.items() if group in repeated})
        return repeated

    def _key(self, section: Section) -> object:
        """Sections with equal keys become one. None for one that stays as it is."""
        if section.flags & (elf.IN_GROUP | elf.LINK_ORDER | elf.RETAIN):
            return None
        if _describes_the_file(section):
            return section.name
        is_collectable = section.flags & (elf.ALLOC | elf.MERGE) == elf.ALLOC and section.name != UNWIND_FRAMES
        if self._unique and is_collectable and section.size:
            return None
        return section.name, section.type, section.flags, section.entry_size


def _describes_the_file(section: Section) -> bool:
    """Every shard writes these alike, and the home shard's, which comes first, also has what the user added."""
    is_note = section.type == elf.NOTE and section.name != PROBE_NOTES
    return is_note or section.type == elf.AARCH64_ATTRIBUTES or section.name.startswith(b".note.GNU-")


def _append(first: Section, section: Section, machine: int) -> int:
    # A gap between frames would be read as their end.
    gap = 0 if first.name == UNWIND_FRAMES else -first.size % (section.alignment or 1)
    if gap and first.type != elf.NOBITS:
        first.pieces.append((_BREAKPOINT if first.flags & elf.EXECUTABLE and machine == elf.X86_64 else b"\0") * gap)
    offset = first.size + gap
    first.pieces += section.pieces
    first.relocations += (run._replace(offset=offset) for run in section.relocations)
    first.size, first.alignment = offset + section.size, max(first.alignment, section.alignment)
    return offset
