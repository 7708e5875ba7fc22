"""Measure how parpm's time and memory grow with the module, from ten lines to ten SQLites, and with a table."""

import random
import re
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.program import EMIT_UNOPTIMISED, SQLITE
from bench.support.commands import llvm_tool, run, version_of
from bench.support.compilers import parpm_command
from bench.support.objects import public_names
from bench.support.report import print_table, progress
from bench.support.store import file_digest, stored
from parpm.speedup.measure import Memory, peak_memory, spread, time_steps

TABLES = ("numbers", "function-pointers", "variable-pointers", "labels", "long-line")
CASES = ("tiny", "functions", "sqlite", *TABLES)
FAMILY = 10  # generated functions that belong together, like those of one source file
NUMBERS_PER_POINTER = 25  # a number costs so much less that a table needs this many to outweigh start-up
LABELS = 100  # in each function whose labels a table lists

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
_READER = """define i8 @NAME(i64 %offset) {
  %at = getelementptr i8, ptr @table, i64 %offset
  %byte = load i8, ptr %at
  ret i8 %byte
}"""


@dataclass(frozen=True)
class Module:
    case: str
    size: str
    bitcode: Path
    flags: tuple[str, ...] = ()


@dataclass
class Scale:
    case: str
    size: str
    wall: list[float]
    cpu: list[float]
    memory: Memory | None


def scale_modules(cases: Sequence[str], functions: int, entries: int, copies: int) -> list[Module]:
    """Return each case's modules, the smaller first."""
    modules = []
    if "tiny" in cases:
        modules.append(Module("tiny", "10 lines", _front_end("ten-lines", TEN_LINES)))
    if "functions" in cases:
        for count in (functions, functions * copies):
            modules.append(Module("functions", f"{count:,}", many_functions(count)))
    if "sqlite" in cases:
        modules += [Module("sqlite", f"{count}x", renamed_copies(SQLITE.bitcode(), count)) for count in (1, copies)]
    for case in TABLES:
        if case in cases:
            least = entries * NUMBERS_PER_POINTER if case == "numbers" else entries
            # A table adds few instructions or none, so the default size would leave the module in one piece.
            # Size 1 would give every variable a shard.
            split = ("--shard-size", "2")
            modules += [Module(case, f"{count:,}", table(case, count), split) for count in (least, least * copies)]
    return modules


def table(case: str, count: int) -> Path:
    """Generate a few small functions beside one table, or one instruction, with `count` entries."""

    def make(output: Path) -> None:
        readers = (_READER.replace("NAME", f"read{index}") for index in range(3))
        # LLVM's own parser is slow for a constant that names what comes after it, so the table goes last.
        lines = [f'target triple = "{run([clang, "-dumpmachine"]).strip()}"', *readers, *_table_lines(case, count)]
        output.with_suffix(".ll").write_text("\n".join(lines))
        run([llvm_tool("llvm-as"), output.with_suffix(".ll"), "-o", output])

    clang = llvm_tool("clang")
    return stored(f"{case}-{count}.bc", [version_of(clang), file_digest(Path(__file__))], make)


def _table_lines(case: str, count: int) -> list[str]:
    def each(pattern: str) -> list[str]:
        return [pattern.format(index) for index in range(count)]

    def array(element: str, values: list[str]) -> str:
        return f"@table = constant [{len(values)} x {element}] [{element} {f', {element} '.join(values)}]"

    match case:
        case "numbers":
            return [array("i32", [str(index * 48271 % (2**31 - 1)) for index in range(count)])]
        case "function-pointers":
            return [*each("declare void @f{}()"), array("ptr", each("@f{}"))]
        case "variable-pointers":
            return [*each("@v{0} = internal global i32 {0}"), array("ptr", each("@v{}"))]
        case "labels":
            # LLVM itself is slower than linear in the size of a function, so each has only some of the labels.
            owners = [range(start, min(start + LABELS, count)) for start in range(0, count, LABELS)]
            lines = []
            for labels in owners:
                lines.append(f"define i32 @jump{labels.start}(ptr %to) {{")
                lines.append(f"indirectbr ptr %to, [{', '.join(f'label %l{label}' for label in labels)}]")
                lines += [*(f"l{label}: ret i32 {label}" for label in labels), "}"]
            addresses = [f"blockaddress(@jump{labels.start}, %l{label})" for labels in owners for label in labels]
            return [*lines, array("ptr", addresses)]
        case _:
            # The operands of a bundle make a long instruction that costs code generation nothing.
            bundles = ", ".join(each('"align"(ptr @v{}, i64 4)'))
            function = ["define void @promise() {", f"call void @llvm.assume(i1 true) [{bundles}]", "ret void", "}"]
            return [*each("@v{} = external global i8"), *function, array("i32", ["1", "2"])]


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
            flags = ["-j", str(jobs), *module.flags, *parpm_options]
            steps = [[parpm_command(module.bitcode, Path(scratch, "output.o"), "2", *flags)]]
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
