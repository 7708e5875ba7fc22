"""Runs jobs in long-lived worker processes, so that a crash costs only a worker."""

import math
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from pathlib import Path

from parpm_workers.job import Job, JobCrashed, Outcome, Trade
from parpm_workers.pools.exchange import WorkerDied, exchange
from parpm_workers.pools.pool import Pool
from parpm_workers.pools.worker_process import WorkerProcess, start_worker

_holder: ContextVar[Hashable] = ContextVar("holder", default=None)


class ProcessPool(Pool):
    """A worker that passes `memory_limit` fails its job, and one left with over `recycle_above` bytes is replaced."""

    def __init__(
        self,
        trade: Trade,
        size: int,
        scratch: Path,
        started: Sequence[WorkerProcess] = (),
        *,
        memory_limit: float = math.inf,
        recycle_above: float = math.inf,
    ) -> None:
        super().__init__(size, scratch)
        self._trade, self.workers, self._idle = trade, list(started), list(started)
        self._memory_limit, self._recycle_above = memory_limit, min(recycle_above, memory_limit)

    @asynccontextmanager
    async def turn(self, holder: Hashable, priority: float) -> AsyncIterator[None]:
        async with super().turn(holder, priority):
            earlier = _holder.set(holder)
            try:
                yield
            finally:
                _holder.reset(earlier)

    async def run(self, job: Job) -> Outcome:
        try:
            return await self._run_on(self._take_idle(job) or self._start(job.variant), job)
        except WorkerDied:
            self._trade.info("job_retried", job=job.subject)
        try:
            return await self._run_on(self._start(job.variant), job)
        except WorkerDied as death:
            raise JobCrashed(f"two workers died in {job.subject} ({death})", death.how) from None

    def warm_up(self, variant: str) -> None:
        self._start_up_to(self.size, variant)

    def _start_up_to(self, count: int, variant: str) -> None:
        self._bury_dead()
        while len(self.workers) < count:
            self._idle.append(self._start(variant))

    def is_busy(self, worker: WorkerProcess) -> bool:
        return worker not in self._idle

    def close(self) -> None:
        # A large process takes a while to end, so they all do that at once.
        for worker in self.workers:
            worker.kill()
        for worker in list(self.workers):
            self._stop(worker)
        super().close()

    def _take_idle(self, job: Job) -> WorkerProcess | None:
        """What a realm stands for cannot be undone, so a worker that has served another realm will not do."""
        self._bury_dead()
        for wanted in (job.realm, None):
            for worker in self._idle:
                if (worker.realm, worker.variant) == (wanted, job.variant) and worker.confined_to in (
                    None,
                    _holder.get(),
                ):
                    self._idle.remove(worker)
                    return worker
        return None

    async def _run_on(self, worker: WorkerProcess, job: Job) -> Outcome:
        try:
            outcome = await exchange(worker, job, self._memory_limit)
            # It may have loaded what its realm does not cover, and the user may edit that before the next holder.
            if job.realm and outcome.leaves_state:
                worker.confined_to = _holder.get()
            return outcome
        except WorkerDied as death:
            self._trade.info("worker_died", pid=worker.pid, cause=death.how, printed=death.printed)
            raise
        finally:
            if worker.reusable and (self._recycle_above == math.inf or worker.memory() <= self._recycle_above):
                self._idle.append(worker)
            else:
                self._stop(worker)

    def _bury_dead(self) -> None:
        """A worker that died while idle must not cost a job one of its two tries."""
        for worker in [worker for worker in self._idle if not worker.is_alive()]:
            self._stop(worker)

    def _start(self, variant: str) -> WorkerProcess:
        if len(self.workers) >= self.size and self._idle:
            # The one that has been idle longest makes room.
            self._stop(self._idle[0])
        self.workers.append(start_worker(self._trade, self.scratch, variant))
        return self.workers[-1]

    def _stop(self, worker: WorkerProcess) -> None:
        self.workers.remove(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.stop()
