"""Takes the unwind information of dropped code out of an `.eh_frame` section."""

import struct
from bisect import bisect_left
from collections.abc import Container

from parpm.shards.elf import RELOCATION, Section

# A record's length, less these four bytes, and how far back its common entry is: 0 if it is one.
_RECORD = struct.Struct("<II")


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
            kept += _RECORD.pack(length, distance and new_start + 4 - moved[start + 4 - distance])
            kept += contents[start + _RECORD.size : end]
            for offset, *rest in own:
                kept_relocations += RELOCATION.pack(offset + new_start - start, *rest)
        start = end
    section.pieces, section.size = [bytes(kept)], len(kept)
    section.relocations = [run._replace(entries=memoryview(bytes(kept_relocations)))] if kept_relocations else []
