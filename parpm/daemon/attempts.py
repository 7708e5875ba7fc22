"""When a client starts a daemon, tries again or gives up. The blocking and the asynchronous client both follow it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from parpm.daemon.connecting import answers
from parpm.daemon.private_files import open_beside
from parpm.daemon.protocol import DaemonGone, DaemonSilent, DaemonUnavailable, NoDaemon
from parpm.daemon.starting import ensure_running
from parpm.support.errors import ParpmError

_FOUND_SILENT = ".silent"
_SECOND_CHANCE_SECONDS = 1.0


class Attempts:
    """A client's tries to reach the daemon. With `start`, a missing one is started, and a lost one replaced once."""

    def __init__(self, path: str, *, start: bool) -> None:
        self._path, self._starts_left, self._has_failed = path, int(start), False

    @property
    def needs_preparing(self) -> bool:
        return self._has_failed or os.path.exists(self._path + _FOUND_SILENT)

    def prepare(self) -> None:
        """Blocks. A daemon that kept an earlier client waiting gets only a moment to answer."""
        if os.path.exists(mark := self._path + _FOUND_SILENT):
            try:
                answers(self._path, _SECOND_CHANCE_SECONDS)
            except DaemonSilent:
                raise DaemonUnavailable("the daemon is still silent; `parpm daemon stop` ends it") from None
            with suppress(OSError):
                os.unlink(mark)
        if self._has_failed:
            with self._noting_silence():
                ensure_running(self._path)

    @contextmanager
    def one(self) -> Iterator[None]:
        """Swallows a failure after which there is another attempt."""
        try:
            with self._noting_silence():
                yield
        except DaemonGone as failure:
            if not self._starts_left:
                raise
            self._starts_left -= self._has_failed or not isinstance(failure, NoDaemon)
            self._has_failed = True

    @contextmanager
    def _noting_silence(self) -> Iterator[None]:
        try:
            yield
        except DaemonSilent:
            with suppress(ParpmError):
                open_beside(self._path, _FOUND_SILENT).close()
            raise
