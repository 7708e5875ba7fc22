"""A worker process: runs the jobs that arrive on a socket, one at a time, until the socket closes."""

import gc
import importlib
import os
import select
import shutil
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import NoReturn, cast

from parpm_workers.job import Code, Job, Outcome
from parpm_workers.wire import frame, read_message


def main(code_name: str, descriptor: int, scratch: str) -> None:
    # If it is ignored, as a pool's process may have it, every tool that a job runs seems to succeed.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    threading.Thread(target=_die_with_pool, args=(connection, scratch), daemon=True).start()
    # Jobs make many small objects and few cycles.
    gc.set_threshold(200_000)
    code = cast(Code, importlib.import_module(code_name))
    code.prepare()
    gc.freeze()
    while True:
        try:
            job, directory = read_message(connection.recv)
            _enter(directory, scratch)
            _serve(connection, code, Job(*job))
        except (EOFError, ConnectionError):
            signal.pause()


def _enter(*directories: str | None) -> None:
    """Go to the first that exists: never stay in the directory of an earlier job's client."""
    for directory in filter(None, (*directories, "/")):
        with suppress(OSError):
            return os.chdir(directory)


def _serve(connection: socket.socket, code: Code, job: Job) -> None:
    def reply(outcome: Outcome, exiting: bool = False) -> None:
        sys.stdout.flush()
        connection.sendall(frame([outcome, exiting]))

    def give_up(outcome: Outcome) -> NoReturn:
        reply(outcome, exiting=True)
        os._exit(1)

    code.serve(job, reply, give_up)


def _die_with_pool(connection: socket.socket, scratch: str) -> None:
    """A pool kills its workers before it closes their sockets, so a closed socket means that the pool is dead."""
    watch = select.poll()
    watch.register(connection, select.POLLRDHUP)
    watch.poll()
    shutil.rmtree(scratch, ignore_errors=True)
    # The whole group, to take a running tool along.
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
