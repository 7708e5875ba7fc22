"""What tests of the daemon and of the API share: small modules, raw connections, and ways to hold workers still."""

import os
import signal
import socket
import time
from contextlib import contextmanager, suppress

import psutil

from parpm_workers import worker
from parpm_workers.wire import frame, read_message


def program_printing(number):
    """IR of a program that calls across two functions, so that it can be split."""
    return (
        '@format = private constant [3 x i8] c"%d\\00"\ndeclare i32 @printf(ptr, ...)\n'
        f"define i32 @answer(i32 %one) noinline {{\n  %n = mul i32 %one, {number}\n  ret i32 %n\n}}\n"
        "define i32 @main(i32 %argc) {\n  %n = call i32 @answer(i32 %argc)\n"
        "  call i32 (ptr, ...) @printf(ptr @format, i32 %n)\n  ret i32 0\n}\n"
    ).encode()


def printed_by(work, object_code):
    return work.output_of(work.write("compiled.o", object_code))


def eventually(condition):
    """The condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def worker_pids(daemon):
    return [worker["pid"] for worker in daemon.status()["workers"]]


@contextmanager
def frozen(pids):
    """Compiles stay in flight for as long as a test needs, with no timing involved."""
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield pids
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


def send_raw(daemon, *pieces):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(120)
    connection.connect(str(daemon.socket))
    with suppress(ConnectionError):
        connection.sendall(b"".join(pieces))
    return connection


def send_compile(daemon, data, name="module.ll", **fields):
    """Speaks the protocol as its documentation says, without parpm's client."""
    request = {"protocol": 1, "type": "compile", "inputs": [[name, len(data)]], "use_cache": False, **fields}
    return send_raw(daemon, frame(request), data)


def replies(connection):
    received = []
    with connection, suppress(EOFError, ConnectionResetError):
        while True:
            received.append(read_message(connection.recv))
    return received


def workers_below(pid):
    """The worker processes among its descendants. Their parent is a fork server."""
    found = set()
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if child.name() == worker.NAME:
                    found.add(child.pid)
    return found
