"""Runs jobs in long-lived worker processes, so that a crash costs only a worker."""

import math
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar

import trio

from parpm_workers.job import Job, JobCrashed, Outcome, PoolError
from parpm_workers.pools.budget import Budget
from parpm_workers.pools.exchange import WorkerDied, exchange
from parpm_workers.pools.pool import Pool
from parpm_workers.pools.rationing import Rationing, Running
from parpm_workers.pools.worker_process import WorkerProcess
from parpm_workers.pools.worker_source import WorkerSource

_LIMIT_CHECK_SECONDS = 0.1
_holder: ContextVar[Hashable] = ContextVar("holder", default=None)


class ProcessPool(Pool):
    """A worker that passes `memory_limit` fails its job, and one left with over `recycle_above` bytes is replaced."""

    def __init__(
        self,
        source: WorkerSource,
        size: int,
        started: Sequence[WorkerProcess] = (),
        *,
        budget: Budget | None = None,
        memory_limit: float = math.inf,
        recycle_above: float = math.inf,
    ) -> None:
        super().__init__(size, source.scratch)
        self._source, self._spec = source, source.spec
        self.workers, self._idle = list(started), list(started)
        self._memory_limit, self._recycle_above = memory_limit, min(recycle_above, memory_limit)
        self._budget = budget or Budget()
        self._budget.open()
        self._rationing, self._job_ended = Rationing(self._budget, self.workers), trio.Event()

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
            return await self._run_within_budget(job, may_reuse=True)
        except WorkerDied:
            self._spec.info("job_retried", job=job.subject)
        try:
            return await self._run_within_budget(job, may_reuse=False)
        except WorkerDied as death:
            raise JobCrashed(f"two workers died in {job.subject} ({death})", death.how) from None

    def memory_for_jobs(self) -> float:
        return self._rationing.allowed

    def room(self) -> int:
        return int(min(super().room(), self._rationing.most_jobs("")))

    def warm_up(self, variant: str) -> None:
        self._start_up_to(self.size, variant)

    def _start_up_to(self, count: int, variant: str) -> None:
        self._bury_dead()
        while len(self.workers) < count and (not self.workers or self._rationing.fits("", None)):
            self._idle.append(self._start(variant))

    def is_busy(self, worker: WorkerProcess) -> bool:
        return worker not in self._idle

    def close(self) -> None:
        self._source.close(self.workers)
        self.workers.clear()
        self._idle.clear()
        self._budget.close()
        super().close()

    async def _run_within_budget(self, job: Job, *, may_reuse: bool) -> Outcome:
        while True:
            worker = await self._admit(job, may_reuse)
            running = self._rationing.running[worker] = Running(job.kind)
            try:
                return (await self._run_on(worker, job))._replace(overrun=running.overrun)
            except WorkerDied as death:
                if not running.is_evicted:
                    self._spec.info("worker_died", pid=worker.pid, cause=death.how, printed=death.printed)
                    raise
                self._spec.info("job_evicted", job=job.subject)
            finally:
                self._rationing.end(worker)
                # Or jobs would hold their turns, and with them a build's tokens, while they wait.
                self.turns.capacity = int(min(self.size, self._rationing.most_jobs(job.kind)))
                self._job_ended.set()
                self._job_ended = trio.Event()

    async def _admit(self, job: Job, may_reuse: bool) -> WorkerProcess:
        """Idle workers go first to make room. Then the job waits, unless it would run alone."""
        rationing = self._rationing
        while True:
            worker = self._suitable_idle(job) if may_reuse else None
            is_short = not rationing.fits(job.kind, worker)
            if is_short and (others := [each for each in self._idle if each is not worker]):
                self._stop(rationing.largest(others))
            elif is_short and worker and rationing.is_bloated(worker, job.kind):
                self._stop(worker)
            elif is_short and rationing.running:
                await self._job_ended.wait()
            elif worker:
                self._idle.remove(worker)
                return worker
            else:
                return self._start(job.variant)

    def _watch(self, worker: WorkerProcess, job: Job) -> float:
        """Watched, because a limit on address space would also count what allocators reserve and never touch."""
        rationing, limit = self._rationing, self._memory_limit
        if limit < math.inf and worker.memory() > limit:
            raise PoolError(f"a worker passed its memory limit of {limit / 2**20:.0f} MiB in {job.subject}")
        while rationing.excess() > 0 and self._idle:
            self._stop(rationing.largest(self._idle))
        jobs = rationing.running
        if (excess := rationing.excess()) > 0 and len(jobs) == 1:
            jobs[worker].overrun = max(jobs[worker].overrun, int(excess))
        elif excess > 0 and not any(each.is_evicted for each in jobs.values()):
            # It has the least work to lose, and starts again when there is room.
            youngest = next(reversed(jobs))
            jobs[youngest].is_evicted = True
            youngest.kill()
        return min(rationing.pause, _LIMIT_CHECK_SECONDS if limit < math.inf else math.inf)

    def _suitable_idle(self, job: Job) -> WorkerProcess | None:
        """What an isolation key stands for cannot be undone, so a worker that has served another will not do."""
        self._bury_dead()
        for wanted in (job.isolation_key, None):
            # The last to finish has most in its caches.
            for worker in reversed(self._idle):
                if (worker.isolation_key, worker.variant) == (wanted, job.variant) and worker.confined_to in (
                    None,
                    _holder.get(),
                ):
                    return worker
        return None

    async def _run_on(self, worker: WorkerProcess, job: Job) -> Outcome:
        try:
            outcome = await exchange(worker, job, lambda: self._watch(worker, job))
            # It may have loaded what its key does not cover, and the user may edit that before the next holder.
            if job.isolation_key and outcome.leaves_state:
                worker.confined_to = _holder.get()
            return outcome
        finally:
            # An evicted worker may have sent its reply just before it was killed.
            is_alive = worker.reusable and not self._rationing.running[worker].is_evicted
            if is_alive and (self._recycle_above == math.inf or worker.memory() <= self._recycle_above):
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
        self._source.keep_only({variant, *(worker.variant for worker in self.workers)})
        self.workers.append(self._source.start(variant))
        return self.workers[-1]

    def _stop(self, worker: WorkerProcess) -> None:
        self.workers.remove(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.stop()
