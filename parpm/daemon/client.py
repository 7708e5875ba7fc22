"""The blocking client. It is on the path of every small compile, so it imports little."""

import os
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from parpm.daemon import protocol
from parpm.daemon.address import check_length, peer_user, socket_path
from parpm.daemon.protocol import DaemonGone, DaemonUnavailable, Replies
from parpm.errors import Diagnostic, ParpmError
from parpm.results import Input, Progress, Result
from parpm_workers.wire import read_message

if TYPE_CHECKING:
    from parpm.options import Options

_notices_given: set[str] = set()


def try_compile(
    inputs: Sequence[Input],
    options: "Options",
    *,
    use_cache: bool = True,
    verify_cache: bool = False,
    progress: Progress | None = None,
    on_diagnostic: Callable[[Diagnostic], None] | None = None,
) -> Result | None:
    """Compile through the daemon, starting it if need be. None, after a notice, means: compile locally."""
    pieces = protocol.compile_request(inputs, options.to_data(), use_cache=use_cache, verify_cache=verify_cache)
    return try_request(pieces, progress, on_diagnostic)


def try_request(
    pieces: Sequence[bytes], progress: Progress | None, on_diagnostic: Callable[[Diagnostic], None] | None
) -> Result | None:
    path = socket_path()
    try:
        try:
            return send_compile(path, pieces, Replies(progress, on_diagnostic))
        except DaemonGone:
            from parpm.daemon.starting import ensure_running  # Deferred: a warm daemon needs none of it.

            ensure_running(path)
            return send_compile(path, pieces, Replies(progress, on_diagnostic))
    except DaemonUnavailable as error:
        notice = f"parpm: note: compiling without the daemon: {error}\n"
        if notice not in _notices_given:
            _notices_given.add(notice)
            sys.stderr.write(notice)
        return None


def send_compile(path: str, pieces: Iterable[bytes], replies: Replies) -> Result:
    with connect(path) as connection:
        _send(connection, pieces)
        while (result := replies.take(_receive(connection))) is None:
            pass
    return result


def status(path: str) -> dict[str, Any]:
    with connect(path) as connection:
        _send(connection, [protocol.request("status")])
        return {"socket": path, **_receive(connection)["status"]}


def stop(path: str) -> None:
    """Returns when the daemon has finished its compiles and exited. Works with a daemon of any version."""
    with connect(path) as connection:
        _send(connection, [protocol.request("stop")])
        with transport_errors():
            reply = read_message(connection.recv)
        if not isinstance(reply, dict) or reply.get("type") != "stopping":
            protocol.checked(reply)
        connection.settimeout(None)
        with suppress(ConnectionError):
            connection.recv(1)


def connect(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        check_length(path)
        connection.settimeout(protocol.SILENCE_SECONDS)
        connection.connect(path)
        # Whoever listens gets the user's IR and chooses the user's object code.
        if peer_user(connection) != os.geteuid():
            raise ParpmError(f"{path} is another user's socket")
    except (OSError, ParpmError) as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            raise DaemonGone(f"no daemon is running at {path}") from None
        cause = f"cannot connect to {path}: {error.strerror or error}" if isinstance(error, OSError) else str(error)
        raise DaemonUnavailable(cause) from error
    return connection


@contextmanager
def transport_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise DaemonUnavailable(f"the daemon was silent for {protocol.SILENCE_SECONDS} s") from None
    except (EOFError, OSError):
        raise DaemonGone("the daemon went away") from None
    except ParpmError as error:
        raise DaemonUnavailable(f"cannot understand the daemon: {error}") from error


def _send(connection: socket.socket, pieces: Iterable[bytes]) -> None:
    # A daemon that refuses does not read on, and its reason is waiting in the socket.
    with transport_errors(), suppress(ConnectionError):
        for piece in pieces:
            connection.sendall(piece, socket.MSG_NOSIGNAL)


def _receive(connection: socket.socket) -> dict[str, Any]:
    with transport_errors():
        reply = read_message(connection.recv, protocol.MAX_REPLY_SIZE)
    return protocol.checked(reply)
