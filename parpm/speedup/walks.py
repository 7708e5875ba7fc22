"""Compares the serial, thread and process walks over one module, each run as a whole command."""

import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from parpm.speedup.measure import CommandFailed, Steps, Timing, peak_memory, spread, time_steps
from parpm.support.errors import ParpmError

BASELINE = "plain LLVM"
# No module is this large, so it stays whole: one pipeline and one code generator in one process.
_WHOLE = ("--backend", "serial", "--shard-size", str(2**40))


class Walk(NamedTuple):
    name: str
    jobs: int


class Row(TypedDict):
    walk: str
    jobs: int
    seconds: float
    samples: list[float]
    spread: float
    speed_up: float
    cpu_seconds: float
    peak_memory_bytes: int
    serial_fraction: float
    shards: int


def compare_walks(
    module: Path,
    flags: Sequence[str],
    walks: Sequence[Walk],
    runs: int,
    announce: Callable[[str, int, int], None] | None,
) -> list[Row]:
    """The baseline's row, then one for each walk."""
    walks = [Walk(BASELINE, 1), *walks]
    timings: dict[Walk, list[Timing]] = {walk: [] for walk in walks}
    stats: dict[Walk, list[dict[str, float]]] = {walk: [] for walk in walks}
    memory = {}
    with tempfile.TemporaryDirectory(prefix="parpm-bench-") as folder:
        report = Path(folder, "stats.json")

        def command(walk: Walk) -> Steps:
            how = _WHOLE if walk.name == BASELINE else ("--backend", walk.name, "-j", str(walk.jobs))
            files = ("-o", Path(folder, "output"), "--stats-json", report, "--", module)
            return [
                [[sys.executable, "-P", "-m", "parpm", "compile", "--no-cache", "--no-daemon", *flags, *how, *files]]
            ]

        try:
            for run in range(runs + 1):
                # Every other round goes backwards, so that a machine that drifts favours no walk.
                for done, walk in enumerate(walks[:: -1 if run % 2 else 1], start=run * len(walks)):
                    if announce:
                        announce("runs", done, (runs + 1) * len(walks))
                    if run == 0:
                        # Sampling memory disturbs timing, so it shares the round that warms the file cache.
                        memory[walk] = peak_memory(command(walk), walk.jobs).pss
                    else:
                        timings[walk].append(time_steps(command(walk), walk.jobs))
                        stats[walk].append(json.loads(report.read_text()))
        except CommandFailed as failure:
            raise ParpmError(failure.errors.strip().removeprefix("parpm: error: ") or str(failure)) from failure

    baseline = statistics.median(timing.wall for timing in timings[walks[0]])
    return [_row(walk, timings[walk], stats[walk], memory[walk], baseline) for walk in walks]


def _row(walk: Walk, timings: list[Timing], stats: list[dict[str, float]], memory: int, baseline: float) -> Row:
    samples = [timing.wall for timing in timings]
    return Row(
        walk=walk.name,
        jobs=walk.jobs,
        seconds=statistics.median(samples),
        samples=samples,
        spread=spread(samples),
        speed_up=baseline / statistics.median(samples),
        cpu_seconds=statistics.median(timing.cpu for timing in timings),
        peak_memory_bytes=memory,
        serial_fraction=statistics.median(run["serial_fraction"] for run in stats),
        shards=int(stats[0]["shards"]),
    )
