"""Runs one compile's jobs on a pool, and keeps the record of them: diagnostics, times and progress."""

import hashlib
import itertools
import os
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from parpm import logs
from parpm.cache.jobs import JobCache
from parpm.errors import Diagnostic, ParpmError, WorkerCrashed
from parpm.llvm.lasting_flags import lasting
from parpm.stats import JobRecord, StageRecord
from parpm_workers.job import Job
from parpm_workers.pools.pool import Pool

ProgressCallback = Callable[[str, int, int], None]
"""Called with a stage's name, how many of its shards are done, and how many it has."""
DiagnosticsCallback = Callable[[list[Diagnostic]], None]
"""Called before each stage with all the diagnostics so far, which are the start of the final list."""

_RUN_PASSES = ("open", "merge", "optimise")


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
        job = dispatcher.placed(job)
        try:
            outcome, cached = (
                await cache.run(job, dispatcher.pool) if cache else (await dispatcher.pool.run(job), False)
            )
        except WorkerCrashed as crash:
            dispatcher.suspects[crash] = job
            raise
        self.stage.jobs.append(
            JobRecord(job.kind, self.shard, self.lane, start, dispatcher.now(), cached, self.waits_for, self.functions)
        )
        logs.debug("job_done", kind=job.kind, stage=self.stage.name, shard=self.shard, worker=self.lane, cached=cached)
        self.diagnostics += outcome.diagnostics
        if outcome.result.get("uncacheable"):
            dispatcher.cacheable = False
        for name, seconds in outcome.result.get("timings", {}).items():
            dispatcher.timings[name] += seconds
        if outcome.error is not None:
            error = ParpmError(outcome.error)
            if outcome.result.get("pass_failed"):
                dispatcher.suspects[error] = job
            raise error
        return outcome.result


class Dispatcher:
    def __init__(
        self,
        pool: Pool,
        folder: Path,
        cache: JobCache | None,
        progress: ProgressCallback | None,
        plugins: bytes = b"",
        on_diagnostics: DiagnosticsCallback | None = None,
    ) -> None:
        self.pool, self.folder, self.cache = pool, folder, cache
        self.plugins, self.plugins_file = plugins, folder / "plugins"
        self.realm = hashlib.sha256(plugins).hexdigest() if plugins else ""
        self.timings: defaultdict[str, float] = defaultdict(float)
        self.suspects: dict[ParpmError, Job] = {}
        """The failures that a pass may have caused, and their jobs."""
        self.stages: list[StageRecord] = []
        self.cacheable = True
        self._progress, self._on_diagnostics = progress, on_diagnostics
        self._started = time.monotonic()
        self._tasks: dict[tuple[int, int], Task] = {}
        self._busy_lanes: set[int] = set()
        self._done = 0
        self._lasting_flags: tuple[str, ...] = ()
        self._may_travel = True

    def confine(self, llvm_args: Sequence[str], *, to_this_machine: bool) -> None:
        self._lasting_flags, self._may_travel = lasting(llvm_args), not to_this_machine
        if self._lasting_flags:
            # Not even a compile with the same flags may follow: they may count, or read a file only once.
            self.realm = os.urandom(16).hex()

    def now(self) -> float:
        return time.monotonic() - self._started

    def begin(self, name: str, shards: int, *, barrier: bool) -> None:
        if self._on_diagnostics:
            self._on_diagnostics(self._said())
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

    def forget_stage(self) -> None:
        """Take back what the last stage said, since its work is done again."""
        self._tasks = {key: task for key, task in self._tasks.items() if key[0] < len(self.stages)}

    def say(self, diagnostic: Diagnostic) -> None:
        self._tasks[max(self._tasks)].diagnostics.append(diagnostic)

    def placed(self, job: Job) -> Job:
        """Every job is in the realm, so that a compile needs one set of workers."""
        if self.plugins and job.kind in _RUN_PASSES:
            job = job._replace(reads={**job.reads, "plugins": str(self.plugins_file)})
        portable = job.portable and self._may_travel
        return job._replace(realm=self.realm, lasting_flags=self._lasting_flags, portable=portable)

    async def explained(self, error: ParpmError, reproducer_dir: str | None) -> ParpmError:
        """If a pass is to blame for the error, one that names the pass, the function and a reproducer."""
        job = self.suspects.get(error)
        if job is None or job.kind not in _RUN_PASSES:
            return error
        from parpm.investigation import investigate

        async with self.pool.turn(self, 0):
            return await investigate(error, job, self.pool, self.folder, reproducer_dir)

    def diagnostics(self) -> list[Diagnostic]:
        return self._said() + ([Diagnostic("output", _time_report(self.timings))] if self.timings else [])

    def _said(self) -> list[Diagnostic]:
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


def _time_report(timings: Mapping[str, float]) -> str:
    """By name, since an order by time would differ from run to run."""
    total = sum(timings.values())
    rows = (f"{timings[name]:10.4f} {timings[name] / (total or 1):6.1%}  {name}\n" for name in sorted(timings))
    title = "Pass execution timing report, summed over all workers\n   seconds  share  pass\n"
    return f"{title}{''.join(rows)}{total:10.4f}         total\n"


def _parts(diagnostic: Diagnostic) -> list[Diagnostic]:
    """LLVM prints its warning about an unknown processor or feature for each function, past the handler."""
    if diagnostic.severity != "output" or " for this target (ignoring " not in diagnostic.message:
        return [diagnostic]
    lines = diagnostic.message.splitlines(keepends=True)
    return [
        Diagnostic("warning", line.strip()) if "target (ignoring " in line else Diagnostic("output", line)
        for line in lines
    ]
