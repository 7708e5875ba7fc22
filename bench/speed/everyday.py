"""Time the launcher against clang, from source, with the flags and files of everyday builds.

Run as `python -m bench everyday`. The `project` case needs CMake, Ninja and Debian's `googletest`.
"""

import argparse
import os
import re
import shutil
import statistics
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.corpus.edits import EDITS, Edit, apply_edit
from bench.corpus.packages import Package
from bench.corpus.program import SQLITE, WORKLOADS
from bench.quality.debug_info import dwarf_errors
from bench.speed.builds import LAUNCHER
from bench.support.commands import BenchError, llvm_tool, run, system_tool
from bench.support.report import paired_ratio, print_table, progress
from parpm.speedup.measure import Command, time_steps

_PYBIND11 = Package("pypi", "pybind11", "3.0.1", "9c0f40056a016da59bab516efb523089139fcc6f2ba7e4930854c61efb932051")
_GOOGLETEST = Path("/usr/src/googletest")
_OURS, _THEIRS = "ours.o", "theirs.o"

Rows = Iterator[list[str]]


class Bench:
    """Works in the current folder."""

    def __init__(self, runs: int, cores: int) -> None:
        self.runs, self.cores, self.log = runs, cores, Path("decisions.log").absolute()
        os.environ.update(PARPM_LOG=str(self.log), PARPM_CACHE="0")

    def seconds(self, command: Command) -> float:
        return time_steps([[command]], self.cores).wall

    def compare(self, name: str, *arguments: str | Path) -> list[str]:
        """Leaves each compiler's object."""
        compile_ = [llvm_tool("clang"), "-O2", "-w", *arguments, "-c", "-o"]
        return self.alternate(name, [*compile_, _THEIRS], [*LAUNCHER, *compile_, _OURS])

    def alternate(self, name: str, plain: Command, launched: Command) -> list[str]:
        times: tuple[list[float], list[float]] = ([], [])
        for number in range(self.runs):
            for side, command in list(enumerate((plain, launched)))[:: (-1) ** number]:
                progress(f"{name}: run {number + 1} of {self.runs}")
                times[side].append(self.seconds(command))
        if " shards): " not in self.log.read_text().splitlines()[-1]:
            raise BenchError(f"{name} was not split: {self.log.read_text().splitlines()[-1]}")
        return _row(name, *times)

    def templates(self) -> Rows:
        yield self.compare("std::regex", WORKLOADS / "regex.cc")
        _same_output()
        yield self.compare("std::regex, -g", "-g", WORKLOADS / "regex.cc")
        includes = (f"-I{_PYBIND11.unpacked() / 'include'}", f"-I{sysconfig.get_path('include')}")
        yield self.compare("pybind11", "-fPIC", "-fvisibility=hidden", *includes, WORKLOADS / "bindings.cc")
        run([llvm_tool("clang++"), "-shared", _OURS, "-o", "shelf.so"])
        use = "import shelf; s = shelf.Shelf(); s.add('a', 2); s.add('b'); assert s.total(lambda n: n * 7) == 21"
        run([sys.executable, "-c", use])

    def sanitizers(self) -> Rows:
        flags = ("-g", "-fsanitize=address,undefined")
        yield self.compare("SQLite, -g and two sanitizers", *flags, SQLITE.source_path())
        _same_output(*flags, *_sqlite_driver())

    def profiles(self) -> Rows:
        yield self.compare("SQLite, -fprofile-generate", "-fprofile-generate", SQLITE.source_path())
        _same_output("-fprofile-generate", *_sqlite_driver())
        hashes = []
        for name in (_THEIRS, _OURS):
            run([llvm_tool("llvm-profdata"), "merge", f"{name}.raw", "-o", f"{name}.data"])
            shown = run([llvm_tool("llvm-profdata"), "show", "--all-functions", f"{name}.data"])
            hashes.append(set(re.findall(r"(\S+):\n +Hash: (\w+)\n +Counters: (\d+)", shown)))
        if hashes[0] != hashes[1] or not hashes[0]:
            raise BenchError(f"the profiles disagree on {len(hashes[0] ^ hashes[1])} functions")
        # A mismatch would be a warning from the back end, after which the launcher does not split.
        yield self.compare("SQLite, -fprofile-use", f"-fprofile-use={_OURS}.data", SQLITE.source_path())
        _same_output(*_sqlite_driver())

    def edits(self) -> Rows:
        source = Path(shutil.copy(SQLITE.source_path(), "."))
        compile_: Command = [llvm_tool("clang"), "-O2", "-g", "-w", "-c", source, "-o"]
        yield self.compare("SQLite, -g", "-g", source)
        _same_output(*_sqlite_driver())
        sizes = [Path(f"{name}.program").stat().st_size for name in (_THEIRS, _OURS)]
        yield [f"  linked size {sizes[1] / sizes[0] - 1:+.1%}"]
        plain = self.seconds([*compile_, _THEIRS])
        os.environ["PARPM_CACHE"] = "1"
        run([*LAUNCHER, *compile_, _OURS])
        for number, edit in enumerate(EDITS["sqlite"][::2]):
            before = source.read_bytes()
            apply_edit(Edit("line", edit.function), number, [source])
            if source.read_bytes().count(b"\n") != before.count(b"\n") + 1:
                raise BenchError(f"the edit of {edit.function} moved no line")
            yield _row(f"  after a new line in {edit.function}", [plain], [self.seconds([*LAUNCHER, *compile_, _OURS])])
        os.environ["PARPM_CACHE"] = "0"
        run([*LAUNCHER, *compile_, "cold.o"])
        if Path("cold.o").read_bytes() != Path(_OURS).read_bytes() or dwarf_errors(Path(_OURS)):
            raise BenchError("after the edits, the object is not a cold compile's, or its DWARF does not verify")

    def project(self) -> Rows:
        ninja, times = system_tool("ninja"), []
        run([LAUNCHER[0], "report", "--zero"])
        for folder, launcher in (("plain", ""), ("launched", ";".join(LAUNCHER))):
            settings = {"CMAKE_BUILD_TYPE": "RelWithDebInfo", "CMAKE_CXX_COMPILER_LAUNCHER": launcher}
            settings |= {
                f"CMAKE_{kind}_COMPILER": str(llvm_tool(name)) for kind, name in (("C", "clang"), ("CXX", "clang++"))
            }
            settings |= dict.fromkeys(("gtest_build_tests", "gtest_build_samples", "gmock_build_tests"), "ON")
            run(
                [
                    system_tool("cmake"),
                    "-GNinja",
                    "-S",
                    _GOOGLETEST,
                    "-B",
                    folder,
                    *(f"-D{k}={v}" for k, v in settings.items()),
                ]
            )
            progress(f"project: building, {folder}")
            times.append(self.seconds([ninja, "-C", folder]))
        print(run([LAUNCHER[0], "report"]), flush=True)
        compiles = [line for line in run([ninja, "-C", "plain", "-t", "commands"]).splitlines() if " -c " in line]
        yield _row(f"GoogleTest, clean ({len(compiles)} files)", times[:1], times[1:])
        tests = run([system_tool("ctest"), "--test-dir", "launched", "-j", str(self.cores)])
        yield [f"  {next(line for line in tests.splitlines() if 'tests passed' in line)}"]
        steps = (line.split("\t") for line in Path("plain/.ninja_log").read_text().splitlines()[1:])
        slowest = max(steps, key=lambda step: int(step[1]) - int(step[0]))[3]
        rebuild = 'rm "$1/$2" && exec "$0" -C "$1" "$2"'
        plain, launched = (["sh", "-c", rebuild, str(ninja), folder, slowest] for folder in ("plain", "launched"))
        yield self.alternate(f"  its slowest file, {Path(slowest).stem}", plain, launched)


CASES: dict[str, Callable[[Bench], Rows]] = {
    case.__name__: case for case in (Bench.templates, Bench.edits, Bench.profiles, Bench.sanitizers, Bench.project)
}


def _sqlite_driver() -> list[str]:
    return [f"-I{SQLITE.source_path().parent}", "-xc", str(WORKLOADS / SQLITE.workload), "-xnone", "-lm"]


def _same_output(*flags: str) -> None:
    printed = set()
    for name in (_THEIRS, _OURS):
        run([llvm_tool("clang++"), "-fuse-ld=lld", "-w", *flags, name, "-o", f"{name}.program"])
        printed.add(run([f"./{name}.program"], environment={"LLVM_PROFILE_FILE": f"{name}.raw"}))
    if len(printed) != 1:
        raise BenchError("the launcher's program prints something else")


def _row(name: str, plain: list[float], launched: list[float]) -> list[str]:
    medians = (f"{statistics.median(times):.1f}" for times in (plain, launched))
    return [name, *medians, f"{paired_ratio(plain, launched):.2f}x"]


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench everyday", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--runs", type=int, choices=range(1, 100), metavar="N", default=3, help="default: 3")
    parser.add_argument("--cores", type=int, choices=range(1, 1025), metavar="N", default=2, help="default: 2")
    arguments = parser.parse_args(words)
    for case in arguments.cases:
        with tempfile.TemporaryDirectory(prefix="parpm-everyday-") as folder:
            os.chdir(folder)
            os.environ.update(PARPM_CONFIG="", PARPM_DAEMON="0", PARPM_CACHE_DIR=str(Path(folder, "cache")))
            rows = list(CASES[case](Bench(arguments.runs, arguments.cores)))
        note = f"Medians of {arguments.runs} alternating runs; edits and clean builds are single runs."
        print_table(case, ["case", "clang (s)", "launcher (s)", "speed-up"], rows, note)
