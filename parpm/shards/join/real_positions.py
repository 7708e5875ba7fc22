"""Puts the real lines and checksums into a shard's object, which may have come from the cache."""

from bisect import bisect_right
from functools import cache

from parpm.shards.elf import RELOCATION, Section, read_object
from parpm.shards.join.dwarf import LineMap, read_abbreviations, with_declared_lines, with_table_lines
from parpm.shards.join.writer import write_object
from parpm.shards.text.positions import Positions


def with_real_positions(code: bytes, positions: Positions) -> bytes:
    shard, real = read_object(code), cache(positions.real_line)
    tables = (bytes(section.pieces[0]) for section in shard.sections if section.name == b".debug_abbrev")
    layouts = read_abbreviations(next(tables, b"\0"))
    for section in shard.sections:
        if section.name in (b".debug_info", b".debug_types") and positions.has_lines:
            are_types = section.name == b".debug_types"
            section.pieces = [with_declared_lines(bytes(section.pieces[0]), layouts, real, are_types=are_types)]
        elif section.name == b".debug_line" and section.size:
            _mend_line_table(section, real, positions.checksums)
    return write_object(shard)


def _mend_line_table(section: Section, real: LineMap, checksums: dict[bytes, bytes]) -> None:
    table, moves = with_table_lines(bytes(section.pieces[0]), real)
    for stand_in, checksum in checksums.items():
        table = table.replace(stand_in, checksum)
    section.pieces, section.size = [table], len(table)
    for index, run in enumerate(section.relocations):
        moved = (
            RELOCATION.pack(offset + moves[bisect_right(moves, offset, key=lambda move: move[0]) - 1][1], *rest)
            for offset, *rest in RELOCATION.iter_unpack(run.entries)
        )
        section.relocations[index] = run._replace(entries=memoryview(b"".join(moved)))
