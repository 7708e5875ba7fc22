"""Build real projects through the launcher, check them, and time them against the plain compiler.

Run as `python -m bench builds`. Besides clang it needs make, CMake, Ninja and readline's headers, for Lua.
"""

import argparse
import os
import shlex
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.corpus.program import HARFBUZZ, LUA, SQLITE, WORKLOADS, ZSTD, Program
from bench.corpus.workload import link_workload, run_workload
from bench.support.commands import BenchError, llvm_tool, run, system_tool
from bench.support.report import paired_ratio, print_table, progress
from parpm.speedup.measure import Command, spread, time_steps

LAUNCHER = (str(Path(sys.executable).with_name("parpm")), "cc")
ZSTD_MAKEFILE = """CFLAGS = -O2 -MMD -DZSTD_DISABLE_ASM
LDLIBS = -pthread
program: program.o zstd.o
-include *.d
"""
HARFBUZZ_PROJECT = """cmake_minimum_required(VERSION 3.16)
project(shaping C CXX)
add_subdirectory(harfbuzz EXCLUDE_FROM_ALL)
add_executable(program program.c)
target_link_libraries(program harfbuzz)
"""

Setup = Callable[[Path, Sequence[str]], Command]
"""Lays a project out in a folder, and returns the command that builds `program` there with the given launcher."""


def zstd_with_make(folder: Path, launcher: Sequence[str]) -> Command:
    shutil.copytree(ZSTD.source_path().parent, folder)
    shutil.copy(WORKLOADS / ZSTD.workload, folder / "program.c")
    (folder / "Makefile").write_text(ZSTD_MAKEFILE)
    return _make(folder, launcher)


def lua_with_make(folder: Path, launcher: Sequence[str]) -> Command:
    shutil.copytree(LUA.source_path().parent, folder)
    (folder / "program").symlink_to("lua")
    return _make(folder, launcher)


def harfbuzz_with_cmake(folder: Path, launcher: Sequence[str]) -> Command:
    shutil.copytree(HARFBUZZ.source_path().parents[1], folder / "harfbuzz")
    shutil.copy(WORKLOADS / HARFBUZZ.workload, folder / "program.c")
    (folder / "CMakeLists.txt").write_text(HARFBUZZ_PROJECT)
    settings = {"BUILD_TYPE": "Release", "C_COMPILER": llvm_tool("clang"), "CXX_COMPILER": llvm_tool("clang++")}
    settings |= {f"{language}_COMPILER_LAUNCHER": ";".join(launcher) for language in ("C", "CXX")}
    settings |= {"UNITY_BUILD": "ON", "UNITY_BUILD_BATCH_SIZE": "0"}
    definitions = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    run([system_tool("cmake"), "-GNinja", "-S", folder, "-B", folder / "build", *definitions])
    (folder / "program").symlink_to("build/program")
    return [system_tool("ninja"), "-C", folder / "build"]


def sqlite_alone(folder: Path, launcher: Sequence[str]) -> Command:
    folder.mkdir()
    return [*launcher, llvm_tool("clang"), "-O2", "-c", SQLITE.source_path(), "-o", folder / "sqlite3.o"]


# Each project with the header to touch.
PROJECTS: dict[str, tuple[Program, Setup, str]] = {
    "zstd": (ZSTD, zstd_with_make, "zstd.h"),
    "lua": (LUA, lua_with_make, "lcode.h"),
    "harfbuzz": (HARFBUZZ, harfbuzz_with_cmake, "harfbuzz/src/hb-ot-layout.hh"),
}
TIMED: dict[str, Setup] = {"sqlite": sqlite_alone, "lua": lua_with_make}


def check(name: str, scratch: Path) -> list[str]:
    """Build with and without the launcher. The programs must agree, and so must what a touched header rebuilds."""
    program, setup, header = PROJECTS[name]
    log, observed = scratch / "decisions.log", []
    for variant, launcher in (("plain", ()), ("launched", LAUNCHER)):
        progress(f"{name}: building, {variant}")
        folder = scratch / variant
        build = setup(folder, launcher)
        run(build, environment={**os.environ, "PARPM_LOG": str(log)})
        built = _object_dates(folder)
        (folder / header).touch()
        run(build)
        rebuilt = sorted(path for path, date in _object_dates(folder).items() if date != built[path])
        observed.append((run_workload(program, folder / "program"), rebuilt))
    if observed[0][0] != observed[1][0]:
        raise BenchError(f"{name} prints something else when built through the launcher")
    if observed[0][1] != rebuilt or not rebuilt:
        raise BenchError(f"touching {header} rebuilds {rebuilt} through the launcher, and {observed[0][1]} without it")
    split = log.read_text().count(" shards): ")
    return [name, str(len(built)), str(split), "same", header, str(len(rebuilt))]


def compare_times(name: str, scratch: Path, runs: int, cores: int) -> list[str]:
    plain: list[float] = []
    launched: list[float] = []
    for number in range(runs):
        # In turn, so that a drift in the machine's speed affects both alike.
        for variant, launcher, times in (("plain", (), plain), ("launched", LAUNCHER, launched))[:: (-1) ** number]:
            progress(f"{name}: run {number + 1} of {runs}, {variant}")
            times.append(time_steps([[TIMED[name](scratch / f"{variant}{number}", launcher)]], cores).wall)
    if name == "sqlite":
        objects = [scratch / f"{variant}0" / "sqlite3.o" for variant in ("plain", "launched")]
        programs = [link_workload(SQLITE, path, "lld", path.with_name("program")) for path in objects]
        if len({run_workload(SQLITE, path) for path in programs}) != 1:
            raise BenchError("SQLite prints something else when compiled through the launcher")
    before, after = statistics.median(plain), statistics.median(launched)
    ratio = paired_ratio(launched, plain)
    noise = max(spread(plain), spread(launched))
    return [
        name,
        f"{before:.2f}",
        f"{after:.2f}",
        f"{1 / ratio:.2f}x",
        f"{ratio - 1:+.1%}",
        f"{noise:.0%}",
    ]


def _make(folder: Path, launcher: Sequence[str]) -> Command:
    return [system_tool("make"), "-j2", "-C", folder, f"CC={shlex.join([*launcher, str(llvm_tool('clang'))])}"]


def _object_dates(folder: Path) -> dict[str, int]:
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in folder.rglob("*.o")}


def _arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench builds", description=__doc__)
    parser.add_argument("--check", nargs="*", choices=PROJECTS, default=list(PROJECTS), help="projects to check")
    parser.add_argument("--time", nargs="*", choices=TIMED, default=list(TIMED), help="builds to time")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each (default: 3)")
    parser.add_argument("--cores", type=int, default=2, help="cores for the timed runs (default: 2)")
    arguments = parser.parse_args(words)
    if min(arguments.runs, arguments.cores) < 1:
        parser.error("--runs and --cores must be at least 1")
    return arguments


def main(words: list[str]) -> None:
    arguments = _arguments(words)
    checked, timed = [], []
    with tempfile.TemporaryDirectory(prefix="parpm-builds-") as top:
        os.environ.update(PARPM_CONFIG="", PARPM_DAEMON="0", PARPM_CACHE_DIR=str(Path(top, "cache")))
        # An installed package has its bytecode compiled, and a checkout gets it from a first run.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        Path(top, "empty.c").touch()
        warm_up: Command = [*LAUNCHER, llvm_tool("clang"), "-O2", "-c", "empty.c"]
        run(warm_up, directory=Path(top), environment={**os.environ, "PARPM_MIN_SIZE": "0"})
        for name in arguments.check:
            checked.append(check(name, Path(tempfile.mkdtemp(dir=top))))
        os.environ["PARPM_CACHE"] = "0"
        for name in arguments.time:
            timed.append(compare_times(name, Path(tempfile.mkdtemp(dir=top)), arguments.runs, arguments.cores))
    if checked:
        columns = ["project", "objects", "split", "program's output", "touched", "rebuilt"]
        print_table("Builds through the launcher", columns, checked)
    if timed:
        columns = ["build", "plain (s)", "launcher (s)", "speed-up", "time", "spread"]
        note = f"Medians of {arguments.runs} pairs of runs and of their ratios, on {arguments.cores} cores, no cache."
        print_table("Wall time", columns, timed, note)
