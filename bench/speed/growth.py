"""Measure what a growth limit saves in compile time and costs in run time, on a generated forest."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from bench.corpus.tree_model import tree_model
from bench.support.commands import BenchError, llvm_tool, run
from bench.support.report import print_table, progress
from parpm.speedup.measure import Command, time_steps
from parpm.support.errors import ParpmError


def measure(arguments: argparse.Namespace, folder: Path) -> list[list[str]]:
    clang, source, module = llvm_tool("clang"), folder / "model.c", folder / "model.bc"
    source.write_text(tree_model(arguments.trees, arguments.depth))
    run([clang, "-O2", "-fPIC", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", source, "-o", module])
    parpm: Command = [sys.executable, "-m", "parpm", "compile", "--no-cache", "--no-daemon", module]
    compilers: dict[str, Command] = {
        "clang": [clang, "-O2", "-fPIC", "-c", module],
        "parpm": parpm,
        f"--growth-limit {arguments.limit}": [*parpm, f"--growth-limit={arguments.limit}"],
    }
    compile_seconds, programs = {}, {}
    for number, (name, command) in enumerate(compilers.items()):
        progress(f"compiling: {name}")
        output, programs[name] = folder / f"{number}.o", folder / f"program{number}"
        compile_seconds[name] = time_steps([[[*command, "-o", output]]], arguments.cores).wall
        run([clang, output, "-o", programs[name]])
    if len({run([program]) for program in programs.values()}) != 1:
        raise BenchError("the programs predict differently")
    runs: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(arguments.runs):
        # In turn, so that a drift in the machine's speed affects all alike.
        for name, program in programs.items():
            runs[name].append(time_steps([[[program, str(arguments.rows)]]], 1).wall)
    return [[name, f"{compile_seconds[name]:.1f}", f"{statistics.median(runs[name]):.3f}"] for name in compilers]


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench growth", description=__doc__)
    defaults = {"trees": 400, "depth": 6, "limit": 2000, "rows": 50_000, "runs": 5, "cores": 2}
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    arguments = parser.parse_args(words)
    if min(arguments.runs, arguments.cores) < 1:
        parser.error("--runs and --cores must be at least 1")
    try:
        with tempfile.TemporaryDirectory(prefix="parpm-growth-") as folder:
            rows = measure(arguments, Path(folder))
    except ParpmError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    title = f"{arguments.trees} trees of depth {arguments.depth}"
    note = f"One compile on {arguments.cores} cores. Medians of {arguments.runs} runs over {arguments.rows} rows."
    print_table(title, ["compiler", "compile (s)", "run (s)"], rows, note)
    return 0
