"""Runs jobs in long-lived worker processes, so that a crash inside LLVM costs only a worker."""

import math
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from contextvars import ContextVar

from parpm import logs
from parpm.errors import ParpmError, WorkerCrashed
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.pool import Pool
from parpm_workers.pools.worker_process import WorkerDied, WorkerProcess

_compile: ContextVar[Hashable] = ContextVar("compile", default=None)


class ProcessPool(Pool):
    """A worker that passes `memory_limit` fails its job, and one left with over `recycle_above` bytes is replaced."""

    def __init__(self, size: int, *, memory_limit: float = math.inf, recycle_above: float = math.inf) -> None:
        super().__init__(size)
        self.workers: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []
        self._memory_limit, self._recycle_above = memory_limit, min(recycle_above, memory_limit)

    @asynccontextmanager
    async def turn(self, holder: Hashable, priority: float) -> AsyncIterator[None]:
        async with super().turn(holder, priority):
            earlier = _compile.set(holder)
            try:
                yield
            finally:
                _compile.reset(earlier)

    async def run(self, job: Job) -> Outcome:
        try:
            return await self._run_on(self._take_idle(job.realm) or self._start(), job)
        except WorkerDied:
            logs.info("job_retried", job=job.subject)
        try:
            return await self._run_on(self._start(), job)
        except WorkerDied as death:
            raise WorkerCrashed(f"two workers died in {job.subject} ({death})") from None

    def start_first_worker(self) -> None:
        if not self.workers:
            self._idle.append(self._start())

    def warm_up(self) -> None:
        self._bury_dead()
        while len(self.workers) < self.size:
            self._idle.append(self._start())

    def is_busy(self, worker: WorkerProcess) -> bool:
        return worker not in self._idle

    def close(self) -> None:
        for worker in list(self.workers):
            self._stop(worker)
        super().close()

    def _take_idle(self, realm: str) -> WorkerProcess | None:
        """Plugins and lasting flags cannot be undone, so a worker that has served another realm will not do."""
        self._bury_dead()
        for wanted in (realm, None):
            for worker in self._idle:
                if worker.realm == wanted and worker.confined_to in (None, _compile.get()):
                    self._idle.remove(worker)
                    return worker
        return None

    async def _run_on(self, worker: WorkerProcess, job: Job) -> Outcome:
        try:
            outcome = await worker.run(job)
            # Such plugins may have loaded what their realm does not cover, and the user may edit that before the next.
            if job.realm and (outcome.error is not None or outcome.result.get("uncacheable")):
                worker.confined_to = _compile.get()
            return outcome
        finally:
            if worker.reusable and (self._recycle_above == math.inf or worker.memory() <= self._recycle_above):
                self._idle.append(worker)
            else:
                self._stop(worker)

    def _bury_dead(self) -> None:
        """A worker that died while idle must not cost a job one of its two tries."""
        for worker in [worker for worker in self._idle if not worker.is_alive()]:
            self._stop(worker)

    def _start(self) -> WorkerProcess:
        if len(self.workers) >= self.size and self._idle:
            # The one that has been idle longest makes room.
            self._stop(self._idle[0])
        try:
            self.workers.append(WorkerProcess(self.scratch, self._memory_limit))
        except OSError as error:
            raise ParpmError(f"cannot start a worker: {error.strerror}") from error
        logs.debug("worker_started", pid=self.workers[-1].pid)
        return self.workers[-1]

    def _stop(self, worker: WorkerProcess) -> None:
        self.workers.remove(worker)
        if worker in self._idle:
            self._idle.remove(worker)
        worker.stop()
