"""What a compile says of its own times, in the forms that `--stats-json` and `--trace` write."""

from typing import NotRequired, TypedDict

from parpm.support.few_shards import FewShards


class CacheUse(TypedDict):
    result: bool
    """Whether the whole result came from the cache."""
    hits: int
    jobs: int


class StageStatistics(TypedDict):
    name: str
    barrier: bool
    shards: int
    seconds: float
    work_seconds: float
    critical_path_seconds: float


class SlowShard(TypedDict):
    stage: str
    seconds: float
    functions: list[str]


class Statistics(TypedDict):
    version: int
    seconds: float
    workers: int
    shards: int
    few_shards: FewShards | None
    utilisation: float
    serial_fraction: float
    critical_path_seconds: float
    cache: CacheUse
    stages: list[StageStatistics]
    slowest: list[SlowShard]


class TraceEvent(TypedDict):
    ph: str
    name: str
    cat: NotRequired[str]
    pid: int
    tid: int
    ts: NotRequired[int]
    dur: NotRequired[int]
    args: dict[str, object]


class ChromeTrace(TypedDict):
    traceEvents: list[TraceEvent]
    displayTimeUnit: str
    otherData: dict[str, float]


def span(name: str, category: str, lane: int, start: float, end: float, details: dict[str, object]) -> TraceEvent:
    """The event for something that ran from `start` to `end`, which are in seconds."""
    begin, finish = round(start * 1e6), round(end * 1e6)
    return TraceEvent(ph="X", name=name, cat=category, pid=1, tid=lane, ts=begin, dur=finish - begin, args=details)
