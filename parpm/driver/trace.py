"""A compile's jobs as Chrome trace JSON, and back."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from parpm.driver.stats import JobRecord, StageRecord
from parpm.support.errors import ParpmError
from parpm.support.measurements import ChromeTrace, Statistics, TraceEvent, span

TRACE_VERSION = 1
_STAGE_LANE = 0
_MICROSECONDS = 1e6
# Beyond this, a float no longer holds every whole number.
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
_Time = Annotated[float, msgspec.Meta(ge=0, le=2**53)]


class _Version(msgspec.Struct):
    parpm_trace_version: _Count


class _Versioned(msgspec.Struct):
    otherData: _Version


class _About(_Version):
    seconds: _Time


class _Event(msgspec.Struct):
    args: dict[str, object]
    name: str = ""
    tid: _Count = 0
    cat: str = ""
    ts: _Time | None = None
    dur: _Time | None = None


class _Trace(msgspec.Struct):
    traceEvents: list[_Event]
    otherData: _About


class _StageDetails(msgspec.Struct):
    shards: _Count


class _JobDetails(msgspec.Struct):
    stage: _Count
    kind: str
    shard: _Count
    cached: bool
    waits_for: list[_Count]
    functions: list[str]
    printed: _Count = 0
    parsed: _Count = 0


def chrome_trace(stages: Sequence[StageRecord], stats: Statistics) -> ChromeTrace:
    """One lane for each worker. Stages have their own, unless they can enclose the jobs of the only one."""
    lanes = sorted({job.lane for stage in stages for job in stage.jobs})
    stage_lane = lanes[0] + 1 if len(lanes) == 1 else _STAGE_LANE
    events = [_lane(_STAGE_LANE, "stages and barriers")] if stage_lane == _STAGE_LANE else []
    events += [_lane(lane + 1, f"worker {lane}") for lane in lanes]
    for number, stage in enumerate(stages):
        start = min(job.start for job in stage.jobs)
        kind = "barrier" if stage.is_barrier else "stage"
        events.append(span(stage.name, kind, stage_lane, start, start + stage.seconds, {"shards": stage.shards}))
        for job in stage.jobs:
            name = f"{job.kind} {job.functions[0]}" if job.functions else job.kind
            details: dict[str, object] = {
                "stage": number,
                **{key: getattr(job, key) for key in ("kind", "shard", "cached", "printed", "parsed")},
                **{"waits_for": list(job.waits_for), "functions": list(job.functions)},
            }
            events.append(span(name, "job", job.lane + 1, job.start, job.end, details))
    about = {"parpm_trace_version": TRACE_VERSION, "seconds": stats["seconds"], "workers": stats["workers"]}
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": about}


def stages_of(trace: object) -> tuple[list[StageRecord], float]:
    """The stages in a trace, and the seconds that the compile took."""
    try:
        if (version := msgspec.convert(trace, _Versioned).otherData.parpm_trace_version) != TRACE_VERSION:
            raise ParpmError(f"the trace has version {version}, and this parpm reads version {TRACE_VERSION}")
        read, stages = msgspec.convert(trace, _Trace), list[StageRecord]()
        for event in read.traceEvents:
            if event.cat in ("barrier", "stage"):
                shards = msgspec.convert(event.args, _StageDetails).shards
                stages.append(StageRecord(event.name, shards, event.cat == "barrier"))
            elif event.cat == "job":
                _add_job(stages, event, msgspec.convert(event.args, _JobDetails))
        for stage in stages:
            _check_jobs(stage.jobs, read.otherData.seconds)
        return stages, read.otherData.seconds
    except (msgspec.ValidationError, ValueError) as error:
        raise ParpmError(f"not a trace that `parpm compile --trace` wrote: {error}") from error


def _add_job(stages: Sequence[StageRecord], event: _Event, job: _JobDetails) -> None:
    if job.stage >= len(stages):
        raise ValueError(f"a job is in stage {job.stage}, which is missing")
    if event.ts is None or event.dur is None:
        raise ValueError("a job's `ts` or `dur` is missing")
    start, end = event.ts / _MICROSECONDS, (event.ts + event.dur) / _MICROSECONDS
    rest = (job.cached, job.waits_for, job.functions, job.printed, job.parsed)
    stages[job.stage].jobs.append(JobRecord(job.kind, job.shard, event.tid - 1, start, end, *rest))


def _check_jobs(jobs: Sequence[JobRecord], seconds: float) -> None:
    shards = {job.shard for job in jobs}
    for job in jobs:
        if any(other >= job.shard or other not in shards for other in job.waits_for):
            raise ValueError(f"shard {job.shard} waits for one that does not come before it")
        # A job's times are rounded, and the compile's are not.
        if job.end > seconds + 1 / _MICROSECONDS:
            raise ValueError("a job ends after the compile")


def _lane(lane: int, name: str) -> TraceEvent:
    return {"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": name}}
