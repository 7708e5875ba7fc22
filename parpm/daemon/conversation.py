"""The daemon's side of one connection: a request in, replies out."""

import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import trio

from parpm.daemon.limits import is_tighter_than
from parpm.daemon.protocol import HEARTBEAT_SECONDS, MAX_REQUEST_SIZE, PROTOCOL_VERSION, Message
from parpm.daemon.requests import CompileRequest, Refusal, parse_request
from parpm.daemon.service import Service, identity_of
from parpm.daemon.shared_compile import SharedCompile
from parpm.support import logs
from parpm.support.inputs import Input
from parpm_workers.job import PoolError
from parpm_workers.wire import MessageTooLarge, frame, receive_message

# Each piece has the whole stall timeout, so a large input may take long but a trickle may not.
_PIECE_SIZE = 1 << 20
_CLIENT_LEFT = (EOFError, trio.BrokenResourceError)


class Conversation:
    def __init__(self, stream: trio.SocketStream, client: int, service: Service, stop: Callable[[], None]) -> None:
        """`client` is the process at the other end."""
        self._stream, self._client, self._service, self._stop = stream, client, service, stop
        self._patience = service.settings.stall_timeout
        self.awaits_exit = False
        """The client asked for a stop, and learns of the exit when its connection closes."""

    async def hold(self) -> None:
        with suppress(*_CLIENT_LEFT):
            try:
                await self._answer()
            except trio.TooSlowError:
                await self.refuse(Refusal("stalled", f"the request stalled for {self._patience:g} s"))
            except Refusal as refusal:
                await self.refuse(refusal)

    async def refuse(self, refusal: Refusal) -> None:
        logs.info("request_refused", reason=refusal.reason, detail=str(refusal))
        with suppress(*_CLIENT_LEFT):
            await self._send({"type": "refused", "reason": refusal.reason, "message": str(refusal)})

    async def _answer(self) -> None:
        message = await self._receive_request()
        if isinstance(message, dict) and message.get("type") == "compile" and (reason := self._why_to_make_way()):
            self._stop()
            raise Refusal("stopping", f"the daemon is stopping, since {reason}")
        request = parse_request(message, self._service.installation)
        if request == "status":
            await self._send({"type": "status", "status": self._service.status()})
        elif request == "stop":
            self._stop()
            self.awaits_exit = True
            await self._send({"type": "stopping"})
        else:
            await self._compile(request)

    def _why_to_make_way(self) -> str | None:
        if self._service.is_outdated():
            return "parpm or LLVM has changed on disk"
        return "it has the limits of an earlier client" if is_tighter_than(self._client) else None

    async def _compile(self, request: CompileRequest) -> None:
        with self._service.place_in_queue(request):
            try:
                inputs = [Input(name, await self._receive_input(size)) for name, size in request.inputs]
            except MemoryError:
                raise Refusal("busy", "the daemon is busy: it has no memory for the input") from None
            with self._service.join(await identity_of(request, inputs), request, inputs) as shared:
                async with trio.open_nursery() as tasks:
                    tasks.start_soon(self._cancel_on_leaving, tasks.cancel_scope)
                    with suppress(*_CLIENT_LEFT):
                        await self._relay(shared)
                    tasks.cancel_scope.cancel()

    async def _relay(self, shared: SharedCompile) -> None:
        for index in itertools.count():
            reply = None
            while reply is None:
                with trio.move_on_after(HEARTBEAT_SECONDS):
                    reply = await shared.reply(index)
                await self._send(reply or {"type": "working"})
            if reply["type"] in ("result", "failed"):
                return

    async def _cancel_on_leaving(self, scope: trio.CancelScope) -> None:
        with suppress(*_CLIENT_LEFT):
            await self._stream.receive_some(1)
        scope.cancel()

    async def _receive_request(self) -> Any:
        try:
            with trio.fail_after(self._patience):
                return await receive_message(self._stream.receive_some, MAX_REQUEST_SIZE)
        except PoolError as error:
            raise Refusal("too-large" if isinstance(error, MessageTooLarge) else "malformed", str(error)) from error

    async def _receive_input(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            goal = min(size, len(data) + _PIECE_SIZE)
            with trio.fail_after(self._patience):
                while len(data) < goal:
                    if not (piece := await self._stream.receive_some(goal - len(data))):
                        raise EOFError
                    data += piece
        return bytes(data)

    async def _send(self, reply: Message) -> None:
        data = memoryview(frame({"protocol": PROTOCOL_VERSION, **reply}))
        for start in range(0, len(data), _PIECE_SIZE):
            with trio.move_on_after(self._patience) as timeout:
                await self._stream.send_all(data[start : start + _PIECE_SIZE])
            if timeout.cancelled_caught:
                # Half a reply is out, so nothing more can be said.
                raise EOFError
