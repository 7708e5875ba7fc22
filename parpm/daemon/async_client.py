"""The client for asyncio and trio."""

import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import anyio

from parpm.daemon import protocol
from parpm.daemon.attempts import Attempts
from parpm.daemon.connecting import connect, transport_errors
from parpm.daemon.protocol import Replies
from parpm.results import Result
from parpm_workers.wire import receive_message


async def compile_there(path: str, pieces: Sequence[bytes], replies: Callable[[], Replies], *, start: bool) -> Result:
    attempts = Attempts(path, start=start)
    while True:
        if attempts.needs_preparing:
            await anyio.to_thread.run_sync(attempts.prepare, abandon_on_cancel=True)
        with attempts.one():
            return await _compile(path, pieces, replies())


async def _compile(path: str, pieces: Iterable[bytes], replies: Replies) -> Result:
    # Connecting to a Unix socket never waits.
    with connect(path) as connection:
        connection.setblocking(False)

        async def receive(size: int) -> bytes:
            with anyio.fail_after(protocol.SILENCE_SECONDS):
                await anyio.wait_readable(connection)
            return connection.recv(size)

        # A daemon that refuses does not read on, and its reason is waiting in the socket.
        with transport_errors(), suppress(ConnectionError):
            for piece in pieces:
                unsent = memoryview(piece)
                while unsent:
                    with anyio.fail_after(protocol.SILENCE_SECONDS):
                        await anyio.wait_writable(connection)
                    unsent = unsent[connection.send(unsent, socket.MSG_NOSIGNAL) :]
        while True:
            with transport_errors():
                reply = await receive_message(receive, protocol.MAX_REPLY_SIZE)
            if result := replies.take(protocol.checked(reply)):
                return result
