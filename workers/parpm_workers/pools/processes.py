"""Runs jobs in long-lived worker processes, so that a crash inside LLVM costs only a worker."""

from parpm import logs
from parpm.errors import WorkerCrashed
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.pool import Pool
from parpm_workers.pools.worker_process import WorkerDied, WorkerProcess


class ProcessPool(Pool):
    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.workers: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []

    async def run(self, job: Job) -> Outcome:
        try:
            return await self._run_on(self._idle.pop(0) if self._idle else self._start(), job)
        except WorkerDied:
            logs.info("job_retried", job=job.subject)
        try:
            return await self._run_on(self._start(), job)
        except WorkerDied as death:
            raise WorkerCrashed(f"two workers died in {job.subject} ({death})") from None

    def warm_up(self) -> None:
        while len(self.workers) < self.size:
            self._idle.append(self._start())

    def close(self) -> None:
        for worker in list(self.workers):
            self._stop(worker)
        self._idle.clear()
        super().close()

    async def _run_on(self, worker: WorkerProcess, job: Job) -> Outcome:
        try:
            return await worker.run(job)
        finally:
            if worker.reusable:
                self._idle.append(worker)
            else:
                self._stop(worker)

    def _start(self) -> WorkerProcess:
        self.workers.append(WorkerProcess(self.scratch))
        logs.debug("worker_started", pid=self.workers[-1].pid)
        return self.workers[-1]

    def _stop(self, worker: WorkerProcess) -> None:
        self.workers.remove(worker)
        worker.stop()
