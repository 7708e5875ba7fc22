"""The daemon's claim on its socket."""

import os
import socket
import stat
from contextlib import suppress

from parpm.daemon.private_files import open_beside, try_lock
from parpm.support.errors import ParpmError

# Linux's own limit. Python's SOMAXCONN is 128 where it was built against old headers, as conda's is.
_BACKLOG = 4096


class Listener:
    """Holds a lock while it listens, so a socket file without the lock is a dead daemon's and can go."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._lock = open_beside(path, ".lock")
        if not try_lock(self._lock):
            self._lock.close()
            raise ParpmError(f"a daemon is already running at {path}")
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self._remove_leftover()
            self.socket.bind(path)
            os.chmod(path, 0o600)
            self._inode = os.lstat(path).st_ino
            self.socket.listen(_BACKLOG)
        except OSError as error:
            raise ParpmError(f"cannot listen at {path}: {error.strerror or error}") from error

    def is_reachable(self) -> bool:
        """Whether the socket's file is still there, and has not been replaced."""
        try:
            return os.lstat(self.path).st_ino == self._inode
        except OSError:
            return False

    def withdraw(self) -> None:
        """Make way for the next daemon, which may start while this one drains."""
        if not self._lock.closed and self.is_reachable():
            with suppress(OSError):
                os.unlink(self.path)
        self._lock.close()

    def _remove_leftover(self) -> None:
        if not os.path.lexists(self.path):
            return
        if not stat.S_ISSOCK(os.lstat(self.path).st_mode):
            raise ParpmError(f"cannot listen at {self.path}: it exists and is not a socket")
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(self.path) == 0:
                raise ParpmError(f"cannot listen at {self.path}: another process is listening there")
        os.unlink(self.path)
