"""A worker process: runs the jobs that arrive on a socket, one at a time, until the socket closes."""

import gc
import os
import select
import shutil
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from parpm.errors import Diagnostic
from parpm.llvm.module import disposal_postponed
from parpm.llvm.process_state import llvm_flags, on_fatal_error
from parpm_workers.job import Job
from parpm_workers.jobs.registry import fatal_outcome, run_job
from parpm_workers.wire import frame, read_message


def main(descriptor: int, scratch: str) -> None:
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    threading.Thread(target=_die_with_pool, args=(connection, scratch), daemon=True).start()
    # Jobs make many small objects and few cycles.
    gc.set_threshold(200_000)
    with llvm_flags():
        gc.freeze()
    while True:
        try:
            job, directory = read_message(connection.recv)
            _enter(directory, scratch)
            _serve(connection, Job(*job))
        except (EOFError, ConnectionError):
            signal.pause()


def _enter(*directories: str | None) -> None:
    """Go to the first that exists: never stay in the directory of an earlier job's client."""
    for directory in filter(None, (*directories, "/")):
        with suppress(OSError):
            return os.chdir(directory)


def _serve(connection: socket.socket, job: Job) -> None:
    diagnostics: list[Diagnostic] = []

    def give_up(reason: str) -> NoReturn:
        connection.sendall(frame({"outcome": fatal_outcome(job, diagnostics, reason), "exiting": True}))
        os._exit(1)

    on_fatal_error(give_up)
    with disposal_postponed():
        outcome = run_job(job, diagnostics)
        sys.stdout.flush()
        connection.sendall(frame({"outcome": outcome, "exiting": False}))


def _die_with_pool(connection: socket.socket, scratch: str) -> None:
    """A pool kills its workers before it closes their sockets, so a closed socket means that the pool is dead."""
    watch = select.poll()
    watch.register(connection, select.POLLRDHUP)
    watch.poll()
    shutil.rmtree(scratch, ignore_errors=True)
    # The whole group, to take a running linker along.
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
