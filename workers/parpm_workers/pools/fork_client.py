"""A pool's connection to a fork server: one that a command of the same build has started, or else its own."""

import hashlib
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

from parpm_workers import packing
from parpm_workers.confinement import confinement, peer_of
from parpm_workers.fork_server import FORK, READY, STAYING, Descriptors
from parpm_workers.job import WorkerSpec
from parpm_workers.memory_file import memory_file, take_text
from parpm_workers.wire import is_readable

# Build tools set these for each command, and nothing reads them while a server loads. A worker gets its own pool's.
_PER_COMMAND = re.compile(r"_|(OLD)?PWD|SHLVL|MAKE\w*|MFLAGS|CARGO\w*|OUT_DIR")
# Another command's server may have been stopped.
_PATIENCE_SECONDS = 5.0


class ForkClient:
    def __init__(self, spec: WorkerSpec, variant: str, *, shares: bool) -> None:
        environment = spec.environment(variant)
        address = _address(spec, variant, environment) if shares else None
        self._process: subprocess.Popen[bytes] | None = None
        self._end: tuple[int, str] | None = None
        # Whoever has the name is the one to start the server, however many commands try at once.
        listener = _listen(address) if address else None
        joined = _join(address) if address and not listener else None
        self.is_anothers = joined is not None
        with listener or ExitStack():
            self._socket = joined or self._start(spec, environment, listener)

    def fork(self, given: Descriptors[int]) -> None:
        """If the server has ended, the descriptors just close, as they do when a worker dies."""
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [FORK], given, socket.MSG_NOSIGNAL)

    def is_loading(self) -> bool:
        """Until it has ended, or has sent its greeting, which a starter leaves unread."""
        return not self.is_anothers and not is_readable(self._socket.fileno())

    def end(self) -> tuple[int, str]:
        """The exit status and the last words of a server that has ended. Only its starter can know them."""
        if self._process and not self._end:
            self._end = self._process.wait(), take_text(self._printed)
        return self._end or (-signal.SIGKILL, "")

    def abort_if_loading(self) -> None:
        """Nothing that is about to end should wait for that. A command that waits to join starts its own server."""
        if self._process and self.is_loading():
            self._process.kill()

    def close(self) -> None:
        """Waits for a server of its own to end, unless other commands still use that."""
        with self._socket:
            if self._process and not self._stays():
                self.end()
        if self._process:
            os.close(self._printed)

    def _start(self, spec: WorkerSpec, environment: dict[str, str], listener: socket.socket | None) -> socket.socket:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, ExitStack() as unless_started:
            unless_started.enter_context(ours)
            self._printed = memory_file("parpm-server-output")
            unless_started.callback(os.close, self._printed)
            passed = [each.fileno() for each in (theirs, listener) if each]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "parpm_workers", spec.code, *map(str, passed)],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=passed,
                env=environment,
                # Out of reach of the terminal's Ctrl-C.
                start_new_session=True,
            )
            unless_started.pop_all()
        return ours

    def _stays(self) -> bool:
        try:
            self._socket.shutdown(socket.SHUT_WR)
            return STAYING in iter(lambda: self._socket.recv(1), b"")
        except OSError:
            return False


def _address(spec: WorkerSpec, variant: str, environment: dict[str, str]) -> str | None:
    """Equal for the commands of one session whose own servers would be alike. None if the kernel does not tell."""
    try:
        own = [os.getsid(0), confinement(os.getpid()), sys.executable, spec.code, spec.revision(), variant]
    except OSError:
        return None
    lasting = sorted(each for each in environment.items() if not _PER_COMMAND.fullmatch(each[0]))
    return f"\0parpm-workers-{hashlib.sha256(packing.pack([own, lasting])).hexdigest()}"


def _listen(address: str) -> socket.socket | None:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
    except OSError:
        listener.close()
        return None
    return listener


def _join(address: str) -> socket.socket | None:
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.settimeout(_PATIENCE_SECONDS)
    with suppress(OSError):
        server.connect(address)
        # Any user can take an abstract name.
        if peer_of(server).user == os.geteuid() and server.recv(1) == READY:
            server.settimeout(None)
            return server
    server.close()
    return None
