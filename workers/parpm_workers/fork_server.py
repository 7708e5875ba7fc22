"""A process that has loaded the code for jobs, and forks a worker whenever a pool asks.

It runs no job itself, so every worker starts clean. It ends when the last pool has left.
"""

import os
import select
import signal
import socket
import struct
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from parpm_workers.confinement import confinement, peer_of

Descriptor = TypeVar("Descriptor")

READY, FORK, STAYING = b"r", b"f", b"s"
"""The server greets a pool, is asked for a worker, and tells a pool that leaves that others are still there."""
REPORT = struct.Struct("i")
"""What is written to a worker's `fate`: its process ID, or 0 if there is no process, and later its exit status."""


class Descriptors(NamedTuple, Generic[Descriptor]):
    """What a pool sends with `FORK`."""

    jobs: Descriptor
    printed: Descriptor
    setting: Descriptor
    """A file that holds the pool's folder and the worker's environment."""
    fate: Descriptor
    forked: Descriptor
    """A pipe that is only ever closed: once `fate` has its first report, or never will."""


def serve(starter: int, listener: int | None) -> Descriptors[int]:
    """Returns only in a new worker. `starter` is connected to the first pool, and others may come by `listener`."""
    server = _Server(socket.socket(fileno=starter), None if listener is None else socket.socket(fileno=listener))
    try:
        return server.run()
    finally:
        server.close()


class _Server:
    def __init__(self, starter: socket.socket, listener: socket.socket | None) -> None:
        self._listener, self._pools = listener, dict[int, socket.socket]()
        self._fates: dict[int, int] = {}
        self._poll = select.poll()
        self._child_ended, self._wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll.register(self._child_ended, select.POLLIN)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        if listener:
            self._poll.register(listener, select.POLLIN)
        self._greet(starter)
        # It may outlast its starter's directory.
        os.chdir("/")

    def run(self) -> Descriptors[int]:
        while True:
            for descriptor, _ in self._poll.poll():
                if descriptor == self._child_ended:
                    self._reap()
                elif descriptor not in self._pools:
                    self._accept()
                elif given := self._answer(self._pools[descriptor]):
                    return given

    def close(self) -> None:
        """Leaves a worker nothing of the server's."""
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for descriptor in (self._child_ended, self._wake, *self._fates.values()):
            os.close(descriptor)
        for each in filter(None, (self._listener, *self._pools.values())):
            each.close()

    def _accept(self) -> None:
        """Any process can reach an abstract socket. One that is more confined must not get a way out."""
        assert self._listener
        pool, _ = self._listener.accept()
        with suppress(OSError):
            if confinement(peer_of(pool).pid) == confinement(os.getpid()):
                return self._greet(pool)
        pool.close()

    def _greet(self, pool: socket.socket) -> None:
        self._pools[pool.fileno()] = pool
        self._poll.register(pool, select.POLLIN)
        with suppress(ConnectionError):
            pool.send(READY)

    def _answer(self, pool: socket.socket) -> Descriptors[int] | None:
        try:
            message, given, *_ = socket.recv_fds(pool, len(FORK), len(Descriptors._fields))
        except ConnectionError:
            message, given = b"", []
        if not message:
            self._see_off(pool)
        elif len(given) == len(Descriptors._fields) and self._fork(Descriptors(*given)):
            return Descriptors(*given)
        for descriptor in given:
            os.close(descriptor)
        return None

    def _fork(self, given: Descriptors[int]) -> bool:
        """True in the worker."""
        try:
            if not (pid := os.fork()):
                return True
        except OSError as error:
            os.write(given.printed, f"cannot start a worker: {error.strerror}".encode())
            _report(given.fate, 0, 1)
            return False
        # The worker does so too. Whichever comes first, the group is there before the pool can want to kill it.
        with suppress(OSError):
            os.setpgid(pid, pid)
        self._fates[pid] = os.dup(given.fate)
        _report(given.fate, pid)
        return False

    def _see_off(self, pool: socket.socket) -> None:
        self._poll.unregister(pool)
        del self._pools[pool.fileno()]
        if not self._pools:
            os._exit(0)
        with pool, suppress(ConnectionError):
            pool.send(STAYING)

    def _reap(self) -> None:
        os.read(self._child_ended, 1 << 12)
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                _report(fate := self._fates.pop(ended[0]), os.waitstatus_to_exitcode(ended[1]))
                os.close(fate)


def _report(fate: int, *numbers: int) -> None:
    with suppress(BrokenPipeError):
        os.write(fate, b"".join(map(REPORT.pack, numbers)))
