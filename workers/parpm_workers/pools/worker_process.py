"""The pool's handle on one worker process. It needs no trio, so a worker can start while that is being imported."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from parpm_workers.job import PoolError, WorkerSpec
from parpm_workers.memory_file import memory_file
from parpm_workers.process_memory import Held, family, held_by


class WorkerProcess:
    def __init__(self, spec: WorkerSpec, scratch: Path, variant: str) -> None:
        self.variant, environment = variant, spec.environment(variant)
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as unless_started:
            unless_started.enter_context(ours)
            # A file, not a pipe: nobody has to drain it, and it outlives a crash.
            self._printed = memory_file("parpm-worker-output")
            unless_started.callback(os.close, self._printed)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "parpm_workers", spec.code, str(theirs.fileno()), scratch],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=self._printed,
                pass_fds=[theirs.fileno()],
                env=environment,
                # Out of reach of the terminal's Ctrl-C, and killable together with the tools that it runs.
                start_new_session=True,
            )
            unless_started.pop_all()
        self.socket = ours
        ours.setblocking(False)
        self.pid = self._process.pid
        self.reusable = True
        self.isolation_key: str | None = None
        """The isolation key of its first job, and so of all its jobs."""
        self.confined_to: object = None
        """The one holder of turns that it may still serve, if it is no longer fit for any."""

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def held(self) -> Held:
        """The memory that the worker holds, together with the tools that it is running."""
        return held_by(family(self.pid))

    def memory(self) -> int:
        """Resident bytes."""
        return sum(self.held())

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self._process.wait()
        self.socket.close()
        os.close(self._printed)

    def wait(self) -> int:
        return self._process.wait()

    def take_printed(self) -> str:
        printed = os.pread(self._printed, os.fstat(self._printed).st_size, 0)
        os.ftruncate(self._printed, 0)
        os.lseek(self._printed, 0, os.SEEK_SET)
        return printed.decode(errors="backslashreplace")


def make_scratch() -> Path:
    """A pool's folder, which its workers remove if its process is killed."""
    try:
        return Path(tempfile.mkdtemp(prefix="parpm-"))
    except OSError as error:
        raise PoolError(f"cannot make a temporary folder: {error.strerror or error}") from error


def start_worker(spec: WorkerSpec, scratch: Path, variant: str) -> WorkerProcess:
    try:
        worker = WorkerProcess(spec, scratch, variant)
    except OSError as error:
        raise PoolError(f"cannot start a worker: {error.strerror}") from error
    spec.debug("worker_started", pid=worker.pid)
    return worker
