"""Runs one compile's jobs on a pool, and keeps the record of them: diagnostics, times and progress."""

import itertools
import math
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from parpm.cache.jobs import JobCache, Source
from parpm.driver.investigation import Suspect, investigate
from parpm.driver.jobs import Job, Optimise, Reply, Request, Value, from_data, result_of, to_data
from parpm.driver.pools import pool_errors
from parpm.driver.stats import JobRecord, StageRecord
from parpm.llvm.lasting_flags import lasting
from parpm.results import Progress
from parpm.support import logs
from parpm.support.diagnostics import (
    CacheNotice,
    Diagnostic,
    FewShardsNotice,
    MemoryNotice,
    OneCoreNotice,
    PassMessage,
    unpacked,
)
from parpm.support.errors import Mismatch, NamedPassFailed, NeedsOnePart, NeedsOnePiece, ParpmError, PassFailed
from parpm.support.few_shards import FewShards, in_words, one_piece
from parpm.support.fingerprints import digest
from parpm_workers import job as pooled
from parpm_workers.pools.pool import Pool

DiagnosticsCallback = Callable[[list[Diagnostic]], None]
"""Called before each stage with all the diagnostics so far, which are the start of the final list."""
Files = Mapping[str, str]
"""Paths by role. They are no part of a portable job, since they differ from one compile and machine to the next."""
_NONE: Files = {}
_ERRORS = {kind.__name__: kind for kind in (PassFailed, NamedPassFailed, NeedsOnePart, NeedsOnePiece, Mismatch)}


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
    _last_end: float = 0

    async def run(
        self, job: Job[Value], subject: str, reads: Files = _NONE, writes: Files = _NONE, source: Source | None = None
    ) -> Value:
        """`subject` is what the job works on, in words for an error message. With a `source`, the job is cached."""
        jobs, start = self.dispatcher, self.dispatcher.now()
        request, sent = self._packed(job, subject, reads, writes)
        try:
            if jobs.cache and source:
                outcome, cached = await jobs.cache.run(sent, source, jobs.pool)
            else:
                outcome, cached = await jobs.pool.run(sent), False
        except pooled.PoolError as failure:
            error = ParpmError(str(failure))
            if isinstance(failure, pooled.JobCrashed) and job.runs_passes:
                jobs.suspects[error] = Suspect(request, sent, failure.how)
            raise error from failure
        # Writing its module may have been a job in between.
        return self._finish(job, Suspect(request, sent), outcome, max(start, self._last_end), cached)

    def _packed(self, job: Job[Value], subject: str, reads: Files, writes: Files) -> tuple[Request[object], pooled.Job]:
        jobs = self.dispatcher
        request, travels = Request[object](job, jobs.lasting_flags), isinstance(job, Optimise) and jobs.may_travel
        reads = {**reads, "plugins": str(jobs.plugins_file)} if jobs.plugins and job.runs_passes else {**reads}
        # Every job has the same isolation key, so that a compile needs one set of workers.
        place = (jobs.isolation_key, jobs.variant, f"{job.name} in {self.stage.name}")
        return request, pooled.Job(to_data(request), subject, reads, {**writes}, travels, *place)

    def _finish(self, job: Job[Value], suspect: Suspect, outcome: pooled.Outcome, start: float, cached: bool) -> Value:
        jobs = self.dispatcher
        end, reply = jobs.now(), from_data(outcome.reply, Reply)
        self._last_end = end
        if jobs.cache and isinstance(job, Optimise):
            self.stage.ingredients[self.shard] = jobs.cache.notes_for(suspect.sent)
        place, text = (job.name, self.shard, self.lane), (0, 0) if cached else reply.text_bytes
        self.stage.jobs.append(JobRecord(*place, start, end, cached, self.waits_for, self.functions, *text))
        logs.debug("job_done", kind=job.name, stage=self.stage.name, shard=self.shard, worker=self.lane, cached=cached)
        jobs.overrun = max(jobs.overrun, (outcome.overrun, suspect.sent.subject))
        if outcome.printed:
            self.diagnostics.append(Diagnostic("output", outcome.printed))
        said = (unpacked(*each) for each in reply.diagnostics)
        self.diagnostics += (each for each in said if jobs.cache or not _is_cache_note(each))
        # The first split knows best: a later one sees only what the inliner has left.
        if (few := reply.few_shards) and not jobs.first_bottleneck:
            jobs.first_bottleneck = few
            if few["cause"] != "small":
                self.diagnostics.append(FewShardsNotice("note", in_words(few)))
        for name, seconds in reply.timings.items():
            jobs.timings[name] = jobs.timings.get(name, 0) + seconds
        if reply.error is not None:
            error = _ERRORS.get(reply.error_kind, ParpmError)(reply.error)
            if isinstance(error, PassFailed) and job.runs_passes:
                jobs.suspects[error] = suspect
            raise error
        jobs.cacheable &= outcome.repeatable
        return result_of(job, reply)


class Dispatcher:
    def __init__(
        self,
        pool: Pool,
        folder: Path,
        cache: JobCache | None,
        progress: Progress | None,
        plugins: bytes,
        on_diagnostics: DiagnosticsCallback | None,
        llvm_args: Sequence[str],
        may_travel: bool,
        variant: str,
    ) -> None:
        self.variant = variant
        self.pool, self.folder, self.cache = pool, folder, cache
        self.plugins, self.plugins_file = plugins, folder / "plugins"
        self.isolation_key = digest([plugins]) if plugins else ""
        self.timings: dict[str, float] = {}
        self.suspects: dict[ParpmError, Suspect] = {}
        """The failures that a pass may have caused, and their jobs."""
        self.stages: list[StageRecord] = []
        self.cacheable = True
        self.overrun = (0, "")
        """The most bytes by which one job passed the memory budget, and its subject."""
        self.first_bottleneck: FewShards | None = None
        self.workspaces = (str(folder / f"split{number}") for number in itertools.count())
        self._progress, self._on_diagnostics = progress, on_diagnostics
        self._started = time.monotonic()
        self._tasks: dict[tuple[int, int], Task] = {}
        self._busy_lanes: set[int] = set()
        self._done = 0
        self.lasting_flags, self.may_travel = lasting(llvm_args), may_travel
        if self.lasting_flags:
            # Not even a compile with the same flags may follow: they may count, or read a file only once.
            self.isolation_key = os.urandom(16).hex()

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
        self,
        shard: int = 0,
        priority: float = 0,
        waits_for: Sequence[int] = (),
        functions: Sequence[str] = (),
        *,
        is_shard: bool = True,
    ) -> AsyncIterator[Task]:
        task = self._tasks[len(self.stages), shard] = Task(self, self.stages[-1], shard, waits_for, functions)
        async with self.pool.turn(self, priority):
            task.lane = next(lane for lane in itertools.count() if lane not in self._busy_lanes)
            self._busy_lanes.add(task.lane)
            try:
                yield task
            finally:
                self._busy_lanes.remove(task.lane)
        self._done += is_shard
        self._report_progress()

    async def barrier(self, name: str, job: Job[Value], subject: str) -> Value:
        self.begin(name, 1, barrier=True)
        async with self.task() as task:
            return await task.run(job, subject)

    def forget_stage(self) -> None:
        """Take back what the last stage said, since its work is done again."""
        self._tasks = {key: task for key, task in self._tasks.items() if key[0] < len(self.stages)}

    def forget_all(self) -> None:
        """Take back all that was said. Only the record of the time that it took stays."""
        self._tasks.clear()
        self.stages = [stage for stage in self.stages if stage.jobs]
        self.cacheable, self.first_bottleneck = True, None

    def say(self, diagnostic: Diagnostic) -> None:
        self._tasks[max(self._tasks)].diagnostics.append(diagnostic)

    async def explained(self, error: ParpmError, reproducer_dir: str | None) -> ParpmError:
        """The error, or if a pass is to blame for it, one that names the pass, the function and a reproducer."""
        if error not in self.suspects:
            return error
        async with self.pool.turn(self, 0):
            with pool_errors():
                return await investigate(error, self.suspects[error], self.pool, self.folder, reproducer_dir)

    def few_shards(self) -> FewShards | None:
        notice = next((said for said in self._said() if isinstance(said, OneCoreNotice)), None)
        return one_piece(notice.message) if notice else self.first_bottleneck

    def diagnostics(self) -> list[Diagnostic]:
        return self._said() + ([Diagnostic("output", _time_report(self.timings))] if self.timings else [])

    def warnings(self) -> list[Diagnostic]:
        """About this run and not about the module, so they are never cached."""
        said, (excess, subject) = list(self.cache.warnings if self.cache else ()), self.overrun
        if excess:
            more = f"{math.ceil(excess / 2**20)} MiB more than the memory budget"
            said.append(MemoryNotice("warning", f"even with one worker, {subject} took {more}"))
        return said

    def _said(self) -> list[Diagnostic]:
        """The diagnostics in order of stage and shard, whatever the timing. One that shards repeat appears once."""
        said: set[Diagnostic] = set()
        ordered = []
        for _, task in sorted(self._tasks.items()):
            for diagnostic in task.diagnostics:
                for part in _parts(diagnostic):
                    if part.severity == "output" or isinstance(part, PassMessage) or part not in said:
                        said.add(part)
                        ordered.append(part)
        return ordered

    def _report_progress(self) -> None:
        if self._progress:
            self._progress(self.stages[-1].name, self._done, self.stages[-1].shards)


def _is_cache_note(said: Diagnostic) -> bool:
    return isinstance(said, CacheNotice) and said.severity == "note"


def _time_report(timings: Mapping[str, float]) -> str:
    """The passes' times, sorted by name, since an order by time would differ from run to run."""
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
