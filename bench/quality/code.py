"""Compare the code that parpm and its peers generate with a serial compiler's."""

import difflib
import itertools
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.corpus.program import Program
from bench.corpus.workload import instructions_executed, link_workload, run_workload, workload_command
from bench.quality.debug_info import debugger_differences, description_differences, dwarf_errors
from bench.support.compilers import CLANG, PEERS, Build, Compiler
from bench.support.linking import LINKERS
from bench.support.objects import symbol_differences, text_size
from bench.support.report import change, headline_mean, print_table, progress
from parpm.speedup.measure import CommandFailed, run_steps, time_steps

METRICS = {"text": ".text", "instructions": "instructions", "seconds": "run time", "linked": "linked size"}


@dataclass
class Quality:
    program: str
    level: str
    compiler: str
    baseline: str
    problems: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    baseline_figures: dict[str, float] = field(default_factory=dict)

    def ratio(self, metric: str) -> float:
        return self.figures[metric] / self.baseline_figures[metric]


def measure_quality(
    programs: Sequence[Program], levels: Sequence[str], compilers: Sequence[Compiler], jobs: int, runs: int
) -> list[Quality]:
    results = []
    for level, program, compiler in itertools.product(levels, programs, compilers):
        if not compiler.accepts(program):
            continue
        progress(f"quality: {program.name} -O{level} with {compiler.name}")
        baseline = compiler.baseline or CLANG
        reference = baseline.stored_object(program, level)
        result = Quality(program.name, level, compiler.name, baseline.name)
        with tempfile.TemporaryDirectory() as scratch:
            build = Build(program, level, jobs, Path(scratch, "candidate.o"))
            try:
                _compare(build, _compile(compiler, build), reference, runs, result)
            except CommandFailed as failure:
                result.problems.append(str(failure))
        results.append(result)
    return results


def output_differences(actual: str, expected: str) -> list[str]:
    lines = difflib.unified_diff(expected.splitlines(), actual.splitlines(), "expected", "actual", n=0, lineterm="")
    return [] if actual == expected else ["output differs:\n" + "\n".join(itertools.islice(lines, 12))]


def _compile(compiler: Compiler, build: Build) -> Path:
    if compiler.name in PEERS:
        return compiler.stored_object(build.program, build.level, build.jobs)
    run_steps(compiler.steps(build))
    return build.output


def _compare(build: Build, candidate: Path, reference: Path, runs: int, result: Quality) -> None:
    program, scratch = build.program, build.output.parent
    result.problems += symbol_differences(candidate, reference, build.bitcode)
    for linker in LINKERS:
        actual = link_workload(program, candidate, linker, scratch / f"candidate-{linker}")
        expected = link_workload(program, reference, linker, scratch / f"reference-{linker}")
        problems = output_differences(run_workload(program, actual), run_workload(program, expected))
        if program.debug_probe:
            commands = workload_command(program, actual), workload_command(program, expected)
            problems += debugger_differences(program.debug_probe, *commands)
        result.problems += [f"linked with {linker}: {problem}" for problem in problems]
    if program.debug_probe:
        result.problems += dwarf_errors(candidate) + description_differences(candidate, reference)

    # Figures come from the last linker's programs; the two alternate so that drift hits both alike.
    seconds: dict[Path, list[float]] = {actual: [], expected: []}
    for _, executable in itertools.product(range(runs), seconds):
        seconds[executable].append(time_steps([[workload_command(program, executable)]], cores=1).wall)
    result.figures, result.baseline_figures = (
        {
            "text": text_size(object_file),
            "instructions": instructions_executed(program, executable),
            "seconds": statistics.median(seconds[executable]),
            "linked": executable.stat().st_size,
        }
        for object_file, executable in ((candidate, actual), (reference, expected))
    )


def print_quality(results: Sequence[Quality]) -> None:
    rows = []
    for level, compiler in dict.fromkeys((result.level, result.compiler) for result in results):
        group = [result for result in results if (result.level, result.compiler) == (level, compiler)]
        label = [f"-O{level}", compiler, group[0].baseline]
        for result in group:
            changes = [change(result.ratio(metric)) if result.figures else "" for metric in METRICS]
            totals = [f"{result.figures[metric]:,}" if result.figures else "" for metric in ("text", "instructions")]
            rows.append([result.program, *label, "DIFFERS" if result.problems else "same", *changes, *totals])
        measured = [result for result in group if result.figures]
        means = [headline_mean({result.program: result.ratio(metric) for result in measured}) for metric in METRICS]
        if all(means):
            rows.append(["mean of four", *label, "", *(change(mean) for mean in means if mean)])
    columns = ["program", "level", "compiler", "against", "checks", *METRICS.values(), ".text bytes", "executed"]
    print_table("Generated code", columns, rows, "Instructions are counted by valgrind. Means are geometric.")
    for result in results:
        for problem in result.problems:
            print(f"{result.program} -O{result.level}, {result.compiler}: {problem}")
