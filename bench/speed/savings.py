"""Check the time that `parpm report` says a build saved against a build that never starts parpm."""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.speed.builds import LAUNCHER, Setup, harfbuzz_with_cmake, lua_with_make, sqlite_alone, zstd_with_make
from bench.support.commands import BenchError, run
from bench.support.report import print_table, progress
from parpm.speedup.measure import Command, time_steps
from parpm.support.errors import ParpmError

BUILDS: dict[str, Setup] = {
    "zstd": zstd_with_make,
    "lua": lua_with_make,
    "sqlite": sqlite_alone,
    "harfbuzz": harfbuzz_with_cmake,
}
_TOLERANCE = 1 / 5
# A fifth of next to nothing is less than two runs of one build differ by.
_NOISE = 0.03


def compare(name: str, scratch: Path, runs: int, cores: int) -> tuple[list[str], bool]:
    """The claim rests on the report's own two builds. The truth is from this clock and a third, without a launcher."""
    folder, written = scratch / name, scratch / "report.json"

    def clean(launcher: Sequence[str]) -> Command:
        shutil.rmtree(folder, ignore_errors=True)
        return BUILDS[name](folder, launcher)

    def timed_report(*flags: str) -> float:
        """The wall time of the build itself, which the report's start and end are no part of."""
        stamps = scratch / "stamps"
        build: Command = ["sh", "-c", 'date +%s.%N > "$0" && "$@" && date +%s.%N >> "$0"', stamps, *clean(LAUNCHER)]
        time_steps([[["sh", "-c", '"$@" > "$0"', written, LAUNCHER[0], "report", "--json", *flags, *build]]], cores)
        start, end = map(float, stamps.read_text().split())
        return end - start

    plain, gains, claims = [], [], []
    for number in range(runs):
        progress(f"{name}: run {number + 1} of {runs}")
        timed_report("--stock")
        plain.append(time_steps([[clean(())]], cores).wall)
        gains.append(plain[-1] - timed_report())
        if (report := json.loads(written.read_text()))["timed_build"] is None:
            raise BenchError(f"the report did not match the two builds of {name}")
        claims.append(report["estimated_seconds_saved"])
    # A report that shows nothing claims zero, so it fails if there was a gain to show.
    stock, gain, claim = map(statistics.median, (plain, gains, claims))
    error = abs(claim - gain)
    verdict = "within a fifth" if error <= _TOLERANCE * abs(gain) else "in the noise" if error <= _NOISE * stock else ""
    if gain <= 0 and not claim:
        verdict = "no gain, no claim"
    return [name, f"{stock:.2f}", f"{gain:.2f}", f"{claim:.2f}", verdict or "FAILED"], bool(verdict)


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench savings", description=__doc__)
    parser.add_argument("--builds", nargs="+", choices=BUILDS, default=list(BUILDS), help="default: all")
    parser.add_argument("--runs", type=int, default=3, help="rounds of three builds (default: 3)")
    parser.add_argument("--cores", type=int, default=2, help="default: 2")
    parser.add_argument("--quick", action="store_true", help="one round of zstd and Lua")
    arguments = parser.parse_args(words)
    if min(arguments.runs, arguments.cores) < 1:
        parser.error("--runs and --cores must be at least 1")
    names, runs = (["zstd", "lua"], 1) if arguments.quick else (arguments.builds, arguments.runs)
    try:
        with tempfile.TemporaryDirectory(prefix="parpm-savings-") as top:
            os.environ.update(PARPM_CONFIG="", PARPM_DAEMON="0", PARPM_CACHE="0", PARPM_CACHE_DIR=f"{top}/cache")
            run([LAUNCHER[0], "report", "--zero"])
            results = [compare(name, Path(top), runs, arguments.cores) for name in names]
    except ParpmError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    columns = ["build", "stock (s)", "gained (s)", "claimed (s)", "result"]
    note = f"Medians of {runs} rounds. The noise is {_NOISE:.0%} of the stock build."
    print_table("What the report claims", columns, [row for row, _ in results], note)
    return 0 if all(passed for _, passed in results) else 1
