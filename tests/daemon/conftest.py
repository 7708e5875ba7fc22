"""Daemons of the tests' own. No test can reach the user's."""

import os
import tempfile
from contextlib import ExitStack, suppress

import psutil
import pytest

from bench.support.own_daemon import own_daemon
from tests.daemons import eventually, program_printing, replies, send_compile


@pytest.fixture(autouse=True)
def socket_path(monkeypatch):
    """Whatever starts in the background at this path is killed afterwards."""
    with tempfile.TemporaryDirectory(prefix="daemon-", dir="/tmp") as folder:
        path = f"{folder}/run/socket"
        monkeypatch.setenv("PARPM_SOCKET", path)
        yield path
        for process in _daemons_at(path):
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture
def background_daemons(socket_path):
    return lambda: _daemons_at(socket_path)


@pytest.fixture(scope="session")
def long_lived_daemon():
    with own_daemon("-j", "1") as daemon:
        yield daemon
        assert daemon.log.read_text() == ""


@pytest.fixture
def daemon(long_lived_daemon, socket_path, monkeypatch):
    """A daemon with one worker, shared between tests."""
    monkeypatch.setenv("PARPM_SOCKET", str(long_lived_daemon.socket))
    # An earlier test may have left it a compile, or a worker with a plugin or a flag. The next job would then get a new
    # worker, which no test that freezes the old one has stopped.
    eventually(lambda: not long_lived_daemon.status()["jobs"]["active"])
    assert replies(send_compile(long_lived_daemon, program_printing(0)))[-1]["type"] == "result"
    return long_lived_daemon


@pytest.fixture
def start_daemon(socket_path, monkeypatch):
    with ExitStack() as daemons:

        def start(*flags):
            daemon = daemons.enter_context(own_daemon("-j", "1", *flags))
            monkeypatch.setenv("PARPM_SOCKET", str(daemon.socket))
            return daemon

        yield start


def _daemons_at(path):
    """Each background daemon writes to the log beside its socket."""
    found = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.readlink(f"/proc/{pid}/fd/2") == f"{path}.log":
                found.append(psutil.Process(pid))
    return found
