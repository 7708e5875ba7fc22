"""The sections of an object's DWARF, ready to be read, and the tokens that have been made of them."""

from collections.abc import Iterable, Iterator

from parpm.shards import elf
from parpm.shards.dwarf import format as dwarf
from parpm.shards.dwarf.format import fixed, unknown, word
from parpm.shards.dwarf.index import Address, Token
from parpm.shards.elf import RELOCATION, ElfObject, Section
from parpm.support.errors import readable

ADDRESS_MARK = b"\xfe\xa5\xfe\xff"
"""These bytes, with an address's number, stand where that address is to go."""
OFFSET_RELOCATIONS = {elf.X86_64: 10, elf.AARCH64: 258}
ADDRESS_RELOCATIONS = {elf.X86_64: 1, elf.AARCH64: 257}
# The offset of a thread's variable.
_THREAD_RELOCATIONS = {elf.X86_64: 17, elf.AARCH64: 1029}


class DebugSections(dict[bytes, bytes]):
    """An object's debug sections, by name. Offsets from one into another are already filled in."""

    def __init__(self, shard: ElfObject) -> None:
        self.version = 0
        self.tokens: list[Token] = []
        self._numbers: dict[Token, int] = {}
        self._addresses: list[Address] = []
        self._unread: set[int] = set()
        for section in shard.sections:
            if section.name in dwarf.REWRITTEN and not section.group and section.name not in self:
                self[section.name] = self._relocated(section, shard)
            elif section.name.startswith((b".debug_", b".apple_")) and section.name not in dwarf.LEFT_ALONE:
                raise unknown("type units" if section.group else f"the section {readable(section.name)}")

    def token(self, value: Token) -> int:
        """The token's number, which all equal tokens share."""
        if (number := self._numbers.setdefault(value, len(self.tokens))) == len(self.tokens):
            self.tokens.append(value)
        return number

    def tokens_of(self, values: Iterable[Token]) -> tuple[int, ...]:
        """Adjacent bytes become one."""
        numbers, plain = [], []
        for value in (*values, None):
            if isinstance(value, bytes):
                plain.append(value)
                continue
            if plain:
                numbers.append(self.token(b"".join(plain)))
                plain = []
            if value is not None:
                numbers.append(self.token(value))
        return tuple(numbers)

    def address(self, field: bytes) -> Address | bytes:
        """The eight bytes themselves, if no relocation applies to them."""
        if not field.endswith(ADDRESS_MARK) or (number := fixed(field)) >= len(self._addresses):
            return field
        self._unread.discard(number)
        return self._addresses[number]

    def symbolic_address(self, field: bytes) -> Address:
        if isinstance(address := self.address(field), bytes):
            raise unknown("an absolute address")
        return address

    def pooled_address(self, index: int) -> Address:
        """All of an object's units share one pool."""
        return self.symbolic_address(self[dwarf.ADDR][8 + 8 * index : 16 + 8 * index])

    def string(self, offset: int, section: bytes = dwarf.STR) -> bytes:
        return self[section][offset : self[section].index(0, offset)]

    def indexed_string(self, index: int) -> bytes:
        return self.string(fixed(self[dwarf.STR_OFFSETS], 8 + 4 * index))

    def contributions(self, section: bytes) -> Iterator[tuple[int, int]]:
        """Where each contribution to the section starts and ends. Each begins with its length."""
        data, start = self.get(section, b""), 0
        while start < len(data):
            if (length := fixed(data, start)) >= 0xFFFFFFF0:
                raise unknown("64-bit offsets")
            yield start, (start := start + 4 + length)

    def check_all_read(self) -> None:
        """An address in bytes that were copied as they are would be lost."""
        if self._unread:
            raise unknown("an address in an unexpected place")

    def _relocated(self, section: Section, shard: ElfObject) -> bytes:
        data, machine = bytearray(section.pieces[0]), shard.machine
        for offset, kind, index, addend in (
            each for run in section.relocations for each in RELOCATION.iter_unpack(run.entries)
        ):
            symbol = shard.symbols[index]
            if isinstance(symbol.place, Section) and symbol.place.name in dwarf.REWRITTEN:
                # A reference between units has the size of an address in DWARF 2, and small values.
                data[offset : offset + 4] = word(symbol.value + addend)
            elif kind in (ADDRESS_RELOCATIONS[machine], _THREAD_RELOCATIONS[machine]):
                data[offset : offset + 8] = word(len(self._addresses)) + ADDRESS_MARK
                # LLVM leaves entries in the pool that nothing uses.
                self._unread.update([len(self._addresses)] if section.name != dwarf.ADDR else [])
                self._addresses.append(Address(index, addend, kind))
            else:
                raise unknown(f"a relocation of type {kind}")
        return bytes(data)
