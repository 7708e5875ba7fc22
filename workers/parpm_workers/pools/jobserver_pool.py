"""Worker processes that run only while the build's jobserver has room for them."""

from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager

import trio

from parpm_workers.pools.budget import Budget
from parpm_workers.pools.jobserver import Tokens, free_tokens
from parpm_workers.pools.processes import ProcessPool
from parpm_workers.pools.worker_process import WorkerProcess
from parpm_workers.pools.worker_source import WorkerSource

# make holds a token on behalf of each command that it starts. That one never goes into the pipe.
_OWN_TOKEN = b""
_ASK_SECONDS = 0.05


class JobserverPool(ProcessPool):
    """A token is held for one turn, so a barrier leaves all but one to the rest of the build."""

    def __init__(
        self,
        source: WorkerSource,
        size: int,
        started: Sequence[WorkerProcess],
        jobserver: Tokens,
        budget: Budget,
    ) -> None:
        super().__init__(source, size, started, budget=budget)
        self._jobserver = jobserver
        self._own_token_free = True
        self._queue = trio.StrictFIFOLock()
        self._waiting = trio.CancelScope()

    @asynccontextmanager
    async def turn(self, holder: Hashable, priority: float) -> AsyncIterator[None]:
        async with super().turn(holder, priority):
            token = await self._take_token()
            try:
                yield
            finally:
                self._give_back(token)

    def room(self) -> int:
        return 1 + free_tokens(self._jobserver, int(min(self.size, self._rationing.most_jobs(""))) - 1)

    def warm_up(self, variant: str) -> None:
        """Start only as many workers as there are tokens, or each command of a full build would start a whole pool."""
        self._start_up_to(self.room(), variant)

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._jobserver.close()

    async def _take_token(self) -> bytes:
        async with self._queue:
            while not self._own_token_free:
                if token := self._jobserver.take():
                    return token
                with trio.CancelScope() as self._waiting:
                    descriptor = self._jobserver.fileno()
                    await (trio.sleep(_ASK_SECONDS) if descriptor is None else trio.lowlevel.wait_readable(descriptor))
            self._own_token_free = False
            return _OWN_TOKEN

    def _give_back(self, token: bytes) -> None:
        if token == _OWN_TOKEN:
            self._own_token_free = True
            self._waiting.cancel()
        else:
            self._jobserver.give_back(token)
