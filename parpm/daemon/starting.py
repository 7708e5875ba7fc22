"""Starts a daemon in the background: one, however many clients ask at once."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence

from parpm.daemon.connecting import answers
from parpm.daemon.limits import ON_DEMAND
from parpm.daemon.private_files import open_beside, try_lock
from parpm.daemon.protocol import DaemonSilent, DaemonUnavailable
from parpm.llvm.toolchains.choice import ONLY_DOWNLOADED
from parpm.support.errors import ParpmError, readable

_BACKGROUND_IDLE_EXIT = "900"
_START_SECONDS = 60
_POLL_SECONDS = 0.02


def ensure_running(path: str, settings: Mapping[str, str] | None = None, flags: Sequence[str] = ()) -> bool:
    """Whether this call started it. `settings` are environment variables, and None means a start on demand."""
    deadline = time.monotonic() + _START_SECONDS
    try:
        with open_beside(path, ".starting") as turn:
            while not try_lock(turn):
                _pause(deadline)
            # A killed daemon loses its connections, its socket and its lock one by one.
            while not answers(path):
                if not _is_claimed(path):
                    _start(path, flags, _environment(path, settings), deadline)
                    return True
                _pause(deadline)
            return False
    except DaemonSilent:
        raise
    except (ParpmError, OSError) as error:
        raise DaemonUnavailable(f"cannot start the daemon: {error}") from error


def _start(path: str, flags: Sequence[str], environment: Mapping[str, str], deadline: float) -> None:
    with open_beside(path, ".log") as log:
        log.truncate(0)
        daemon = subprocess.Popen(
            [sys.executable, "-P", "-m", "parpm", "daemon", "run", *flags],
            stdin=subprocess.DEVNULL,
            # A build tool waits until nobody holds its pipes.
            stdout=log,
            stderr=log,
            cwd="/",
            env=environment,
            start_new_session=True,
        )
        # Reaps it, should this process outlive it.
        threading.Thread(target=daemon.wait, daemon=True).start()
        while not answers(path):
            if daemon.returncode is not None:
                log.seek(0)
                last_words = readable(log.read()).strip().rpartition("\n")[2].removeprefix("parpm: error: ")
                raise ParpmError(last_words or f"it exited with status {daemon.returncode}")
            _pause(deadline)


def _environment(path: str, settings: Mapping[str, str] | None) -> dict[str, str]:
    environment = {"PARPM_DAEMON_IDLE_EXIT": _BACKGROUND_IDLE_EXIT, **os.environ, **(settings or {})}
    environment["PARPM_SOCKET"] = path
    if environment.get("PARPM_LLVM", "") not in ("", ONLY_DOWNLOADED):
        environment["PARPM_LLVM"] = os.path.abspath(environment["PARPM_LLVM"])
    # The daemon outlives the build that starts it, and that build's job server.
    transient = ["MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS"]
    if settings is None:
        # Each client names its own cache, and one that names none means the usual one.
        transient += ["PARPM_CACHE_DIR", "PARPM_CACHE_SIZE"]
        environment[ON_DEMAND] = "1"
    for name in transient:
        environment.pop(name, None)
    for name in ("PARPM_CACHE_DIR", "TMPDIR"):
        if environment.get(name):
            environment[name] = os.path.abspath(environment[name])
    if folders := environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, filter(None, folders.split(os.pathsep))))
    return environment


def _is_claimed(path: str) -> bool:
    with open_beside(path, ".lock") as lock:
        return not try_lock(lock)


def _pause(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise ParpmError(f"it is not listening after {_START_SECONDS} s")
    time.sleep(_POLL_SECONDS)
