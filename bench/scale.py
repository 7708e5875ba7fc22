"""Measure how parpm's time and memory grow with the module, from ten lines to ten SQLites."""

import random
import re
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.commands import llvm_tool, run, version_of
from bench.compilers import parpm_command
from bench.corpus import EMIT_UNOPTIMISED, SQLITE
from bench.objects import public_names
from bench.report import print_table, progress
from bench.store import file_digest, stored
from parpm.benchmark.measure import Memory, peak_memory, spread, time_steps

CASES = ("tiny", "functions", "sqlite")
FAMILY = 10  # generated functions that belong together, like those of one source file

TEN_LINES = """int printf(const char *, ...);
static int collatz(unsigned n) {
  int steps = 0;
  for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}
int main(int argc, char **argv) {
  printf("%d\\n", collatz(26 + argc));
  return 0;
}
"""


@dataclass(frozen=True)
class Module:
    case: str
    size: str
    bitcode: Path


@dataclass
class Scale:
    case: str
    size: str
    wall: list[float]
    cpu: list[float]
    memory: Memory | None


def scale_modules(cases: Sequence[str], functions: int, copies: int) -> list[Module]:
    """Return each case's modules, the smaller first."""
    modules = []
    if "tiny" in cases:
        modules.append(Module("tiny", "10 lines", _front_end("ten-lines", TEN_LINES)))
    if "functions" in cases:
        for count in (functions, functions * copies):
            modules.append(Module("functions", f"{count:,}", many_functions(count)))
    if "sqlite" in cases:
        modules += [Module("sqlite", f"{count}x", renamed_copies(SQLITE.bitcode(), count)) for count in (1, copies)]
    return modules


def many_functions(count: int) -> Path:
    """Generate families of statics, each with a variable, a string, and one public function that calls another's."""
    generator = random.Random(0)
    lines = ["void report(const char *, unsigned);"]
    for index in range(count):
        family, member = divmod(index, FAMILY)
        factor = generator.randrange(3, 2**31)
        if member == 0:
            lines.append(f"static unsigned state{family};")
            body = f"return state{family} += x * {factor}u;"
        elif member < FAMILY - 1 and index < count - 1:
            body = f"return x & {1 << member} ? f{index - 1}(x ^ {factor}u) : x * {factor}u;"
        else:
            distant = generator.randrange(family) * FAMILY + FAMILY - 1 if family else 0
            shared = generator.randrange(family + 1) * FAMILY
            loop = f"while (x % 7) x = f{index - 1}(x) + f{shared}(x);"
            body = f'{loop} report("family {family}", x); return f{distant}(x);'
        linkage = "" if member == FAMILY - 1 or index == count - 1 else "static "
        lines.append(f"{linkage}unsigned f{index}(unsigned x) {{ {body} }}")
    return _front_end(f"functions-{count}", "\n".join(lines))


def renamed_copies(bitcode: Path, copies: int) -> Path:
    """Link copies of a module into one. Public names get a suffix here; llvm-link renames the statics."""

    def make(output: Path) -> None:
        public = public_names(bitcode)
        pieces = re.split(r"(?<=@)([\w.]+)", run([llvm_tool("llvm-dis"), bitcode, "-o", "-"]))
        parts = [output.with_suffix(f".{index}.ll") for index in range(copies)]
        for index, part in enumerate(parts):
            part.write_text("".join(f"{piece}_copy{index}" if piece in public else piece for piece in pieces))
        run([llvm_tool("llvm-link"), *parts, "-o", output])

    return stored(f"copies-{copies}.bc", [file_digest(bitcode)], make)


def _front_end(name: str, source: str) -> Path:
    def make(output: Path) -> None:
        output.with_suffix(".c").write_text(source)
        run([llvm_tool("clang"), "-O2", "-fPIC", *EMIT_UNOPTIMISED, f"{name}.c"], directory=output.parent)

    return stored(f"{name}.bc", [version_of(llvm_tool("clang")), source], make)


def measure_scale(
    modules: Sequence[Module], parpm_options: Sequence[str], jobs: int, runs: int, memory: bool
) -> list[Scale]:
    results = []
    for module in modules:
        progress(f"scale: {module.case}, {module.size}")
        with tempfile.TemporaryDirectory() as scratch:
            steps = [[parpm_command(module.bitcode, Path(scratch, "output.o"), "2", "-j", str(jobs), *parpm_options)]]
            timings = [time_steps(steps, jobs) for _ in range(runs)]
            peak = peak_memory(steps, jobs) if memory else None
        wall, cpu = [timing.wall for timing in timings], [timing.cpu for timing in timings]
        results.append(Scale(module.case, module.size, wall, cpu, peak))
    return results


def print_scale(results: Sequence[Scale]) -> None:
    rows = []
    for result in results:
        smallest = next(other for other in results if other.case == result.case)
        row = [result.case, result.size, f"{spread(result.wall):.0%}"]
        for samples, base in ((result.wall, smallest.wall), (result.cpu, smallest.cpu)):
            row += [f"{statistics.median(samples):.2f}", f"{statistics.median(samples) / statistics.median(base):.1f}x"]
        if result.memory and smallest.memory:
            row += [str(result.memory.pss >> 20), f"{result.memory.pss / smallest.memory.pss:.1f}x"]
        rows.append(row)
    columns = ["case", "size", "spread", "wall s", "growth", "CPU s", "growth", "PSS MiB", "growth"]
    print_table("Scaling at -O2", columns, rows, "Medians. Growth is relative to the case's smaller module.")
