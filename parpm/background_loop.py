"""A trio loop on a thread of its own, which takes work from any thread or any other event loop."""

import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TypeVar

import trio

_Value = TypeVar("_Value")


class BackgroundLoop:
    """anyio's blocking portal will not do: it cannot be called from inside another trio loop."""

    def __init__(self) -> None:
        started: Future[tuple[trio.lowlevel.TrioToken, trio.Nursery]] = Future()

        async def serve() -> None:
            async with trio.open_nursery() as tasks:
                started.set_result((trio.lowlevel.current_trio_token(), tasks))
                await trio.sleep_forever()

        self._thread = threading.Thread(target=trio.run, args=[serve], name="parpm", daemon=True)
        self._thread.start()
        self._token, self._tasks = started.result()

    def submit(self, work: Callable[[], Awaitable[_Value]]) -> Future[_Value]:
        """Cancelling the future cancels the work, and closing the loop cancels the future."""
        future: Future[_Value] = Future()
        scope = trio.CancelScope()

        async def run() -> None:
            # The future's owner may cancel it at any moment, and it then takes no outcome.
            with suppress(InvalidStateError):
                try:
                    with scope:
                        future.set_result(await work())
                except BaseException as error:
                    # Anything that escaped, such as a callback's SystemExit, would end the loop for all its users.
                    if not self._tasks.cancel_scope.cancel_called:
                        future.set_exception(error)
                finally:
                    future.cancel()

        future.add_done_callback(lambda _: self._cancel(scope))
        self._token.run_sync_soon(self._tasks.start_soon, run)
        return future

    def close(self) -> None:
        self._cancel(self._tasks.cancel_scope)
        self._thread.join()

    def _cancel(self, scope: trio.CancelScope) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(scope.cancel)
