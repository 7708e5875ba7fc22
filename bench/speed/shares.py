"""Figures that a noisy clock does not disturb: shares of one run's work, and counts."""

import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.program import Program
from bench.support.compilers import parpm_command
from bench.support.report import print_table, progress
from parpm.driver.trace import stages_of
from parpm.speedup.measure import time_steps

_OUTSIDE = "outside jobs"


@dataclass
class Shares:
    program: str
    seconds: float
    shares: dict[str, float]
    """Of the command's time, by stage and kind of job."""
    serial: float
    critical_path: float
    jobs: int
    printed: int
    parsed: int


def measure_shares(programs: Sequence[Program], options: Sequence[str]) -> list[Shares]:
    return [_measure(program, options) for program in programs]


def _measure(program: Program, options: Sequence[str]) -> Shares:
    progress(f"shares: {program.name}")
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace")
        command = parpm_command(program.bitcode(), Path(scratch, "output.o"), "2", "-j1", "--trace", trace, *options)
        wall = time_steps([[command]], cores=1).wall
        stages, _ = stages_of(json.loads(trace.read_text()))
    shares: dict[str, float] = {}
    for stage in stages:
        for job in stage.jobs:
            kind = f"{stage.name}: {job.kind}"
            shares[kind] = shares.get(kind, 0) + (job.end - job.start) / wall
    shares[_OUTSIDE] = 1 - sum(shares.values())
    counts = sum((Counter(jobs=1, printed=job.printed, parsed=job.parsed) for s in stages for job in s.jobs), Counter())
    serial = sum(stage.seconds for stage in stages if stage.is_barrier) / wall
    path = sum(stage.critical_path() for stage in stages) / wall
    return Shares(program.name, wall, shares, serial, path, counts["jobs"], counts["printed"], counts["parsed"])


def print_shares(results: Sequence[Shares]) -> None:
    kinds = sorted(dict.fromkeys(kind for result in results for kind in result.shares), key=_OUTSIDE.__eq__)
    rows = [[kind, *(f"{each.shares[kind]:.1%}" if kind in each.shares else "" for each in results)] for kind in kinds]
    rows += [
        ["barriers", *(f"{each.serial:.1%}" for each in results)],
        ["critical path of the jobs", *(f"{each.critical_path:.1%}" for each in results)],
        ["jobs", *(str(each.jobs) for each in results)],
        ["MB printed", *(f"{each.printed / 1e6:.1f}" for each in results)],
        ["MB parsed", *(f"{each.parsed / 1e6:.1f}" for each in results)],
        ["seconds", *(f"{each.seconds:.2f}" for each in results)],
    ]
    print_table("Shares of one run on one core", ["", *(each.program for each in results)], rows)
