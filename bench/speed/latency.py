"""`python -m bench latency`: what the daemon, the cache and batches save, as ratios against clang within one run."""

import argparse
import json
import operator
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from bench.corpus.edits import EDITS, edited_modules
from bench.corpus.program import EMIT_UNOPTIMISED, HEADLINE, Program
from bench.corpus.programs import PROGRAMS
from bench.support.commands import BenchError, llvm_tool, run
from bench.support.compilers import clang_command
from bench.support.own_daemon import own_daemon
from bench.support.report import paired_ratio, print_table, progress
from parpm.speedup.measure import Command
from parpm.support.errors import ParpmError
from parpm_workers.pools.machine import usable_cores

Row = list[str]

QUICK_RUNS = 21
SMALL_SOURCE = """int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }
long sum(const int *values, int count) {
  long total = 0;
  for (int i = 0; i < count; i++) total += values[i];
  return total;
}
"""


class Latency:
    """Each measurement times whole commands, and yields the rows of its result."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self._program: Program = PROGRAMS[arguments.program]
        self._batch = [PROGRAMS[name] for name in arguments.batch]
        self._runs, self._jobs, self._check = arguments.runs, str(arguments.jobs), arguments.check
        self._folder, self._output = folder, folder / "output.o"
        self._clang_seconds: float | None = None

    def small(self) -> Iterator[Row]:
        source, bitcode = self._folder / "small.c", self._folder / "small.bc"
        source.write_text(SMALL_SOURCE)
        run([llvm_tool("clang"), "-O2", "-fPIC", *EMIT_UNOPTIMISED, source, "-o", bitcode])
        compile_it = _parpm(bitcode, "-o", self._output)
        with own_daemon("-j", self._jobs) as daemon:
            ways = {
                "daemon": [*compile_it, "--daemon", "--no-cache"],
                "daemon, cached": [*compile_it, "--daemon"],
                "no daemon": [*compile_it, "--no-daemon", "--no-cache"],
                "clang": clang_command(bitcode, self._output, "2"),
            }
            seconds = _medians(ways, QUICK_RUNS, daemon.environment)
            _expect(daemon.status()["jobs"]["completed"] == 2 * QUICK_RUNS, "the daemon did not do the compiles")
        clang = seconds.pop("clang")
        for way, taken in seconds.items():
            yield _row(f"small module, {way}", taken, clang, f"{taken / clang:.2f}x the time")

    def unchanged(self) -> Iterator[Row]:
        command = _parpm(self._program.bitcode(), "-o", self._output, "--daemon")
        with own_daemon("-j", self._jobs) as daemon:
            run(command, environment=daemon.environment)
            seconds = _medians({"parpm": command}, QUICK_RUNS, daemon.environment)["parpm"]
            _expect(daemon.status()["cache"]["results"]["hits"] == QUICK_RUNS, "the daemon's cache did not hit")
        yield self._speed_up(f"{self._program.name}, unchanged", seconds)

    def edits(self) -> Iterator[Row]:
        timings, stats_file = [], self._folder / "stats.json"
        with own_daemon("-j", self._jobs) as daemon:
            for edit, bitcode in edited_modules(self._program, self._folder):
                command = _parpm(bitcode, "-o", self._output, "--daemon", "--stats-json", stats_file)
                seconds = _seconds(command, daemon.environment)
                if edit is None:
                    continue
                cache = json.loads(stats_file.read_text())["cache"]
                _expect(not cache["result"], f"the edit of {edit.function} did not change the module")
                if self._check:
                    reference = self._folder / "reference.o"
                    run(_parpm(bitcode, "-o", reference, "--no-daemon", "--no-cache"))
                    same = reference.read_bytes() == self._output.read_bytes()
                    _expect(same, f"after the edit of {edit.function}, the object differs from that of --no-cache")
                timings.append(seconds)
                redone = f"{cache['jobs'] - cache['hits']} of {cache['jobs']} jobs"
                yield self._speed_up(f"{edit.kind} in {edit.function} ({redone})", seconds)
            _expect(daemon.status()["jobs"]["completed"] == len(timings) + 1, "the daemon did not do the compiles")
        checked = ", each equal to --no-cache" if self._check else ""
        yield self._speed_up(f"median of {len(timings)} edits{checked}", statistics.median(timings))

    def cold(self) -> Iterator[Row]:
        cache = self._folder / "cold-cache"
        command = _parpm(self._program.bitcode(), "-o", self._output, "-j", self._jobs, "--no-daemon")
        ways = {"on": ["env", f"PARPM_CACHE_DIR={cache}", *command], "off": [*command, "--no-cache"]}
        on, off = _samples(ways, self._runs, after_each=lambda: shutil.rmtree(cache, ignore_errors=True)).values()
        case, cost = f"{self._program.name}, empty cache against --no-cache", f"{paired_ratio(on, off) - 1:+.1%}"
        yield _row(case, statistics.median(on), statistics.median(off), cost)

    def batch(self) -> Iterator[Row]:
        modules, listing = [program.bitcode() for program in self._batch], self._folder / "modules"
        # Largest first is the order that suits xargs best.
        modules.sort(key=lambda module: module.stat().st_size, reverse=True)
        listing.write_text("".join(f"{module}\n" for module in modules))
        xargs: Command = ["xargs", "-a", listing, "-d", "\n", "-n1", f"-P{self._jobs}"]
        ways = {
            "parpm": _parpm(*modules, "--out-dir", self._folder, "-j", self._jobs, "--no-daemon", "--no-cache"),
            "xargs": ["env", "-C", self._folder, *xargs, llvm_tool("clang"), "-O2", "-fPIC", "-c"],
        }
        ours, theirs = _samples(ways, self._runs).values()
        each = sorted(map(operator.truediv, theirs, ours))
        ratio = f"{paired_ratio(theirs, ours):.2f}x as fast (pairs from {each[0]:.2f} to {each[-1]:.2f})"
        case = f"batch of {len(modules)} against xargs -P{self._jobs}"
        yield _row(case, statistics.median(ours), statistics.median(theirs), ratio)

    def _speed_up(self, case: str, seconds: float) -> Row:
        if self._clang_seconds is None:
            command = clang_command(self._program.bitcode(), self._folder / "clang.o", "2")
            self._clang_seconds = _medians({"clang": command}, self._runs)["clang"]
        return _row(case, seconds, self._clang_seconds, f"{self._clang_seconds / seconds:.1f}x as fast")


CASES = {case.__name__: case for case in (Latency.small, Latency.unchanged, Latency.edits, Latency.cold, Latency.batch)}


def _parpm(*arguments: str | Path) -> Command:
    """The installed command, since `python -m` adds imports that a user would not wait for."""
    return [Path(sys.executable).with_name("parpm"), "compile", *arguments]


def _seconds(command: Command, environment: Mapping[str, str] | None) -> float:
    start = time.perf_counter()
    run(command, environment=environment)
    return time.perf_counter() - start


def _medians(ways: Mapping[str, Command], runs: int, environment: Mapping[str, str] | None = None) -> dict[str, float]:
    return {way: statistics.median(seconds) for way, seconds in _samples(ways, runs, environment).items()}


def _samples(
    ways: Mapping[str, Command],
    runs: int,
    environment: Mapping[str, str] | None = None,
    after_each: Callable[[], None] = lambda: None,
) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {way: [] for way in ways}
    for number in range(runs):
        # Every other round runs backwards, so that a machine that warms up or slows down favours nobody.
        for way in list(ways)[:: -1 if number % 2 else 1]:
            samples[way].append(_seconds(ways[way], environment))
            after_each()
    return samples


def _row(case: str, seconds: float, baseline: float, ratio: str) -> Row:
    progress(f"latency: {case}: {ratio}")
    return [case, f"{seconds:.3f}", f"{baseline:.3f}", ratio]


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise BenchError(otherwise)


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench latency", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=CASES, default=list(CASES), help="the measurements to take (default: all)")
    add("--program", choices=EDITS, default="sqlite", help="for unchanged, edits and cold (default: sqlite)")
    add("--batch", nargs="+", choices=PROGRAMS, default=[each.name for each in HEADLINE], help="the batch's programs")
    add("--check", action="store_true", help="compare each edit's object with that of --no-cache")
    add("--runs", type=int, default=3, help="runs of each long command (default: 3)")
    add("-j", "--jobs", type=int, default=usable_cores(), help="workers, and clangs at once (default: the cores)")
    arguments = parser.parse_args(words)
    try:
        with tempfile.TemporaryDirectory() as folder:
            latency = Latency(arguments, Path(folder))
            rows = [row for name in dict.fromkeys(arguments.only) for row in CASES[name](latency)]
    except ParpmError as error:
        sys.exit(f"error: {error}")
    note = f"Whole commands from bitcode to object. Medians of {arguments.runs} runs, or {QUICK_RUNS} of short ones."
    print_table("Latency at -O2", ["case", "parpm s", "baseline s", "ratio"], rows, note)
