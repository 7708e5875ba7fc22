"""How much memory a pool's processes may hold together. It needs no trio, since the first workers start before that."""

import os
import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from parpm_workers.pools.machine import free_memory
from parpm_workers.process_memory import Held, family, held_by

NEW_WORKER = 48 << 20
"""What one holds of its own in a small job."""
# The pages of LLVM's library that a compile touches.
_LIBRARY = 72 << 20
# The rest of the machine must be able to go on.
_RESERVE = 128 << 20
_PRESENCE = "parpm-pool-"


class Budget:
    """The memory that a pool may hold. Without a `limit`, the open pools share what the machine has free."""

    def __init__(self, limit: int | None = None, *, includes_caller: bool = True) -> None:
        """`includes_caller` is false if this process is someone else's application, whose memory does not count."""
        self.limit, self._includes_caller = limit, includes_caller
        self._presence: socket.socket | None = None

    @property
    def may_share(self) -> bool:
        """Whether the pool may use another command's processes: it is a command too, and has no limit to keep."""
        return self.limit is None and self._includes_caller

    def open(self) -> None:
        """Shows other pools that this one is there, by a name that the kernel forgets however the process ends."""
        with suppress(OSError):
            self._presence = socket.socket(socket.AF_UNIX)
            self._presence.bind(f"\0{_PRESENCE}{os.urandom(8).hex()}")

    def close(self) -> None:
        if self._presence:
            self._presence.close()

    def for_workers(self, workers: Held, pids: Collection[int]) -> float:
        """The most that they may hold of their own, given what they hold now."""
        if self.limit is None:
            return workers.private + (free_memory() - _RESERVE) / _open_pools()
        # A linker or a compiler may be waiting for its object.
        others = held_by(family(os.getpid(), without=pids) if self._includes_caller else ())
        return self.limit - others.private - max(workers.shared, others.shared, _LIBRARY)

    def first_workers(self, wanted: int) -> int:
        return int(max(1, min(wanted, self.for_workers(Held(0, 0), ()) / NEW_WORKER)))


def _open_pools() -> int:
    try:
        return max(1, Path("/proc/net/unix").read_bytes().count(f" @{_PRESENCE}".encode()))
    except OSError:
        return 1
