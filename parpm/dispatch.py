"""Runs one compile's jobs on a pool, and keeps the record of them: diagnostics, times and progress."""

import itertools
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parpm import logs
from parpm.cache.jobs import JobCache
from parpm.errors import Diagnostic, ParpmError
from parpm.stats import JobRecord, StageRecord
from parpm_workers.job import Job
from parpm_workers.pools.pool import Pool

ProgressCallback = Callable[[str, int, int], None]
"""Called with a stage's name, how many of its shards are done, and how many it has."""


@dataclass
class Task:
    """The jobs for one shard of a stage, or for a barrier. They run one after another in a single turn."""

    dispatcher: "Dispatcher"
    stage: StageRecord
    shard: int
    waits_for: Sequence[int]
    functions: Sequence[str]
    lane: int = 0
    diagnostics: list[Diagnostic] = field(default_factory=list)

    async def run(self, job: Job) -> dict[str, Any]:
        dispatcher = self.dispatcher
        start = dispatcher.now()
        cache = dispatcher.cache if job.portable else None
        outcome, cached = await cache.run(job, dispatcher.pool) if cache else (await dispatcher.pool.run(job), False)
        self.stage.jobs.append(
            JobRecord(job.kind, self.shard, self.lane, start, dispatcher.now(), cached, self.waits_for, self.functions)
        )
        logs.debug("job_done", kind=job.kind, stage=self.stage.name, shard=self.shard, worker=self.lane, cached=cached)
        self.diagnostics += outcome.diagnostics
        if outcome.result.get("uncacheable"):
            dispatcher.cacheable = False
        if outcome.error is not None:
            raise ParpmError(outcome.error)
        return outcome.result


class Dispatcher:
    def __init__(self, pool: Pool, folder: Path, cache: JobCache | None, progress: ProgressCallback | None) -> None:
        self.pool, self.folder, self.cache = pool, folder, cache
        self.stages: list[StageRecord] = []
        self.cacheable = True
        self._progress = progress
        self._started = time.monotonic()
        self._tasks: dict[tuple[int, int], Task] = {}
        self._busy_lanes: set[int] = set()
        self._done = 0

    def now(self) -> float:
        return time.monotonic() - self._started

    def begin(self, name: str, shards: int, *, barrier: bool) -> None:
        self.stages.append(StageRecord(name, shards, barrier))
        self._done = 0
        logs.info("stage_started", stage=name, shards=shards)
        self._report_progress()

    @asynccontextmanager
    async def task(
        self, shard: int = 0, priority: float = 0, waits_for: Sequence[int] = (), functions: Sequence[str] = ()
    ) -> AsyncIterator[Task]:
        task = self._tasks[len(self.stages), shard] = Task(self, self.stages[-1], shard, waits_for, functions)
        async with self.pool.turn(self, priority):
            task.lane = next(lane for lane in itertools.count() if lane not in self._busy_lanes)
            self._busy_lanes.add(task.lane)
            try:
                yield task
            finally:
                self._busy_lanes.remove(task.lane)
        self._done += 1
        self._report_progress()

    async def barrier(self, name: str, job: Job) -> dict[str, Any]:
        self.begin(name, 1, barrier=True)
        async with self.task() as task:
            return await task.run(job)

    def diagnostics(self) -> list[Diagnostic]:
        """By stage and shard, whatever the timing. What several shards all said is said once."""
        said: set[Diagnostic] = set()
        ordered = []
        for _, task in sorted(self._tasks.items()):
            for diagnostic in task.diagnostics:
                for part in _parts(diagnostic):
                    if part.severity == "output" or part not in said:
                        said.add(part)
                        ordered.append(part)
        return ordered

    def _report_progress(self) -> None:
        if self._progress:
            self._progress(self.stages[-1].name, self._done, self.stages[-1].shards)


def _parts(diagnostic: Diagnostic) -> list[Diagnostic]:
    """LLVM prints its warning about an unknown processor or feature for each function, past the handler."""
    if diagnostic.severity != "output" or " for this target (ignoring " not in diagnostic.message:
        return [diagnostic]
    lines = diagnostic.message.splitlines(keepends=True)
    return [
        Diagnostic("warning", line.strip()) if "target (ignoring " in line else Diagnostic("output", line)
        for line in lines
    ]
