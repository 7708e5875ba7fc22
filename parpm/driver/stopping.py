"""A command's event loop, which a signal stops by cancelling its tasks.

An exception that a handler raises may land anywhere: halfway through a pool's bookkeeping, inside trio, or in a
finaliser, which drops it.
"""

import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import trio

Value = TypeVar("Value")
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class StoppableLoop:
    """An event loop that a signal can stop. It serves one run, on the main thread."""

    def __init__(self) -> None:
        self._arrived: list[int] = []
        self._scope = trio.CancelScope()
        self._token: trio.lowlevel.TrioToken | None = None
        self._is_blocking = False

    def run(self, work: Callable[[], Awaitable[Value]]) -> Value:
        """A signal reaches its own handler once the tasks have unwound."""
        handlers = {number: handler for number in _STOPPING if callable(handler := signal.getsignal(number))}
        try:
            for number in handlers:
                signal.signal(number, self._note)
            return trio.run(self._until_stopped, work)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if self._arrived:
                signal.raise_signal(self._arrived[0])

    @contextmanager
    def blocking(self) -> Iterator[None]:
        """Around code with no `await` that may wait for good, as on a pipe. Only an exception can stop that."""
        try:
            self._is_blocking = True
            if self._arrived:
                raise KeyboardInterrupt
            yield
        finally:
            self._is_blocking = False

    async def _until_stopped(self, work: Callable[[], Awaitable[Value]]) -> Value:
        self._token = trio.lowlevel.current_trio_token()
        with self._scope:
            if not self._arrived:
                return await work()
        raise KeyboardInterrupt

    def _note(self, number: int, _: object) -> None:
        self._arrived.append(number)
        if self._token:
            with suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._scope.cancel)
        if self._is_blocking:
            self._is_blocking = False
            raise KeyboardInterrupt
