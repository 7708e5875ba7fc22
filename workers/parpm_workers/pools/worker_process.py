"""The pool's handle on one worker process."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import trio

from parpm import logs
from parpm.errors import Diagnostic, readable
from parpm.llvm.toolchain import find_toolchain
from parpm_workers.job import Job, Outcome
from parpm_workers.wire import frame, receive_message


class WorkerDied(Exception):
    """The message says how, with the worker's last words if it had any."""


class WorkerProcess:
    def __init__(self, scratch: Path) -> None:
        environment = _environment()
        ours, theirs = socket.socketpair()
        # A file, not a pipe: nobody has to drain it, and it outlives a crash.
        self._printed = os.memfd_create("parpm-worker-output")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "parpm_workers", str(theirs.fileno()), scratch],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=[theirs.fileno()],
                env=environment,
                # Out of reach of the terminal's Ctrl-C, and killable together with the tools that it runs.
                start_new_session=True,
            )
        self._socket = ours
        ours.setblocking(False)
        self.pid = self._process.pid
        self.reusable = True

    async def run(self, job: Job) -> Outcome:
        # An exchange that is cut short leaves half a message in the socket.
        self.reusable = False
        try:
            unsent = memoryview(frame(job))
            while unsent:
                await trio.lowlevel.wait_writable(self._socket)
                unsent = unsent[self._socket.send(unsent) :]
            reply = await receive_message(self._receive)
        except (EOFError, ConnectionError):
            raise WorkerDied(await self._cause_of_death()) from None
        self.reusable = not reply["exiting"]
        outcome = Outcome.from_data(reply["outcome"])
        if printed := self._take_printed():
            outcome.diagnostics.insert(0, Diagnostic("output", printed))
        return outcome

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()
        os.close(self._printed)

    async def _receive(self, size: int) -> bytes:
        await trio.lowlevel.wait_readable(self._socket)
        return self._socket.recv(size)

    async def _cause_of_death(self) -> str:
        status = await trio.to_thread.run_sync(self._process.wait, abandon_on_cancel=True)
        how = signal.Signals(-status).name if -status in signal.valid_signals() else f"exit status {status}"
        printed = self._take_printed().strip()
        logs.info("worker_died", pid=self.pid, cause=how, printed=printed)
        last_words = printed.rpartition("\n")[2]
        return f"{how}: {last_words}" if last_words else how

    def _take_printed(self) -> str:
        printed = os.pread(self._printed, os.fstat(self._printed).st_size, 0)
        os.ftruncate(self._printed, 0)
        os.lseek(self._printed, 0, os.SEEK_SET)
        return readable(printed)


def _environment() -> dict[str, str]:
    toolchain = find_toolchain()
    environment = {**os.environ, "PARPM_LLVM": str(toolchain.prefix)}
    allocator = toolchain.allocator()
    # LD_PRELOAD splits at spaces and colons, and a user's own setting comes first.
    if allocator and "LD_PRELOAD" not in environment and not set(str(allocator)) & set(" :"):
        environment["LD_PRELOAD"] = str(allocator)
    return environment
