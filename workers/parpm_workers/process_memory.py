"""How much memory processes hold."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PAGE = os.sysconf("SC_PAGE_SIZE")


class Held(NamedTuple):
    """The memory that some processes hold, in bytes."""

    private: int
    shared: int
    """Mapped files, which are much the same in all processes that run one library."""


def resident_memory(pid: int) -> int:
    """The bytes that a process has resident, or 0 if it has gone."""
    return sum(held_by([pid]))


def held_by(pids: Iterable[int]) -> Held:
    private = shared = 0
    for pid in pids:
        with suppress(OSError):
            resident, mapped = map(int, Path(f"/proc/{pid}/statm").read_bytes().split()[1:3])
            private, shared = private + resident - mapped, max(shared, mapped)
    return Held(private * _PAGE, shared * _PAGE)


def family(pid: int, without: Iterable[int] = ()) -> list[int]:
    """The process, and all that its main thread has started, however indirectly."""
    found, left_out = [pid], set(without)
    for parent in found:
        with suppress(OSError):
            children = map(int, Path(f"/proc/{parent}/task/{parent}/children").read_bytes().split())
            found += [child for child in children if child not in left_out]
    return found
