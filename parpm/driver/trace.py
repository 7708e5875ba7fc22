"""A compile's jobs as Chrome trace JSON, and back."""

import reprlib
from collections.abc import Sequence
from typing import Any

from parpm.driver.stats import JobRecord, StageRecord
from parpm.support.errors import ParpmError

TRACE_VERSION = 1
_STAGE_LANE = 0
_MICROSECONDS = 1e6
# Beyond this, a float no longer holds every whole number.
_LARGEST = 2**53


def chrome_trace(stages: Sequence[StageRecord], stats: dict[str, Any]) -> dict[str, Any]:
    """One lane for each worker. Stages have their own, unless they can enclose the jobs of the only one."""
    lanes = sorted({job.lane for stage in stages for job in stage.jobs})
    stage_lane = lanes[0] + 1 if len(lanes) == 1 else _STAGE_LANE
    events = [_lane(_STAGE_LANE, "stages and barriers")] if stage_lane == _STAGE_LANE else []
    events += [_lane(lane + 1, f"worker {lane}") for lane in lanes]
    for number, stage in enumerate(stages):
        start = min(job.start for job in stage.jobs)
        kind = "barrier" if stage.is_barrier else "stage"
        events.append(_span(stage.name, kind, stage_lane, start, start + stage.seconds, {"shards": stage.shards}))
        for job in stage.jobs:
            name = f"{job.kind} {job.functions[0]}" if job.functions else job.kind
            details = {
                "stage": number,
                **{key: getattr(job, key) for key in ("kind", "shard", "cached", "printed", "parsed")},
                **{"waits_for": list(job.waits_for), "functions": list(job.functions)},
            }
            events.append(_span(name, "job", job.lane + 1, job.start, job.end, details))
    about = {"parpm_trace_version": TRACE_VERSION, "seconds": stats["seconds"], "workers": stats["workers"]}
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": about}


def stages_of(trace: Any) -> tuple[list[StageRecord], float]:
    """The stages in a trace, and the seconds that the compile took."""
    try:
        about = _field(trace, "otherData", dict)
        if (version := _field(about, "parpm_trace_version", int)) != TRACE_VERSION:
            raise ParpmError(f"the trace has version {version}, and this parpm reads version {TRACE_VERSION}")
        stages: list[StageRecord] = []
        for event in _field(trace, "traceEvents", list):
            details, category = _field(event, "args", dict), event.get("cat")
            if category in ("barrier", "stage"):
                name, shards = _field(event, "name", str), _field(details, "shards", int)
                stages.append(StageRecord(name, shards, category == "barrier"))
            elif category == "job":
                if (number := _field(details, "stage", int)) >= len(stages):
                    raise ValueError(f"a job is in stage {number}, which is missing")
                stages[number].jobs.append(_job(event, details))
        seconds = float(_field(about, "seconds", int, float))
        for stage in stages:
            _check_jobs(stage.jobs, seconds)
        return stages, seconds
    except ValueError as error:
        raise ParpmError(f"not a trace that `parpm compile --trace` wrote: {error}") from error


def _job(event: dict[str, Any], details: dict[str, Any]) -> JobRecord:
    start = _field(event, "ts", int, float)
    return JobRecord(
        kind=_field(details, "kind", str),
        shard=_field(details, "shard", int),
        lane=_field(event, "tid", int) - 1,
        start=start / _MICROSECONDS,
        end=(start + _field(event, "dur", int, float)) / _MICROSECONDS,
        cached=_field(details, "cached", bool),
        waits_for=[_checked(shard, "waits_for", int) for shard in _field(details, "waits_for", list)],
        functions=[_checked(name, "functions", str) for name in _field(details, "functions", list)],
        printed=_checked(details.get("printed", 0), "printed", int),
        parsed=_checked(details.get("parsed", 0), "parsed", int),
    )


def _check_jobs(jobs: Sequence[JobRecord], seconds: float) -> None:
    shards = {job.shard for job in jobs}
    for job in jobs:
        if any(other >= job.shard or other not in shards for other in job.waits_for):
            raise ValueError(f"shard {job.shard} waits for one that does not come before it")
        # A job's times are rounded, and the compile's are not.
        if job.end > seconds + 1 / _MICROSECONDS:
            raise ValueError("a job ends after the compile")


def _field(holder: object, key: str, *types: type) -> Any:
    if not isinstance(holder, dict) or key not in holder:
        raise ValueError(f"`{key}` is missing")
    return _checked(holder[key], key, *types)


def _checked(value: Any, key: str, *types: type) -> Any:
    if type(value) not in types or (int in types and not 0 <= value <= _LARGEST):
        raise ValueError(f"`{key}` cannot hold {reprlib.repr(value)}")
    return value


def _lane(lane: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": name}}


def _span(name: str, category: str, lane: int, start: float, end: float, details: dict[str, Any]) -> dict[str, Any]:
    begin = round(start * _MICROSECONDS)
    times = {"ts": begin, "dur": round(end * _MICROSECONDS) - begin}
    return {"ph": "X", "name": name, "cat": category, "pid": 1, "tid": lane, **times, "args": details}
