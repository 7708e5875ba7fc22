"""Check that many workers keep to a memory budget, which is a multiple of clang's peak on the same module."""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.corpus.program import HEADLINE, SQLITE
from bench.speed.scale import renamed_copies
from bench.support.commands import BenchError
from bench.support.compilers import clang_command, parpm_command
from bench.support.report import print_table, progress
from parpm.speedup.measure import Command, peak_memory
from parpm_workers.pools.machine import usable_cores

# Each module, and its budget against clang's peak.
CASES: dict[str, tuple[Callable[[], Path], float]] = {
    **{program.name: (program.bitcode, 1.5) for program in HEADLINE},
    "ten-sqlites": (lambda: renamed_copies(SQLITE.bitcode(), 10), 0.75),
}


def measure(case: str, jobs: int, folder: Path) -> tuple[list[str], bool]:
    def peak(name: str, command: Command) -> int:
        progress(f"{case}: {name}")
        return peak_memory([[command]], usable_cores()).pss >> 20

    make, multiple = CASES[case]
    module, free, bound, stats = make(), folder / "free.o", folder / "bound.o", folder / "stats.json"
    clang = peak("clang", clang_command(module, folder / "clang.o", "2"))
    budget, flags = int(clang * multiple), ("--no-daemon", f"-j{jobs}", "--stats-json", stats)
    unbounded = peak("no budget", parpm_command(module, free, "2", *flags))
    bounded = peak(f"{budget}M", parpm_command(module, bound, "2", *flags, f"--memory={budget}M"))
    if json.loads(stats.read_text())["shards"] < jobs:
        raise BenchError(f"{case} was not split")
    problem = "OTHER BYTES" if free.read_bytes() != bound.read_bytes() else "OVER" if bounded > budget else ""
    figures = [*map(str, (clang, unbounded, budget, bounded)), f"{bounded / clang:.2f}x"]
    return [case, *figures, problem or "within"], not problem


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench budget", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--jobs", type=int, choices=range(2, 65), metavar="N", default=8, help="default: 8")
    arguments = parser.parse_args(words)
    with tempfile.TemporaryDirectory(prefix="parpm-budget-") as folder:
        results = [measure(case, arguments.jobs, Path(folder)) for case in arguments.cases]
    columns = ["module", "clang", "no budget", "budget", "under it", "against clang", "result"]
    note = f"Peak PSS of all processes in MiB, from one run each: {arguments.jobs} workers on {usable_cores()} cores."
    print_table("Memory under a budget", columns, [row for row, _ in results], note)
    return 0 if all(passed for _, passed in results) else 1
