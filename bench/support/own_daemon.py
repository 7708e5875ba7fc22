"""A daemon for one run, with a socket and a cache that nothing else uses."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import parpm
from bench.support.commands import BenchError
from parpm.daemon.status import Status


class OwnDaemon(NamedTuple):
    socket: Path
    process: "subprocess.Popen[bytes]"
    log: Path
    environment: dict[str, str]
    """For commands that are to use this daemon."""

    def client(self, *, cache: bool = True) -> parpm.DaemonClient:
        return parpm.DaemonClient(self.socket, start=False, cache=cache)

    def status(self) -> Status:
        return self.client().status()


@contextmanager
def own_daemon(*flags: str, own_temporary: bool = False) -> Iterator[OwnDaemon]:
    """With `own_temporary`, its temporary files are in `tmp` beside its socket."""
    # A socket's path must be short, which the temporary folder's may not be.
    with tempfile.TemporaryDirectory(prefix="daemon-", dir="/tmp") as name:
        socket, log = Path(name, "socket"), Path(name, "log")
        environment = {**os.environ, "PARPM_SOCKET": str(socket), "PARPM_CACHE_DIR": f"{name}/cache"}
        if own_temporary:
            environment["TMPDIR"] = f"{name}/tmp"
            os.mkdir(environment["TMPDIR"])
        command = [sys.executable, "-m", "parpm", "daemon", "run", *flags]
        with log.open("wb") as output:
            process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        daemon = OwnDaemon(socket, process, log, environment)
        try:
            _wait_until_listening(daemon)
            yield daemon
        finally:
            _stop(process)


def _wait_until_listening(daemon: OwnDaemon) -> None:
    while daemon.process.poll() is None:
        try:
            daemon.status()
            return
        except parpm.DaemonUnavailable:
            time.sleep(0.05)
    raise BenchError(f"the daemon did not start: {daemon.log.read_text()}")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """The first signal drains, the second cancels, and the third is for a daemon that hangs."""
    for send in (process.terminate, process.terminate, process.kill):
        send()
        try:
            process.wait(5)
            return
        except subprocess.TimeoutExpired:
            continue
