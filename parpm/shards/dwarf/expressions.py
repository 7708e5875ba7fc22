"""Finds the addresses and the types in a DWARF expression."""

import re
from collections.abc import Iterator

from parpm.shards.dwarf.format import PADDED_SIZE, read_unsigned, unknown
from parpm.shards.dwarf.index import Address, AddressIndex, BaseType, Token
from parpm.shards.dwarf.sections import DebugSections

ADDR, CONST8U, PIECE, BIT_PIECE, IMPLICIT_VALUE, ADDRX, CONSTX, CONVERT = 0x03, 0x0E, 0x93, 0x9D, 0x9E, 0xA1, 0xA2, 0xA8
# An expression without these bytes has no operation that names anything.
_MAY_NAME = re.compile(rb"[\x03\x0e\x98-\x9a\xa0-\xa2\xa4-\xa9\xf2\xf4-\xfd]").search
_SIZES = {0x08: 1, 0x09: 1, 0x15: 1, 0x94: 1, 0x95: 1, 0x0A: 2, 0x0B: 2, 0x28: 2, 0x2F: 2, 0x0C: 4, 0x0D: 4}
_SIZES |= {ADDR: 8, CONST8U: 8, 0x0F: 8}
# How many LEB128s follow. The operations of an entry value follow its length, and are read as any others.
_NUMBERS = dict.fromkeys([0x10, 0x11, 0x23, *range(0x70, 0x92), PIECE, ADDRX, CONSTX, 0xA3, CONVERT, 0xF3], 1)
_NUMBERS |= {0x92: 2, BIT_PIECE: 2}
_NUMBERS |= dict.fromkeys([0x06, 0x12, 0x13, 0x14, *range(0x16, 0x23), *range(0x24, 0x28), *range(0x29, 0x2F)], 0)
_NUMBERS |= dict.fromkeys([*range(0x30, 0x70), 0x96, 0x97, 0x9B, 0x9C, 0x9F, 0xE0], 0)


def read_expression(sections: DebugSections, data: bytes, unit: int) -> tuple[list[Token], int]:
    """The expression's tokens and its new length. A `BaseType` has its entry's offset, given that of its `unit`."""
    if not _MAY_NAME(data):
        return [data], len(data)
    values: list[Token] = []
    for operation in operations(data):
        opcode, operand = operation[0], operation[1:]
        if opcode in (ADDR, CONST8U):
            values += (operation[:1], sections.address(operand))
        elif opcode in (ADDRX, CONSTX):
            values += (operation[:1], AddressIndex(sections.pooled_address(read_unsigned(operand)[0]), is_padded=True))
        elif opcode == CONVERT and (offset := read_unsigned(operand)[0]):
            values += (operation[:1], BaseType(unit + offset))
        else:
            values.append(operation)
    length = sum(
        len(each) if isinstance(each, bytes) else 8 if isinstance(each, Address) else PADDED_SIZE for each in values
    )
    if length != len(data) and any(operation[0] in (0x28, 0x2F, 0xA3, 0xF3) for operation in operations(data)):
        raise unknown("a branch over an address")
    return values, length


def pieces(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The offset and the size in bits, and the expression, of each that has one. The size is zero if it is whole."""
    offset, expression = 0, b""
    for operation in operations(data):
        if operation[0] in (PIECE, BIT_PIECE):
            size = read_unsigned(operation, 1)[0] * (8 if operation[0] == PIECE else 1)
            if expression:
                yield offset, size, expression + operation
            offset, expression = offset + size, b""
        else:
            expression += operation
    if expression:
        yield offset, 0, expression


def operations(data: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(data):
        opcode, end = data[at], at + 1
        if opcode in _SIZES:
            end += _SIZES[opcode]
        elif opcode == IMPLICIT_VALUE:
            end = sum(read_unsigned(data, end))
        elif opcode in _NUMBERS:
            for _ in range(_NUMBERS[opcode]):
                end = read_unsigned(data, end)[1]
        else:
            raise unknown(f"the operation {opcode:#x}")
        yield data[at:end]
        at = end
