"""`python -m bench cargo`: real Rust programs with fat LTO, against plain cargo and beside other profiles."""

import argparse
import json
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.corpus.crates import CRATES, Crate
from bench.corpus.workload import count_instructions
from bench.speed.compiles import projected_seconds
from bench.support.commands import BenchError, run, system_tool
from bench.support.report import change, paired_ratio, print_table, progress
from parpm.support.errors import ParpmError

_WRAPPER = Path(sys.executable).with_name("parpm-rustc")
_FAT = {"CARGO_PROFILE_RELEASE_LTO": "fat", "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "1"}
_PROFILES = {"thin": {"CARGO_PROFILE_RELEASE_LTO": "thin"}, "default": {}, "fat": _FAT, "parpm": _FAT}
_MAIN = re.compile(r"(?m)^(?:pub )?fn main\(\).*\{$")
Row = tuple[str, str]


class _Builds:
    def __init__(self, crate: Crate, folder: Path) -> None:
        self._crate, self._folder, self._package = crate, folder, folder / "package"
        self._edits = 0
        crate.copy_to(self._package)

    def clean(self, ways: list[str]) -> Iterator[Row]:
        """One build each. Fat LTO comes last, and leaves its dependencies for the other measurements."""
        seconds, counts, sizes, outputs = {}, {}, {}, set()
        name, arguments, given = self._crate.name, self._crate.workload(), self._crate.standard_input()
        for way in ways:
            shutil.rmtree(self._package / "target", ignore_errors=True)
            seconds[way], program = self._build(way), self._package / "target/release" / name
            counts[way], sizes[way] = count_instructions(name, program, arguments, given=given), program.stat().st_size
            outputs.add(run([program, *arguments], given=given))
        if len(outputs) != 1:
            raise BenchError(f"the builds of {name} print different things")
        yield "clean build, plain, seconds", f"{seconds['fat']:.0f}"
        for way in (way for way in ways if way != "fat"):
            yield f"clean build, {way}", f"{seconds['fat'] / seconds[way]:.2f}x"
            yield f"instructions, {way}", change(counts[way] / counts["fat"])
            yield f"size, {way}", change(sizes[way] / sizes["fat"])

    def final_step(self, runs: int) -> Iterator[Row]:
        seconds: dict[str, list[float]] = {"fat": [], "parpm": [], "edited": [], "projected": []}
        for number in range(runs):
            for way in ("fat", "parpm")[:: -1 if number % 2 else 1]:
                shutil.rmtree(self._folder / "cache", ignore_errors=True)
                seconds[way].append(self._build(way, final_step=True))
                if way == "parpm":
                    trace = json.loads((self._folder / "trace").read_text())
                    seconds["projected"].append(projected_seconds(trace, seconds[way][-1], 16))
                    self._edit(quietly=True)
                    seconds["edited"].append(self._build(way, final_step=True))
        yield "final crate, plain, seconds", f"{statistics.median(seconds['fat']):.1f}"
        for way, label in (("parpm", "cold"), ("edited", "after an edit"), ("projected", "16 cores, projected")):
            yield f"final crate, {label}", f"{paired_ratio(seconds['fat'], seconds[way]):.2f}x"

    def rebuild(self) -> Iterator[Row]:
        """A build script that names no inputs runs again after any edit, and its library is then rebuilt too."""
        seconds = []
        for way in ("parpm", "fat"):
            self._edit(quietly=False)
            seconds.append(self._build(way))
        yield "whole rebuild after an edit", f"{seconds[1] / seconds[0]:.2f}x"

    def tests(self) -> Iterator[Row]:
        results = []
        for way in ("fat", "parpm"):
            self._remove_executables()
            command = [
                "sh",
                "-c",
                '"$@"; true',
                "sh",
                "cargo",
                "test",
                "--release",
                "--no-fail-fast",
                *self._crate.tests,
            ]
            printed = run(command, directory=self._package, environment=self._environment(way))
            results.append(sorted(re.findall(r"(?m)^test \S+ \.\.\. \w+", printed)))
        self._expect_split()
        if results[0] != results[1] or not results[0]:
            raise BenchError(f"the tests of {self._crate.name} end differently: {set(results[0]) ^ set(results[1])}")
        yield (
            "tests with the same results",
            f"{sum(line.endswith(' ok') for line in results[0])} ok of {len(results[0])}",
        )

    def _build(self, way: str, *, final_step: bool = False) -> float:
        if final_step:
            self._remove_executables()
        start = time.perf_counter()
        run([system_tool("cargo"), "build", "--release"], directory=self._package, environment=self._environment(way))
        seconds = time.perf_counter() - start
        progress(f"cargo: {self._crate.name}, {way}: {seconds:.1f} s")
        if way == "parpm":
            self._expect_split()
        return seconds

    def _environment(self, way: str) -> dict[str, str]:
        files = {"PARPM_CACHE_DIR": "cache", "PARPM_LOG": "log", "PARPM_TRACE": "trace"}
        (self._folder / "log").write_text("")
        settings = {name: str(self._folder / file) for name, file in files.items()} | {"PARPM_STRICT": "1"}
        return {**os.environ, **_PROFILES[way], **settings, "RUSTC_WRAPPER": str(_WRAPPER) if way == "parpm" else ""}

    def _expect_split(self) -> None:
        if " shards): " not in (self._folder / "log").read_text():
            raise BenchError(f"{self._crate.name} was not split")

    def _remove_executables(self) -> None:
        for path in (self._package / "target/release/deps").iterdir():
            if not path.suffix:
                path.unlink()

    def _edit(self, *, quietly: bool) -> None:
        """Adds a line to `main`. A quiet edit keeps the file's date, so that cargo rebuilds nothing else."""
        path, self._edits = self._package / self._crate.main, self._edits + 1
        before = path.stat()
        line = f'\n    if std::env::var_os("EDIT_{self._edits}").is_some() {{ std::process::exit({self._edits}); }}'
        text, count = _MAIN.subn(lambda found: found[0] + line, path.read_text())
        if count != 1:
            raise BenchError(f"cannot find main in {path}")
        path.write_text(text)
        if quietly:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _measure(crate: Crate, arguments: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        builds = _Builds(crate, Path(folder))
        yield from builds.clean(list(_PROFILES) if arguments.profiles else ["fat", "parpm"])
        yield from builds.final_step(arguments.runs)
        yield from builds.rebuild()
        yield from builds.tests()


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench cargo", description=__doc__)
    add = parser.add_argument
    add("--programs", nargs="+", choices=CRATES, default=list(CRATES), help="default: all")
    add("--runs", type=int, default=3, help="runs of the final crate's step (default: 3)")
    add("--profiles", action=argparse.BooleanOptionalAction, default=True, help="also thin LTO and the default profile")
    arguments = parser.parse_args(words)
    rows: dict[str, list[str]] = {}
    try:
        for name in arguments.programs:
            for label, value in _measure(CRATES[name], arguments):
                progress(f"cargo: {name}: {label}: {value}")
                rows.setdefault(label, []).append(value)
    except ParpmError as error:
        sys.exit(f"error: {error}")
    note = "Against plain cargo with fat LTO and one codegen unit. The projection is from the runs on all cores."
    print_table("cargo build --release", ["", *arguments.programs], ([key, *row] for key, row in rows.items()), note)
