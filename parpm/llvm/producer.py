"""Reads which LLVM wrote a piece of bitcode. LLVM itself says so only for some of the ways in which reading fails."""

import re
import string

_CHAR6 = string.ascii_lowercase + string.ascii_uppercase + string.digits + "._"
# The magic number, the start of the identification block and, after the block's length, the abbreviation
# for its first record: a literal 1 and an array of six-bit characters.
_BLOCK_START = b"BC\xc0\xde\x35\x14\x00\x00"
_FIRST_RECORD_BIT = 12 * 8 + 27
_UNABBREVIATED = 3


def is_bitcode(data: bytes) -> bool:
    return data.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b"))


def producer_major(bitcode: bytes) -> int | None:
    """The major version in the identification block, if it starts with `LLVM` and one."""
    start = bitcode.find(_BLOCK_START, 0, 64)  # Apple's targets put a header first.
    if start < 0:
        return None
    bits = int.from_bytes(bitcode[start : start + 64], "little") >> _FIRST_RECORD_BIT

    def fixed(width: int) -> int:
        nonlocal bits
        value, bits = bits & (1 << width) - 1, bits >> width
        return value

    def variable() -> int:
        piece = fixed(6)
        return piece if piece < 32 else piece - 32 + 32 * variable()

    if fixed(5) == _UNABBREVIATED:
        _, length = variable(), variable()
        text = "".join(chr(variable() % 128) for _ in range(min(length, 8)))
    else:
        text = "".join(_CHAR6[fixed(6)] for _ in range(min(variable(), 8)))
    found = re.match(r"LLVM(\d+)\.", text)
    return int(found[1]) if found else None
