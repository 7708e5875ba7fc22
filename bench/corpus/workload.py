"""Make a corpus program's object into an executable that runs its workload, and count its instructions."""

import re
import tempfile
from pathlib import Path

from bench.corpus.program import WORKLOADS, Program
from bench.support.commands import BenchError, llvm_tool, run, system_tool, version_of
from bench.support.linking import link
from bench.support.store import file_digest, stored
from parpm.speedup.measure import Command


def link_workload(program: Program, object_file: Path, linker: str, output: Path) -> Path:
    support = rust_runtime() if program.is_rust else [*_driver(program), *program.libraries, "-lm", "-ldl", "-pthread"]
    return link(linker, output, object_file, *support, cpp=program.is_cpp)


def workload_command(program: Program, executable: Path | str) -> Command:
    if not program.arguments:
        return [executable]
    paths = {"package": program.package.unpacked(), "workload": WORKLOADS / program.workload}
    return [executable, *(argument.format_map(paths) for argument in program.arguments)]


def run_workload(program: Program, executable: Path) -> str:
    return run(workload_command(program, executable), environment={}, timeout=60)


def instructions_executed(program: Program, executable: Path) -> int:
    arguments = workload_command(program, executable)[1:]
    digest = file_digest(WORKLOADS / program.workload) if program.workload else ""
    return count_instructions(program.name, executable, arguments, digest)


def count_instructions(
    name: str, executable: Path, arguments: Command, workload_digest: str = "", given: str | None = None
) -> int:
    """Count with valgrind, once for any given executable and workload."""
    valgrind = system_tool("valgrind")
    command = ["./program", *arguments]

    def count(output: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            # valgrind 3.19 cannot read clang's DWARF 5. A fixed name and environment keep start-up costs equal.
            run([llvm_tool("llvm-objcopy"), "--strip-debug", executable, Path(scratch, "program")])
            options = ["--tool=cachegrind", "--cache-sim=no", "--branch-sim=no", "--cachegrind-out-file=counts"]
            run([valgrind, *options, *command], directory=Path(scratch), environment={}, given=given)
            summary = re.search(rb"^summary: (\d+)", Path(scratch, "counts").read_bytes(), re.MULTILINE)
        if summary is None:
            raise BenchError(f"valgrind wrote no instruction count for {name}")
        output.write_bytes(summary[1])

    inputs = [version_of(valgrind), file_digest(executable), workload_digest, *command, given]
    return int(stored(f"{name}.instructions", inputs, count).read_text())


def _driver(program: Program) -> list[Path]:
    source = WORKLOADS / program.workload
    if source.suffix != ".c":
        return []
    clang = llvm_tool("clang")
    command: Command = [clang, "-O2", "-fPIC", "-I", program.source_path().parent, "-c", source]
    inputs = [version_of(clang), program.package.sha256, file_digest(source)]
    return [stored(f"{source.stem}-driver.o", inputs, lambda output: run([*command, "-o", output]))]


def rust_runtime(*more: str) -> list[str | Path]:
    """What to link a Rust object with. `more` are patterns for other libraries of the toolchain."""
    libraries = Path(run([system_tool("rustc"), "--print", "target-libdir"]).strip())
    # libstd.so keeps the compiler's helper routines, such as 128-bit division, to itself.
    patterns = (*more, "libstd-*.so", "libcompiler_builtins-*.rlib")
    return [*(path for pattern in patterns for path in libraries.glob(pattern)), f"-Wl,-rpath,{libraries}", "-lm"]
