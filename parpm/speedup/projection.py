"""Projects a compile's wall time to another number of cores, by replaying its jobs.

The model has one core for each worker and one coordinator. It knows nothing of caches and memory
that cores share, so it is an upper bound on a machine where those are scarce.
"""

import heapq
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from parpm.driver.stats import JobRecord, StageRecord


def project(stages: Sequence[StageRecord], recorded_seconds: float, cores: int) -> float:
    ends = sorted([0.0, *(job.end for stage in stages for job in stage.jobs)])
    clock = 0.0
    for stage in stages:
        clock = _replay(stage, clock, cores, ends)
    return clock + recorded_seconds - ends[-1]


def _replay(stage: StageRecord, clock: float, cores: int, ends: Sequence[float]) -> float:
    jobs: dict[int, list[JobRecord]] = defaultdict(list)
    for job in stage.jobs:
        jobs[job.shard].append(job)
    waiting = {shard: set(own[0].waits_for) for shard, own in jobs.items()}
    dependents: dict[int, list[int]] = defaultdict(list)
    for shard, others in waiting.items():
        for other in others:
            dependents[other].append(shard)

    # The recorded order of starts stands for the coordinator's priorities, so the model knows no more than it did.
    ready = sorted((jobs[shard][0].start, shard) for shard, others in waiting.items() if not others)
    running: list[tuple[float, int]] = []
    coordinator_free, workers_used = clock, len({job.lane for job in stage.jobs})
    first_use = _first_use(stage)
    while ready or running:
        while ready and len(running) < cores:
            _, shard = heapq.heappop(ready)
            # Between one job's end and the next one's start, only the coordinator was at work.
            dispatching = sum(job.start - ends[bisect_right(ends, job.start) - 1] for job in jobs[shard])
            coordinator_free = max(coordinator_free, clock) + dispatching
            seconds = sum(job.end - job.start for job in jobs[shard])
            if len(running) >= workers_used:
                workers_used += 1
                seconds += first_use
            heapq.heappush(running, (coordinator_free + seconds, shard))
        clock, finished = heapq.heappop(running)
        for shard in dependents[finished]:
            waiting[shard].remove(finished)
            if not waiting[shard]:
                heapq.heappush(ready, (jobs[shard][0].start, shard))
    return clock


def _first_use(stage: StageRecord) -> float:
    """What a worker's first extraction takes beyond the usual, to read the module's index."""
    seconds = [job.end - job.start for job in stage.jobs if job.kind == "extract"]
    return max(seconds[0] - statistics.median(seconds), 0) if seconds else 0
