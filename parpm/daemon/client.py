"""The blocking client. It is on the path of every small compile, so it needs no event loop."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import cast

from parpm.daemon import protocol
from parpm.daemon.address import socket_path
from parpm.daemon.attempts import Attempts
from parpm.daemon.connecting import connect, transport_errors
from parpm.daemon.protocol import DaemonSilent, DaemonUnavailable, Message, Replies
from parpm.daemon.status import Status
from parpm.driver.variants import with_toolchain
from parpm.options import Options
from parpm.results import Progress, Result
from parpm.support.diagnostics import Diagnostic
from parpm.support.inputs import Input
from parpm_workers.confinement import peer_of
from parpm_workers.wire import read_message

_notices_given: set[str] = set()


def try_compile(
    inputs: Sequence[Input],
    options: Options,
    *,
    use_cache: bool = True,
    verify_cache: bool = False,
    progress: Progress | None = None,
    on_diagnostic: Callable[[Diagnostic], None] | None = None,
) -> Result | None:
    """Compile through the daemon, starting it if need be. None, after a notice, means: compile locally."""
    options = with_toolchain(inputs, options)
    pieces = protocol.compile_request(inputs, options.to_data(), use_cache=use_cache, verify_cache=verify_cache)
    try:
        return compile_there(socket_path(), pieces, lambda: Replies(progress, on_diagnostic), start=True)
    except DaemonUnavailable as error:
        notice = f"parpm: note: compiling without the daemon: {error}\n"
        if notice not in _notices_given:
            _notices_given.add(notice)
            sys.stderr.write(notice)
        return None


def compile_there(path: str, pieces: Sequence[bytes], replies: Callable[[], Replies], *, start: bool) -> Result:
    attempts = Attempts(path, start=start)
    while True:
        attempts.prepare()
        with attempts.one():
            return _compile(path, pieces, replies())


def _compile(path: str, pieces: Iterable[bytes], replies: Replies) -> Result:
    with connect(path) as connection:
        _send(connection, pieces)
        while (result := replies.take(_receive(connection))) is None:
            pass
    return result


def status(path: str) -> Status:
    with connect(path) as connection:
        _send(connection, [protocol.request("status")])
        return cast(Status, {"socket": path, **_receive(connection)["status"]})


def stop(path: str) -> int | None:
    """Returns when a daemon of any version has drained and exited. A silent one is killed, and its pid returned."""
    with connect(path) as connection:
        _send(connection, [protocol.request("stop")])
        killed = None
        try:
            with transport_errors():
                reply = read_message(connection.recv)
        except DaemonSilent:
            if not (killed := peer_of(connection).pid):
                raise
            os.kill(killed, signal.SIGKILL)
            reply = {"type": "stopping"}
        if not isinstance(reply, dict) or reply.get("type") != "stopping":
            protocol.checked(reply)
        connection.settimeout(None)
        with suppress(ConnectionError):
            connection.recv(1)
    return killed


def _send(connection: socket.socket, pieces: Iterable[bytes]) -> None:
    # A daemon that refuses does not read on, and its reason is waiting in the socket.
    with transport_errors(), suppress(ConnectionError):
        for piece in pieces:
            connection.sendall(piece, socket.MSG_NOSIGNAL)


def _receive(connection: socket.socket) -> Message:
    with transport_errors():
        reply = read_message(connection.recv, protocol.MAX_REPLY_SIZE)
    return protocol.checked(reply)
