"""The pool's handle on one worker process. It needs no trio, so a worker can start while that is being imported."""

import os
import signal
import socket
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from parpm_workers import packing
from parpm_workers.fork_server import REPORT, Descriptors
from parpm_workers.job import WorkerSpec
from parpm_workers.memory_file import memory_file, take_text
from parpm_workers.pools.fork_client import ForkClient
from parpm_workers.process_memory import Held, family, held_by
from parpm_workers.wire import is_readable


class WorkerProcess:
    """Making one does not wait for the fork server, which may still be loading."""

    def __init__(self, spec: WorkerSpec, server: ForkClient, scratch: Path, variant: str) -> None:
        self._spec, self._server, self.variant = spec, server, variant
        with ExitStack() as sent, ExitStack() as unless_started:
            self.socket, theirs = socket.socketpair()
            unless_started.enter_context(self.socket)
            sent.enter_context(theirs)
            # A file, not a pipe: nobody has to drain it, and it outlives a crash.
            unless_started.callback(os.close, printed := memory_file("parpm-worker-output"))
            self._fate, fate = os.pipe()
            unless_started.callback(os.close, self._fate)
            sent.callback(os.close, fate)
            self.forked, forked = os.pipe()
            unless_started.callback(os.close, self.forked)
            sent.callback(os.close, forked)
            sent.callback(os.close, setting := memory_file("parpm-worker-setting"))
            os.write(setting, packing.pack([str(scratch), spec.environment(variant)]))
            server.fork(Descriptors(theirs.fileno(), printed, setting, fate, forked))
            unless_started.pop_all()
        self.socket.setblocking(False)
        self._printed, self.reusable = printed, True
        self.isolation_key: str | None = None
        """The isolation key of its first job, and so of all its jobs."""
        self.confined_to: object = None
        """The one holder of turns that it may still serve, if it is no longer fit for any."""

    @property
    def pid(self) -> int:
        """Waits for the fork. 0 if that never happens."""
        return self._answer or 0

    def was_answered(self) -> bool:
        """Waits for the fork server. False if that has ended."""
        return self._answer is not None

    @property
    def is_awaited(self) -> bool:
        """Whether its fork is still to come. Wait for that on `forked`, which stays readable whoever asks for `pid`."""
        return "_answer" not in vars(self) and not is_readable(self._fate)

    def has_process(self) -> bool:
        return not self.is_awaited and bool(self.pid)

    def is_alive(self) -> bool:
        """One that has lost its fork server counts as dead, since nobody would report its end."""
        return self.is_awaited or (self.has_process() and not is_readable(self._fate))

    def held(self) -> Held:
        """The memory that the worker holds, together with the tools that it is running."""
        return held_by(family(self.pid) if self.has_process() else ())

    def memory(self) -> int:
        """Resident bytes."""
        return sum(self.held())

    def kill(self) -> None:
        if self.pid:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self._next_report()
        self.socket.close()
        for descriptor in (self._fate, self.forked, self._printed):
            os.close(descriptor)

    def exit_status(self) -> int:
        """For a worker whose socket has closed. If the fork server has ended first, that one's stands in for it."""
        # A process that is exiting keeps its status, and one that only closed the socket is of no more use.
        self.kill()
        if (status := self._next_report()) is None:
            status, last_words = self._server.end()
            os.write(self._printed, last_words.encode())
        return status

    @cached_property
    def _answer(self) -> int | None:
        if pid := self._next_report():
            self._spec.debug("worker_started", pid=pid, shared=self._server.is_anothers)
        return pid

    def _next_report(self) -> int | None:
        data = os.read(self._fate, REPORT.size)
        return REPORT.unpack(data)[0] if data else None

    def take_printed(self) -> str:
        return take_text(self._printed)
