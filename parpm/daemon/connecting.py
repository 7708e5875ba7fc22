"""Connects to the daemon, and says what a failure of that connection means."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from parpm.daemon import protocol
from parpm.daemon.address import check_length
from parpm.daemon.protocol import DaemonGone, DaemonSilent, DaemonUnavailable, NoDaemon
from parpm.support.errors import ParpmError
from parpm_workers.confinement import peer_of
from parpm_workers.job import PoolError


def connect(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        check_length(path)
        connection.settimeout(protocol.SILENCE_SECONDS)
        connection.connect(path)
        # Whoever listens gets the user's IR and chooses the user's object code.
        if peer_of(connection).user != os.geteuid():
            raise ParpmError(f"{path} is another user's socket")
    except (OSError, ParpmError) as error:
        connection.close()
        if isinstance(error, FileNotFoundError | ConnectionRefusedError):
            raise NoDaemon(f"no daemon is running at {path}") from None
        cause = f"cannot connect to {path}: {error.strerror or error}" if isinstance(error, OSError) else str(error)
        raise DaemonUnavailable(cause) from error
    return connection


def answers(path: str, seconds: float | None = None) -> bool:
    """Whether a daemon is there. One that stays silent is an error."""
    try:
        with connect(path) as connection, transport_errors():
            connection.settimeout(seconds or protocol.SILENCE_SECONDS)
            with suppress(ConnectionError):
                connection.sendall(protocol.request("status"), socket.MSG_NOSIGNAL)
            # Any reply will do, a refusal or another version's too.
            return bool(connection.recv(1))
    except DaemonGone:
        return False


@contextmanager
def transport_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise DaemonSilent(f"the daemon was silent for {protocol.SILENCE_SECONDS} s") from None
    except (EOFError, OSError):
        raise DaemonGone("the daemon went away") from None
    except PoolError as error:
        raise DaemonUnavailable(f"cannot understand the daemon: {error}") from error
