"""The command lines of parpm, of clang, and of the peers that parpm is compared with."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.corpus.program import Program
from bench.support.commands import llvm_tool, system_tool, version_of
from bench.support.store import file_digest, stored
from parpm.speedup.measure import Command, Steps, run_steps


def parpm_command(bitcode: Path, output: Path, level: str, *options: str | Path) -> Command:
    return [sys.executable, "-m", "parpm", "compile", bitcode, "-o", output, f"-O{level}", "--no-cache", *options]


def clang_command(bitcode: Path, output: Path, level: str, *options: str) -> Command:
    # rustc spells the same target differently, which clang would warn about.
    return [llvm_tool("clang"), f"-O{level}", "-fPIC", "-Wno-override-module", *options, "-c", bitcode, "-o", output]


@dataclass(frozen=True)
class Build:
    """One compile of a corpus program. Intermediate files go beside `output`."""

    program: Program
    level: str
    jobs: int
    output: Path

    @property
    def bitcode(self) -> Path:
        return self.program.bitcode(self.level)

    @property
    def trace(self) -> Path:
        return self.output.with_suffix(".trace")


@dataclass(frozen=True)
class Compiler:
    name: str
    steps: Callable[[Build], Steps]
    baseline: "Compiler | None" = None  # the serial compiler that this one's figures are relative to
    reads_source: bool = False

    def accepts(self, program: Program) -> bool:
        return not (self.reads_source and program.is_rust)

    def stored_object(self, program: Program, level: str, jobs: int = 1) -> Path:
        """Compile once and keep the object. Unfit for parpm, whose version does not change with each edit."""

        def make(output: Path) -> None:
            run_steps(self.steps(Build(program, level, jobs, output)))

        tool = system_tool("gcc") if self.reads_source else llvm_tool("clang")
        recipe = self.steps(Build(program, level, jobs, Path("output.o")))
        inputs = [version_of(tool), file_digest(program.bitcode(level)), recipe]
        return stored(f"{program.name}-O{level}-{self.name}.o", inputs, make)


def parpm_compiler(options: Sequence[str]) -> Compiler:
    def steps(build: Build) -> Steps:
        flags = ["-j", str(build.jobs), "--trace", str(build.trace), *options]
        return [[parpm_command(build.bitcode, build.output, build.level, *flags)]]

    return Compiler("parpm", steps, CLANG)


def _clang(build: Build) -> Steps:
    return [[clang_command(build.bitcode, build.output, build.level)]]


def _split_and_compile(build: Build, bitcode: Path, *options: str) -> Steps:
    prefix = build.output.with_suffix(".part")
    parts = {Path(f"{prefix}{index}"): Path(f"{prefix}{index}.o") for index in range(build.jobs)}
    return [
        [[llvm_tool("llvm-split"), f"-j{build.jobs}", "-o", prefix, bitcode]],
        [clang_command(part, output, build.level, *options, "-x", "ir") for part, output in parts.items()],
        [[llvm_tool("ld.lld"), "-r", *parts.values(), "-o", build.output]],
    ]


def _opt_then_split(build: Build) -> Steps:
    optimised = build.output.with_suffix(".optimised.bc")
    optimise: Command = [llvm_tool("opt"), f"-passes=default<O{build.level}>", build.bitcode, "-o", optimised]
    return [[optimise], *_split_and_compile(build, optimised, "-Xclang", "-disable-llvm-passes")]


def _split_then_clang(build: Build) -> Steps:
    return _split_and_compile(build, build.bitcode)


def _gcc(build: Build, *options: str) -> Steps:
    flags = [f"-O{build.level}", "-fPIC", "-w", *build.program.flags, *options]
    return [[[system_tool("gcc"), *flags, build.program.source_path(), "-o", build.output]]]


def _gcc_lto(build: Build) -> Steps:
    return _gcc(build, f"-flto={build.jobs}", "-r", "-flinker-output=nolto-rel")


def _independent_clangs(build: Build) -> Steps:
    outputs = [build.output.with_suffix(f".{index}.o") for index in range(build.jobs)]
    return [[clang_command(build.bitcode, output, build.level) for output in outputs]]


CLANG = Compiler("clang", _clang)
GCC = Compiler("gcc", lambda build: _gcc(build, "-c"), reads_source=True)
INDEPENDENT_CLANGS = Compiler("limit", _independent_clangs, CLANG)
PEERS = {
    peer.name: peer
    for peer in (
        Compiler("opt-split", _opt_then_split, CLANG),
        Compiler("split-clang", _split_then_clang, CLANG),
        Compiler("gcc-lto", _gcc_lto, GCC, reads_source=True),
    )
}
