"""The record of a compile's jobs, and the statistics drawn from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from parpm.support.few_shards import FewShards
from parpm.support.measurements import SlowShard, Statistics

STATS_VERSION = 1
WHOLE_MODULE = "whole module"
"""The barrier that does all the work, if the module is not split."""


class JobRecord(NamedTuple):
    """Times are seconds since the compile began."""

    kind: str
    shard: int
    lane: int
    start: float
    end: float
    cached: bool
    waits_for: Sequence[int]
    functions: Sequence[str]
    printed: int = 0
    parsed: int = 0
    """`printed` and `parsed` count bytes of IR as text."""


@dataclass
class StageRecord:
    name: str
    shards: int
    is_barrier: bool
    jobs: list[JobRecord] = field(default_factory=list)
    ingredients: dict[int, str] = field(default_factory=dict)
    """For each shard, where the cache keeps the list of what its text was made from."""

    @property
    def seconds(self) -> float:
        return max((job.end for job in self.jobs), default=0) - min((job.start for job in self.jobs), default=0)

    def shard_seconds(self) -> list[float]:
        """The seconds that each shard's jobs took. Any work beside the shards' comes last."""
        seconds = [0.0] * max([self.shards, *(job.shard + 1 for job in self.jobs)])
        for job in self.jobs:
            seconds[job.shard] += job.end - job.start
        return seconds

    def critical_path(self) -> float:
        """The stage's time with no limit on workers."""
        finish = self.shard_seconds()
        for shard, waits_for in sorted({job.shard: job.waits_for for job in self.jobs}.items()):
            finish[shard] += max((finish[other] for other in waits_for), default=0)
        return max(finish)


def statistics(stages: Sequence[StageRecord], seconds: float, workers: int, few_shards: FewShards | None) -> Statistics:
    work = sum(sum(stage.shard_seconds()) for stage in stages)
    serial = sum(stage.seconds for stage in stages if stage.is_barrier)
    portable = [job for stage in stages for job in stage.jobs if job.kind == "optimise"]
    return {
        "version": STATS_VERSION,
        "seconds": seconds,
        "workers": workers,
        "shards": next((s.shards for s in reversed(stages) if not s.is_barrier or s.name == WHOLE_MODULE), 1),
        "few_shards": few_shards,
        "utilisation": work / (seconds * workers),
        "serial_fraction": serial / work if work else 1.0,
        "critical_path_seconds": sum(stage.critical_path() for stage in stages),
        "cache": {"result": False, "hits": sum(job.cached for job in portable), "jobs": len(portable)},
        "stages": [
            {
                "name": stage.name,
                "barrier": stage.is_barrier,
                "shards": stage.shards,
                "seconds": stage.seconds,
                "work_seconds": sum(stage.shard_seconds()),
                "critical_path_seconds": stage.critical_path(),
            }
            for stage in stages
        ],
        "slowest": _slowest(stages),
    }


def largest_function(stages: Sequence[StageRecord]) -> tuple[str, float] | None:
    """The function whose shards take longest over all stages, and those seconds. A large one is alone in them."""
    seconds: dict[str, float] = defaultdict(float)
    for stage in stages:
        # A private copy may be the largest function of several shards, which run side by side.
        longest: dict[str, float] = defaultdict(float)
        for job in stage.jobs:
            if job.kind == "optimise" and job.functions:
                longest[job.functions[0]] = max(longest[job.functions[0]], job.end - job.start)
        for name, time in longest.items():
            seconds[name] += time
    return max(seconds.items(), key=lambda entry: entry[1]) if any(seconds.values()) else None


def _slowest(stages: Sequence[StageRecord]) -> list[SlowShard]:
    """LLVM has no clock per function, so these are the slowest shards, each with its largest functions."""
    shards: list[SlowShard] = [
        {"stage": stage.name, "seconds": seconds[job.shard], "functions": list(job.functions)}
        for stage in stages
        for seconds in [stage.shard_seconds()]
        for job in stage.jobs
        if job.kind == "optimise"
    ]
    return sorted(shards, key=lambda shard: shard["seconds"], reverse=True)[:5]
