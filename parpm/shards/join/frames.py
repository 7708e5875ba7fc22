"""Takes the unwind information of dropped code out of `.eh_frame` or `.debug_frame`."""

import struct
from bisect import bisect_left
from collections.abc import Container

from parpm.shards.elf import RELOCATION, Section

UNWIND_FRAMES, DEBUG_FRAMES = b".eh_frame", b".debug_frame"
# A record's length, less these four bytes, and where its common entry is. For unwinding that is a distance back,
# and 0 in the common entry itself. For debugging it is a relocation's addend.
_RECORD = struct.Struct("<II")
_LONG_FORM = b"\xff" * 4


def holds_frames(section: Section) -> bool:
    """Whether the section holds call frames in a form that `remove_frames` reads."""
    return section.name in (UNWIND_FRAMES, DEBUG_FRAMES) and section.pieces[0][:4] != _LONG_FORM


def remove_frames(section: Section, dropped: Container[int]) -> None:
    """`dropped` are the indices of the symbols through which frames name that code."""
    if not section.relocations:
        return
    (contents,), (run,) = section.pieces, section.relocations
    relocations = sorted(RELOCATION.iter_unpack(run.entries))
    kept, kept_relocations, moved = bytearray(), bytearray(), {}
    start = 0
    while start < section.size:
        length, distance = _RECORD.unpack_from(contents, start)
        end, new_start = start + 4 + length, len(kept)
        own = relocations[bisect_left(relocations, (start,)) : bisect_left(relocations, (end,))]
        if not any(symbol in dropped for _, _, symbol, _ in own):
            moved[start] = new_start
            if distance and section.name == UNWIND_FRAMES:
                distance = new_start + 4 - moved[start + 4 - distance]
            kept += _RECORD.pack(length, distance) + contents[start + _RECORD.size : end]
            for offset, kind, symbol, addend in own:
                addend = moved[addend] if offset == start + 4 else addend
                kept_relocations += RELOCATION.pack(offset + new_start - start, kind, symbol, addend)
        start = end
    section.pieces, section.size = [bytes(kept)], len(kept)
    section.relocations = [run._replace(entries=memoryview(bytes(kept_relocations)))] if kept_relocations else []
