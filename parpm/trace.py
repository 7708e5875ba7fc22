"""A compile's jobs as Chrome trace JSON, and back."""

from collections.abc import Sequence
from typing import Any

from parpm.errors import ParpmError
from parpm.stats import JobRecord, StageRecord

TRACE_VERSION = 1
_STAGE_LANE = 0
_MICROSECONDS = 1e6


def chrome_trace(stages: Sequence[StageRecord], stats: dict[str, Any]) -> dict[str, Any]:
    """One lane for the stages and barriers, then one for each worker."""
    events = [_lane(_STAGE_LANE, "stages and barriers")]
    events += [_lane(lane + 1, f"worker {lane}") for lane in sorted({job.lane for s in stages for job in s.jobs})]
    for number, stage in enumerate(stages):
        start = min(job.start for job in stage.jobs)
        kind = "barrier" if stage.is_barrier else "stage"
        events.append(_span(stage.name, kind, _STAGE_LANE, start, start + stage.seconds, {"shards": stage.shards}))
        for job in stage.jobs:
            name = f"{job.kind} {job.functions[0]}" if job.functions else job.kind
            details = {
                "stage": number,
                **{key: getattr(job, key) for key in ("kind", "shard", "cached", "waits_for", "functions")},
            }
            events.append(_span(name, "job", job.lane + 1, job.start, job.end, details))
    about = {"parpm_trace_version": TRACE_VERSION, "seconds": stats["seconds"], "workers": stats["workers"]}
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": about}


def stages_of(trace: Any) -> tuple[list[StageRecord], float]:
    """The stages in a trace, and the seconds that the compile took."""
    try:
        if (version := trace["otherData"]["parpm_trace_version"]) != TRACE_VERSION:
            raise ParpmError(f"the trace has version {version}, and this parpm reads version {TRACE_VERSION}")
        stages = []
        for event in trace["traceEvents"]:
            details = event["args"]
            if event.get("cat") in ("barrier", "stage"):
                stages.append(StageRecord(event["name"], details["shards"], event["cat"] == "barrier"))
            elif event.get("cat") == "job":
                start, end = event["ts"] / _MICROSECONDS, (event["ts"] + event["dur"]) / _MICROSECONDS
                fields = {key: details[key] for key in ("kind", "shard", "cached", "waits_for", "functions")}
                stages[details["stage"]].jobs.append(JobRecord(lane=event["tid"] - 1, start=start, end=end, **fields))
        return stages, float(trace["otherData"]["seconds"])
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ParpmError("not a trace that `parpm compile --trace` wrote") from error


def _lane(lane: int, name: str) -> dict[str, Any]:
    return {"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": name}}


def _span(name: str, category: str, lane: int, start: float, end: float, details: dict[str, Any]) -> dict[str, Any]:
    begin = round(start * _MICROSECONDS)
    times = {"ts": begin, "dur": round(end * _MICROSECONDS) - begin}
    return {"ph": "X", "name": name, "cat": category, "pid": 1, "tid": lane, **times, "args": details}
