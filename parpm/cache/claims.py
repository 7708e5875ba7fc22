"""Lets one of several commands that need the same entry compute it, while the others go on with other work.

A claim is a socket with an abstract name, which the kernel frees however its process ends. It only saves time: no
result passes through it, and nobody waits for it long.
"""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from parpm.support.fingerprints import digest

# Its holder may have been stopped.
PATIENCE_SECONDS = 10.0
_MOST_WAITING = 128


class Claimed(Exception):
    """Another command is computing the entry."""

    def __init__(self, name: str) -> None:
        self._name = name

    async def released(self) -> bool:
        """Wait until the other command gives up its claim. Returns False if that takes too long."""
        with trio.move_on_after(PATIENCE_SECONDS):
            try:
                with trio.socket.socket(socket.AF_UNIX) as waiting:
                    await waiting.connect(self._name)
                    # Nobody accepts it, so it ends when the holder's socket does.
                    await waiting.recv(1)
            except (ConnectionResetError, ConnectionRefusedError):
                return True
            except OSError:
                return False
        return False


@contextmanager
def claim(folder: str, key: str) -> Iterator[None]:
    """Hold the claim on an entry, or raise `Claimed`. Without abstract sockets, nothing is claimed."""
    name, held = f"\0parpm-claim-{digest([folder.encode(errors='surrogateescape'), key.encode()])}", None
    try:
        try:
            held = socket.socket(socket.AF_UNIX)
            held.bind(name)
            held.listen(_MOST_WAITING)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise Claimed(name) from None
        yield
    finally:
        if held:
            held.close()
