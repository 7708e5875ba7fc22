"""The numbers of 32-bit DWARF 2 to 5 that parpm knows, and their encodings."""

from functools import lru_cache

from parpm.support.errors import NeedsOnePiece


class Tag:
    IMPORTED_DECLARATION, LABEL, LEXICAL_BLOCK, PARAMETER, COMPILE_UNIT = 0x08, 0x0A, 0x0B, 0x05, 0x11
    INLINED_SUBROUTINE, SUBPROGRAM, TEMPLATE_VALUE, VARIABLE, NAMESPACE = 0x1D, 0x2E, 0x30, 0x34, 0x39
    IMPORTED_MODULE, MODULE = 0x3A, 0x1E


class At:
    LOCATION, NAME, STMT_LIST, LOW_PC, HIGH_PC, DISCR_VALUE, IMPORT = 0x02, 0x03, 0x10, 0x11, 0x12, 0x16, 0x18
    COMP_DIR, CONST_VALUE, ABSTRACT_ORIGIN, DECL_FILE, DECL_LINE, DECLARATION = 0x1B, 0x1C, 0x31, 0x3A, 0x3B, 0x3C
    DISCR_LIST, FRAME_BASE, MACRO_INFO, TYPE, RANGES, CALL_FILE, CALL_LINE = 0x3D, 0x40, 0x43, 0x49, 0x55, 0x58, 0x59
    LINKAGE_NAME, STR_OFFSETS_BASE, ADDR_BASE, RNGLISTS_BASE, MACROS = 0x6E, 0x72, 0x73, 0x74, 0x79
    LOCLISTS_BASE, MIPS_LINKAGE_NAME = 0x8C, 0x2007


class Form:
    ADDR, BLOCK2, BLOCK4, DATA2, DATA4, DATA8, STRING, BLOCK, BLOCK1, DATA1, FLAG = 1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
    SDATA, STRP, UDATA, REF_ADDR, REF4, SEC_OFFSET, EXPRLOC, FLAG_PRESENT = 13, 14, 15, 16, 19, 23, 24, 25
    STRX, ADDRX, DATA16, LINE_STRP, IMPLICIT_CONST, LOCLISTX, RNGLISTX, STRX1 = 26, 27, 30, 31, 33, 34, 35, 37


INFO, ABBREV, LINE, LINE_STR = b".debug_info", b".debug_abbrev", b".debug_line", b".debug_line_str"
STR, STR_OFFSETS, ADDR, ARANGES = b".debug_str", b".debug_str_offsets", b".debug_addr", b".debug_aranges"
LOC, LOCLISTS, RANGES, RNGLISTS = b".debug_loc", b".debug_loclists", b".debug_ranges", b".debug_rnglists"
MACRO, MACINFO, NAMES = b".debug_macro", b".debug_macinfo", b".debug_names"
PUBLIC = (b".debug_pubnames", b".debug_pubtypes", b".debug_gnu_pubnames", b".debug_gnu_pubtypes")
REWRITTEN = frozenset(
    {INFO, ABBREV, LINE, LINE_STR, STR, STR_OFFSETS, ADDR, ARANGES, LOC, LOCLISTS, RANGES, RNGLISTS}
    | {MACRO, MACINFO, NAMES, *PUBLIC}
)
# They refer to no other section of DWARF.
LEFT_ALONE = (b".debug_frame", b".debug_gdb_scripts")

# The kinds of entry that lists of locations and of ranges have in common.
END_OF_LIST, BASE_ADDRESSX, STARTX_ENDX, STARTX_LENGTH, OFFSET_PAIR = range(5)
BASE_SELECTION = b"\xff" * 8
"""Before DWARF 5, these bytes start a list's entry that selects a base address."""
PADDED_SIZE = 4


def unknown(what: str) -> NeedsOnePiece:
    return NeedsOnePiece(f"parpm does not know how to join debug information with {what}")


def fixed(data: bytes, at: int = 0, size: int = 4) -> int:
    return int.from_bytes(data[at : at + size], "little")


def word(value: int, size: int = 4) -> bytes:
    return value.to_bytes(size, "little")


def read_unsigned(data: bytes, at: int = 0) -> tuple[int, int]:
    """An LEB128, and where it ends."""
    value = shift = 0
    while data[at] >= 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def read_signed(data: bytes, at: int = 0) -> tuple[int, int]:
    value, end = read_unsigned(data, at)
    return value - ((data[end - 1] >> 6) << 7 * (end - at)), end


@lru_cache(1 << 16)
def unsigned(value: int) -> bytes:
    encoded = []
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


@lru_cache(1 << 16)
def signed(value: int) -> bytes:
    encoded = []
    while not -0x40 <= value < 0x40:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value & 0x7F])


def padded(value: int) -> bytes:
    """An LEB128 whose size does not depend on its value."""
    return bytes([value & 0x7F | 0x80, value >> 7 & 0x7F | 0x80, value >> 14 & 0x7F | 0x80, value >> 21])
