"""Shares the cores among the launchers of a build that has no jobserver.

Each running command or worker locks one byte of a file. The kernel lets go of it however the process ends.
"""

import os

from parpm.frontends.history import open_shared

_MOST_COMMANDS = 256
# Locks belong to the process, and closing any descriptor of the file would release them all.
_descriptor: int | None = None
_held: set[int] = set()


def occupy_core() -> bool:
    """Count this command as using a core, even if all are taken. False if the file cannot be made or locked."""
    global _descriptor
    try:
        if _descriptor is None:
            _descriptor = open_shared("cores")
        return bool(_held) or _take_below(_MOST_COMMANDS) is not None
    except OSError:
        return False


class FreeCores:
    """Stands in for a jobserver, once this process occupies a core."""

    def __init__(self, cores: int) -> None:
        self._cores = cores

    def fileno(self) -> None:
        """There is nothing to wait on."""

    def take(self) -> bytes | None:
        limit = max(_MOST_COMMANDS, 2 * self._cores)
        busy = len(_held) + sum(not _lock(number, os.F_TEST) for number in range(limit))
        number = _take_below(limit) if busy < self._cores else None
        return None if number is None else b"%d" % number

    def give_back(self, token: bytes) -> None:
        _held.discard(int(token))
        _lock(int(token), os.F_ULOCK)

    def close(self) -> None:
        """What an interrupted turn still holds goes with the process."""


def _take_below(limit: int) -> int | None:
    for number in range(limit):
        if number not in _held and _lock(number, os.F_TLOCK):
            _held.add(number)
            return number
    return None


def _lock(number: int, action: int) -> bool:
    assert _descriptor is not None
    os.lseek(_descriptor, number, os.SEEK_SET)
    try:
        os.lockf(_descriptor, action, 1)
    except (BlockingIOError, PermissionError):
        return False
    return True
