"""The pool's handle on one worker process."""

import math
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from parpm import logs
from parpm.errors import Diagnostic, ParpmError, cause_of_exit, readable
from parpm.llvm.toolchain import find_toolchain
from parpm.memory_file import memory_file
from parpm.process_memory import resident_memory
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.pool import job_directory
from parpm_workers.wire import current_directory, frame, receive_message

_MEMORY_CHECK_SECONDS = 0.1

# LLVM makes and frees millions of small objects: give it huge pages, and keep freed memory at hand.
_ALLOCATOR_SETTINGS = {
    "MIMALLOC_LARGE_OS_PAGES": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=2000:glibc.malloc.top_pad=0x2000000",
}


class WorkerDied(Exception):
    """The message says how, with the worker's last words if it had any."""


class WorkerProcess:
    """Its methods import trio themselves, so that a worker can start while trio is being imported."""

    def __init__(self, scratch: Path, memory_limit: float = math.inf) -> None:
        environment = _environment()
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as unless_started:
            unless_started.enter_context(ours)
            # A file, not a pipe: nobody has to drain it, and it outlives a crash.
            self._printed = memory_file("parpm-worker-output")
            unless_started.callback(os.close, self._printed)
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
            unless_started.pop_all()
        self._socket = ours
        ours.setblocking(False)
        self.pid = self._process.pid
        self.reusable = True
        self.realm: str | None = None
        """That of its first job, and so of all its jobs."""
        self.confined_to: object = None
        """The one compile that it may still serve, if it is no longer fit for any."""
        self._memory_limit = memory_limit

    async def run(self, job: Job) -> Outcome:
        import trio

        self.realm = job.realm
        # An exchange that is cut short leaves half a message in the socket.
        self.reusable = False
        try:
            unsent = memoryview(frame([job, job_directory.get() or current_directory()]))
            while unsent:
                await trio.lowlevel.wait_writable(self._socket)
                unsent = unsent[self._socket.send(unsent) :]
            await self._wait_within_memory(job)
            reply = await receive_message(self._receive)
        except (EOFError, ConnectionError):
            raise WorkerDied(await self._cause_of_death()) from None
        self.reusable = not reply["exiting"]
        outcome = Outcome.from_data(reply["outcome"])
        if printed := self._take_printed():
            outcome.diagnostics.insert(0, Diagnostic("output", printed))
        return outcome

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def memory(self) -> int:
        """Resident bytes, with those of the tools that it is running."""
        tools = []
        with suppress(OSError):
            tools = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return sum(map(resident_memory, [self.pid, *map(int, tools)]))

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()
        os.close(self._printed)

    async def _wait_within_memory(self, job: Job) -> None:
        """Watched, because a limit on address space would also count what allocators reserve and never touch."""
        import trio

        while self._memory_limit < math.inf:
            with trio.move_on_after(_MEMORY_CHECK_SECONDS):
                return await trio.lowlevel.wait_readable(self._socket)
            if self.memory() > self._memory_limit:
                limit = f"{self._memory_limit / 2**20:.0f} MiB"
                raise ParpmError(f"a worker passed its memory limit of {limit} in {job.subject}")

    async def _receive(self, size: int) -> bytes:
        import trio

        await trio.lowlevel.wait_readable(self._socket)
        return self._socket.recv(size)

    async def _cause_of_death(self) -> str:
        import trio

        status = await trio.to_thread.run_sync(self._process.wait, abandon_on_cancel=True)
        how = cause_of_exit(status)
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
    environment = {**_ALLOCATOR_SETTINGS, **os.environ, "PARPM_LLVM": str(toolchain.prefix)}
    allocator = toolchain.allocator()
    # LD_PRELOAD splits at spaces and colons, and a user's own setting comes first.
    if allocator and "LD_PRELOAD" not in environment and not set(str(allocator)) & set(" :"):
        environment["LD_PRELOAD"] = str(allocator)
    return environment
