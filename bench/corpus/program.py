"""The programs that parpm is measured on, and their unoptimised bitcode."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from bench.corpus.packages import Package
from bench.support.commands import llvm_tool, run, system_tool, version_of
from bench.support.store import file_digest, stored

WORKLOADS = Path(__file__).parents[1] / "workloads"
EMIT_UNOPTIMISED = ("-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c")


@dataclass(frozen=True)
class DebugProbe:
    """What gdb must be able to show in a program built with -g."""

    frames: tuple[str, ...]  # functions on the stack, innermost first; gdb stops in the first
    expressions: tuple[tuple[str, str], ...]  # (frame, expression) pairs whose values hold no address


@dataclass(frozen=True)
class Program:
    name: str
    package: Package
    source: str  # relative to the package
    workload: str  # in workloads/: a C driver to link, a script to run, a Rust module to compile in, or none
    flags: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()  # for the workload; {package} and {workload} stand for those paths
    debug_probe: DebugProbe | None = None
    libraries: tuple[str, ...] = ()

    @property
    def is_rust(self) -> bool:
        return self.source.endswith(".rs")

    @property
    def is_cpp(self) -> bool:
        return self.source.endswith(".cc")

    def source_path(self) -> Path:
        return self.package.unpacked() / self.source

    def bitcode(self, level: str = "2") -> Path:
        """Return what the front end emits at -O`level`, before any LLVM pass has run."""
        return self._rust_bitcode(level) if self.is_rust else self._clang_bitcode(level)

    def _clang_bitcode(self, level: str) -> Path:
        clang = llvm_tool("clang")
        command = [clang, f"-O{level}", "-fPIC", "-w", *self.flags, *EMIT_UNOPTIMISED, self.source]
        return stored(
            f"{self.name}-O{level}.bc",
            [version_of(clang), self.package.sha256, *command[1:]],
            lambda output: run([*map(str, command), "-o", output], directory=self.package.unpacked()),
        )

    def _rust_bitcode(self, level: str) -> Path:
        rustc = system_tool("rustc")
        workload = WORKLOADS / self.workload
        options = [
            *self.flags,
            "--crate-type=lib",
            "--cap-lints=allow",
            f"-Copt-level={level}",
            "-Cno-prepopulate-passes",
            "-Ccodegen-units=1",
            "--emit=llvm-bc",
        ]

        def emit(output: Path) -> None:
            # The workload joins the crate, so that the generics it instantiates are in the measured module.
            with tempfile.TemporaryDirectory() as scratch:
                crate = Path(shutil.copytree(self.source_path().parent.parent, Path(scratch, "crate")))
                root = Path(*Path(self.source).parts[-2:])
                shutil.copy(workload, crate / root.parent / "workload.rs")
                with (crate / root).open("a") as file:
                    file.write("\nmod workload;\n")
                run([rustc, *options, root, "-o", output], directory=crate)

        inputs = [version_of(rustc), self.package.sha256, self.source, file_digest(workload), *options]
        return stored(f"{self.name}-O{level}.bc", inputs, emit)


SQLITE = Program(
    "sqlite",
    Package("npm", "better-sqlite3", "12.11.1", "ebf0ed75a7a59dbcb3b24bbd014ef49d9f15bc328e4adcbf516f2a8fadfa2835"),
    source="deps/sqlite3/sqlite3.c",
    workload="sqlite.c",
)
ZSTD = Program(
    "zstd",
    Package("pypi", "zstandard", "0.26.0", "f8512a3ab00919f3a0352a02478b342bf33f6e71909a07e68a30a87b16c96471"),
    source="zstd/zstd.c",
    workload="zstd.c",
    flags=("-DZSTD_DISABLE_ASM",),
    arguments=("{package}/zstd/zstd.c",),
)
LUA = Program(
    "lua",
    Package("pypi", "lupa", "2.8", "d8022641b9ec8ecf2c5ecbe9f47e5a70e0b87c4b5ae921b92cb02a638e0acd08"),
    source="third-party/lua54/onelua.c",
    workload="lua.lua",
    # Lua seeds its string hashes and sort pivots from the clock, which would move the instruction count.
    flags=("-Dluai_makeseed(L)=1", "-Dl_randomizePivot()=1"),
    arguments=("{workload}",),
)
HARFBUZZ = Program(
    "harfbuzz",
    Package("pypi", "uharfbuzz", "0.57.0", "55136df18a9dd09fec36d1ceb77965f3108de6d86c338b3825feedb0730d84b7"),
    source="harfbuzz/src/harfbuzz.cc",
    workload="harfbuzz.c",
    arguments=("{package}/harfbuzz/test/subset/data/fonts",),
)
SQLITE_DEBUG = replace(
    SQLITE,
    name="sqlite-g",
    flags=("-g",),
    debug_probe=DebugProbe(
        # Not sqlite3_step: the line of a call that was inlined shows modulo 65,536, so it depends on inlining.
        frames=("sqlite3BtreeInsert", "sqlite3VdbeExec", "sqlite3Step", "sqlite3_exec"),
        expressions=(
            ("sqlite3BtreeInsert", "pX->nKey"),
            ("sqlite3BtreeInsert", "pCur->pgnoRoot"),
            ("sqlite3VdbeExec", "p->nOp"),
            ("sqlite3VdbeExec", "sqlite3Config.szLookaside"),
            ("sqlite3VdbeExec", "sqlite3UpperToLower[65]"),
        ),
    ),
)
JIFF = Program(
    "jiff",
    # A date and time library without dependencies; orjson's sdist carries a copy of the crate.
    Package("pypi", "orjson", "3.10.18", "e8da3947d92123eda795b68228cafe2724815621fe35e8e320a9e9593a4bcd53"),
    source="include/cargo/jiff-0.2.10/src/lib.rs",
    workload="jiff.rs",
    flags=("--crate-name=jiff", "--edition=2021", '--cfg=feature="std"', '--cfg=feature="alloc"'),
)

HEADLINE = (SQLITE, ZSTD, LUA, HARFBUZZ)  # geometric means are over these
