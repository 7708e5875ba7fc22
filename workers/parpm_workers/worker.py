"""A worker process: runs the jobs that arrive on a socket, one at a time, until the socket closes."""

import os
import select
import shutil
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from parpm_workers import packing
from parpm_workers.fork_server import Descriptors
from parpm_workers.job import Code, Job, Outcome
from parpm_workers.wire import frame, read_message

NAME = "parpm-worker"
"""What `ps` and `top` call it. Its command line is the fork server's."""


def run(code: Code, given: Descriptors[int]) -> NoReturn:
    connection, scratch = _take_over(given)
    threading.Thread(target=_die_with_pool, args=(connection, scratch), daemon=True).start()
    while True:
        try:
            job, directory = read_message(connection.recv)
            _enter(directory, scratch)
            _serve(connection, code, Job(*job))
        except (EOFError, ConnectionError):
            signal.pause()
        except BaseException:
            # Python's own exit would close the socket before the process has a status.
            traceback.print_exc()
            os._exit(1)


def _take_over(given: Descriptors[int]) -> tuple[socket.socket, str]:
    """Become the pool's own. Returns the way to it, and its folder."""
    # So that it can be killed together with the tools that it runs.
    os.setpgid(0, 0)
    with suppress(OSError):
        Path("/proc/self/comm").write_text(NAME)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(given.printed, stream.fileno())
    scratch, environment = packing.unpack(os.pread(given.setting, os.fstat(given.setting).st_size, 0))
    os.environ.clear()
    os.environ.update(environment)
    for descriptor in (given.printed, given.setting, given.fate, given.forked):
        os.close(descriptor)
    os.set_inheritable(given.jobs, False)
    return socket.socket(fileno=given.jobs), scratch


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
