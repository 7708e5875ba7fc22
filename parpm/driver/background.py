"""Compiles on a trio loop with a thread of its own, for any thread or any other event loop."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

import trio

from parpm.cache.store import Store
from parpm.driver.compilation import compile_inputs
from parpm.options import Options
from parpm.results import Progress, Result
from parpm.support.inputs import Input
from parpm_workers.pools.pool import Pool


class BackgroundCompiles:
    """A pool belongs to one event loop. anyio's blocking portal will not do: no other trio loop can call it."""

    def __init__(self, pool: Pool, *, cache: bool) -> None:
        self._pool, self._store = pool, Store() if cache else None
        started: Future[tuple[trio.lowlevel.TrioToken, trio.Nursery]] = Future()

        async def serve() -> None:
            async with trio.open_nursery() as tasks:
                started.set_result((trio.lowlevel.current_trio_token(), tasks))
                await trio.sleep_forever()

        self._thread = threading.Thread(target=trio.run, args=[serve], name="parpm", daemon=True)
        self._thread.start()
        self._token, self._tasks = started.result()

    def submit(self, inputs: Sequence[Input], options: Options, progress: Progress | None) -> Future[Result]:
        """Cancelling the future cancels the work, and closing the loop cancels the future."""
        future: Future[Result] = Future()
        scope = trio.CancelScope()

        async def run() -> None:
            # The future's owner may cancel it at any moment, and it then takes no outcome.
            with suppress(InvalidStateError):
                try:
                    with scope:
                        result = await compile_inputs(inputs, options, self._pool, store=self._store, progress=progress)
                        future.set_result(result)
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
