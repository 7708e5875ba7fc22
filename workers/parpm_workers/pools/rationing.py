"""Keeps a pool's workers within its budget, by what each kind of job has taken so far."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from parpm_workers.pools.budget import NEW_WORKER, Budget
from parpm_workers.pools.worker_process import WorkerProcess
from parpm_workers.process_memory import Held

# Bytes a second. No worker grows faster, so this says how long the pool may look away.
_FASTEST_GROWTH = 1 << 30
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 1.0
# How much of an estimate is left after a job that took less.
_DECAY = 0.9


@dataclass
class Running:
    kind: str
    peak: int = 0
    is_evicted: bool = False
    overrun: int = 0
    """The bytes by which the job passed the budget while it ran alone."""


class Rationing:
    def __init__(self, budget: Budget, workers: Sequence[WorkerProcess]) -> None:
        """`workers` is the pool's own list."""
        self._budget, self._workers = budget, workers
        self.running: dict[WorkerProcess, Running] = {}
        """The oldest first."""
        self._needs: dict[str, float] = {}
        self._held: dict[WorkerProcess, int] = {}
        self._allowed, self._next_look = 0.0, 0.0

    @property
    def allowed(self) -> float:
        self._look()
        return self._allowed

    @property
    def pause(self) -> float:
        """The seconds until it is worth looking at the workers' memory again."""
        return max(self._next_look - time.monotonic(), _SHORTEST_PAUSE)

    def fits(self, kind: str, worker: WorkerProcess | None) -> bool:
        """Whether one more job can run, on this idle worker or on a new one."""
        needed = max(self._need(kind), self._holding(worker) if worker else 0)
        return needed + sum(self._expected(each) for each in self._workers if each is not worker) <= self.allowed

    def most_jobs(self, kind: str) -> float:
        return max(1, self.allowed // self._need(kind)) if self.allowed < math.inf else math.inf

    def largest(self, idle: Sequence[WorkerProcess]) -> WorkerProcess:
        return max(idle, key=self._holding)

    def is_bloated(self, worker: WorkerProcess, kind: str) -> bool:
        """An allocator keeps what a large job has freed."""
        return self._holding(worker) > self._need(kind) + NEW_WORKER / 4

    def excess(self) -> float:
        """The bytes over the budget. If several jobs run, that includes what they may add before the next look."""
        self._look()
        margin = _FASTEST_GROWTH * _SHORTEST_PAUSE / 2 * len(self.running) if len(self.running) > 1 else 0
        return sum(map(self._holding, self._workers)) + margin - self._allowed

    def end(self, worker: WorkerProcess) -> None:
        job = self.running.pop(worker)
        if job.peak:
            self._needs[job.kind] = max(job.peak, self._need(job.kind) * _DECAY)
        if job.is_evicted:
            # It would have grown further.
            self._needs[job.kind] = self._need(job.kind) / _DECAY

    def _need(self, kind: str) -> float:
        return self._needs.get(kind, NEW_WORKER)

    def _holding(self, worker: WorkerProcess) -> int:
        return self._held.get(worker, NEW_WORKER)

    def _expected(self, worker: WorkerProcess) -> float:
        return max(self._holding(worker), self._need(self.running[worker].kind) if worker in self.running else 0)

    def _look(self) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        held = {worker: worker.held() for worker in self._workers}
        self._held = {worker: each.private for worker, each in held.items()}
        together = Held(sum(self._held.values()), max((each.shared for each in held.values()), default=0))
        self._allowed = self._budget.for_workers(together, [worker.pid for worker in held if worker.has_process()])
        for worker, job in self.running.items():
            job.peak = max(job.peak, self._held.get(worker, 0))
        seconds = (self._allowed - together.private) / _FASTEST_GROWTH / max(len(held), 1)
        self._next_look = now + min(max(seconds, _SHORTEST_PAUSE), _LONGEST_PAUSE)
