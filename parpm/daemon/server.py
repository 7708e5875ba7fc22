"""The daemon's life: listen, hand each connection to a conversation, drain, exit."""

import math
import os
import signal
import socket
import traceback
from contextlib import closing
from functools import partial

import trio

from parpm.cache.keys import key_for
from parpm.daemon.conversation import Conversation
from parpm.daemon.limits import lift_limits
from parpm.daemon.listener import Listener
from parpm.daemon.requests import Refusal
from parpm.daemon.service import Service
from parpm.daemon.settings import Settings
from parpm.driver.pools import COMPILING
from parpm.driver.stopping import StoppableLoop
from parpm.support import logs
from parpm_workers.confinement import peer_of
from parpm_workers.pools.budget import Budget
from parpm_workers.pools.processes import ProcessPool
from parpm_workers.pools.worker_source import WorkerSource

# Connections beyond the queue's, for status requests and for clients that have yet to say what they want.
SPARE_CONNECTIONS = 256
_CHECK_SECONDS = 1.0
# They hash inputs and take turns at the cache, so more would only cost memory.
_THREADS = 4


def run_daemon(path: str, settings: Settings, owner: int) -> None:
    """Serve the user `owner` until told to stop. The caller should then exit, which is what `stop` waits for."""
    lift_limits()
    # Keys cover the code as it is at their first use, which must be the code that this process has loaded.
    key_for(None, [])
    budget = Budget(int(settings.memory) if settings.memory < math.inf else None)
    limits = {"memory_limit": settings.worker_memory, "recycle_above": settings.recycle_memory}
    pool = ProcessPool(WorkerSource(COMPILING), settings.jobs, (), budget=budget, **limits)
    with closing(pool):
        StoppableLoop().run(partial(_serve, path, settings, owner, pool))
    logs.info("daemon_stopped")


async def _serve(path: str, settings: Settings, owner: int, pool: ProcessPool) -> None:
    trio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with trio.open_nursery() as background:
            service = Service(settings, pool, background)
            server = _Server(service, Listener(path), owner)

            async def stop_on_signals() -> None:
                async for _ in signals:
                    if server.stopping:
                        background.cancel_scope.cancel()
                    server.stop()

            try:
                service.keep_warm()
                logs.info("daemon_started", socket=path, pid=os.getpid(), workers=pool.size)
                background.start_soon(stop_on_signals)
                background.start_soon(server.tend)
                await server.serve_and_drain()
            finally:
                server.stop()
            background.cancel_scope.cancel()


class _Server:
    def __init__(self, service: Service, listener: Listener, owner: int) -> None:
        self._service, self._listener, self._owner = service, listener, owner
        self._accepting = trio.CancelScope()
        self._connections = 0

    @property
    def stopping(self) -> bool:
        return self._accepting.cancel_called

    def stop(self) -> None:
        self._listener.withdraw()
        self._accepting.cancel()

    async def tend(self) -> None:
        """Keep the pool whole for as long as the daemon is needed."""
        limit = self._service.settings.idle_exit
        while self._service.idle_seconds < limit and self._listener.is_reachable():
            self._service.keep_warm()
            await trio.sleep(min(limit, _CHECK_SECONDS))
        self.stop()

    async def serve_and_drain(self) -> None:
        self._listener.socket.setblocking(False)
        async with trio.open_nursery() as conversations:
            with self._listener.socket as listening, self._accepting:
                while True:
                    await trio.lowlevel.wait_readable(listening)
                    try:
                        conversations.start_soon(self._converse, listening.accept()[0])
                    except OSError as error:
                        # Out of descriptors or memory, which the conversations under way will give back.
                        logs.info("accept_failed", cause=error.strerror)
                        await trio.sleep(0.1)
            logs.info("daemon_draining", connections=self._connections)

    async def _converse(self, connection: socket.socket) -> None:
        client, user, _ = peer_of(connection)
        with trio.socket.from_stdlib_socket(connection) as wrapped:
            conversation = Conversation(trio.SocketStream(wrapped), client, self._service, self.stop)
            self._connections += 1
            try:
                if user != self._owner:
                    await conversation.refuse(Refusal("forbidden", "the daemon serves only the user who started it"))
                elif self._connections > self._service.settings.queue + SPARE_CONNECTIONS:
                    await conversation.refuse(Refusal("busy", "the daemon is busy: it has too many connections"))
                else:
                    await conversation.hold()
            except Exception:  # One connection's failure, even from a bug, must not end the others.
                traceback.print_exc()
            finally:
                self._connections -= 1
            if conversation.awaits_exit:
                wrapped.detach()
