"""Time whole compile commands on the corpus, against the serial compiler."""

import json
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.corpus.program import Program
from bench.support.compilers import CLANG, INDEPENDENT_CLANGS, PEERS, Build, Compiler
from bench.support.report import headline_mean, paired_ratio, print_table, progress
from parpm.driver.stats import largest_function
from parpm.driver.trace import stages_of
from parpm.speedup.measure import SAMPLE_SECONDS, CommandFailed, Memory, peak_memory, spread, time_steps
from parpm.speedup.projection import project

PROJECTED_CORES = (1, 2, 4, 8, 16, 64)
# More workers read a module in more parts, which costs more in all. So their projections have a run of their own.
_PARTS = 16


@dataclass
class Speed:
    program: str
    compiler: str
    jobs: int
    baseline: str | None
    wall: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)
    memory: Memory | None = None
    speed_up: float = 1.0  # modules per second, relative to the baseline
    cpu_ratio: float = 1.0
    memory_ratio: float | None = None
    projected: dict[int, list[float]] = field(default_factory=dict)  # wall seconds by cores, from -j 1 traces
    largest: list[float] = field(default_factory=list)  # seconds in the largest function's shard
    serial: list[float] = field(default_factory=list)  # the barriers' share of the work


def measure_speed(
    programs: Sequence[Program], compilers: Sequence[Compiler], jobs: Sequence[int], runs: int, memory: bool
) -> list[Speed]:
    return [result for program in programs for result in _measure(program, compilers, jobs, runs, memory)]


def _measure(
    program: Program, compilers: Sequence[Compiler], jobs: Sequence[int], runs: int, memory: bool
) -> list[Speed]:
    parallel = [compiler for compiler in compilers if compiler.accepts(program)]
    entrants = [(serial, 1) for serial in dict.fromkeys(compiler.baseline or CLANG for compiler in parallel)]
    entrants += [
        (compiler, count) for count in jobs for compiler in parallel if count > 1 or compiler is not INDEPENDENT_CLANGS
    ]
    results = {
        (compiler, count): Speed(
            program.name, compiler.name, count, compiler.baseline.name if compiler.baseline else None
        )
        for compiler, count in entrants
    }
    for round_index in range(runs + memory):
        # Every other round runs backwards, so that a machine that warms up or slows down favours nobody.
        for compiler, count in entrants[:: -1 if round_index % 2 else 1]:
            timed = round_index < runs
            if (compiler, count) not in results or (not timed and compiler is INDEPENDENT_CLANGS):
                continue
            progress(f"speed: {program.name}, {compiler.name} -j {count}, {round_index + 1 if timed else 'memory'}")
            try:
                _sample(results[compiler, count], compiler, program, timed)
            except CommandFailed as failure:
                if compiler.name not in PEERS:
                    raise
                # gcc 12 crashes on HarfBuzz, which must not cost the other figures.
                progress(f"speed: {compiler.name} is left out for {program.name}, since {failure}")
                del results[compiler, count]
    for (compiler, count), result in results.items():
        _relate(result, results[compiler.baseline or compiler, 1], count if compiler is INDEPENDENT_CLANGS else 1)
    return list(results.values())


def _sample(result: Speed, compiler: Compiler, program: Program, timed: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        build = Build(program, "2", result.jobs, Path(scratch, "output.o"))
        steps = compiler.steps(build)
        if not timed:
            result.memory = peak_memory(steps, cores=result.jobs)
            return
        timing = time_steps(steps, cores=result.jobs)
        result.wall.append(timing.wall)
        result.cpu.append(timing.cpu)
        if result.jobs == 1 and build.trace.exists():
            _add_projection(result, build.trace, timing.wall, [cores for cores in PROJECTED_CORES if cores <= 2])
            in_parts = [[[*command, f"--parts={_PARTS}"] for command in step] for step in steps]
            wall = time_steps(in_parts, cores=1).wall
            _add_projection(result, build.trace, wall, [cores for cores in PROJECTED_CORES if cores > 2])


def _add_projection(result: Speed, trace: Path, wall: float, core_counts: Sequence[int]) -> None:
    recorded = json.loads(trace.read_text())
    stages, seconds = stages_of(recorded)
    if 1 in core_counts:
        result.largest.append((largest_function(stages) or ("", wall))[1])
        result.serial.append(sum(stage.seconds for stage in stages if stage.is_barrier) / seconds)
    for cores in core_counts:
        result.projected.setdefault(cores, []).append(projected_seconds(recorded, wall, cores))


def projected_seconds(trace: object, wall: float, cores: int) -> float:
    """For a command that took `wall` seconds. What it did outside the trace stays serial."""
    stages, recorded = stages_of(trace)
    return project(stages, recorded, cores) + wall - recorded


def _relate(result: Speed, baseline: Speed, modules: int) -> None:
    result.speed_up = modules * paired_ratio(baseline.wall, result.wall)
    result.cpu_ratio = paired_ratio(result.cpu, baseline.cpu) / modules
    if result.memory and baseline.memory and baseline.memory.pss:
        result.memory_ratio = result.memory.pss / baseline.memory.pss


def print_speed(results: Sequence[Speed]) -> None:
    rows = [_row(result) for result in results]
    for compiler, jobs, baseline in dict.fromkeys((item.compiler, item.jobs, item.baseline) for item in results):
        group = {item.program: item.speed_up for item in results if (item.compiler, item.jobs) == (compiler, jobs)}
        if baseline and (mean := headline_mean(group)):
            rows.append(["mean of four", compiler, str(jobs), baseline, "", "", f"{mean:.2f}x"])
    columns = ["program", "compiler", "-j", "against", "wall s", "spread", "speed-up", "CPU s", "CPU ratio"]
    note = (
        f"Medians of {len(results[0].wall)} alternating runs and of their ratios, each confined to -j cores; "
        "spread is range over median. Means are geometric. "
        "`limit` is -j independent clangs at once: the most that this machine gives. "
        f"Memory is the peak sum over all processes, sampled every {SAMPLE_SECONDS * 1000:g} ms in a separate run."
    )
    print_table("Compile time at -O2", [*columns, "PSS MiB", "PSS ratio", "RSS MiB"], rows, note)


def _row(result: Speed) -> list[str]:
    row = [result.program, result.compiler, str(result.jobs), result.baseline or ""]
    row += [f"{statistics.median(result.wall):.2f}", f"{spread(result.wall):.0%}", f"{result.speed_up:.2f}x"]
    row += [f"{statistics.median(result.cpu):.2f}", f"{result.cpu_ratio:.2f}"]
    if result.memory and result.memory_ratio:
        row += [f"{result.memory.pss >> 20}", f"{result.memory_ratio:.2f}", f"{result.memory.rss >> 20}"]
    return row
