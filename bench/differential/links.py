"""Compare `ld.parpm` with lld's full LTO on one generated program of several files."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from bench.differential.cases import Case
from bench.differential.trials import CSMITH_SECONDS, RUN_SECONDS, VERSION_SCRIPT, Verdict, csmith_headers, sources_of
from bench.quality.code import output_differences
from bench.quality.debug_info import description_differences, new_dwarf_errors
from bench.speed.links import LD_PARPM
from bench.support.commands import llvm_tool, run
from bench.support.objects import dynamic_symbols
from bench.support.own_daemon import own_daemon
from parpm.speedup.measure import Command, CommandFailed

Environment = Mapping[str, str]
# Undefined, or an executable's copy of a library's variable.
_IMPORT = re.compile(r"[Uw] |\w .*@(CXXABI|GLIBC)")
# lld leaves the functions that --gc-sections drops at address 0, where the verifier takes them for overlapping.
MARK_DROPPED_CODE = [f"-zdead-reloc-in-nonalloc={name}={2**64 - 1}" for name in (".debug_info", ".debug_addr")]


@contextmanager
def strict_daemon(workers: int) -> Iterator[Environment]:
    """What sends a link to warm workers."""
    with mock.patch.dict(os.environ, PARPM_STRICT="1"), own_daemon("-j", str(workers)) as daemon:
        yield {**daemon.environment, "PARPM_DAEMON": "1", "PARPM_CACHE": "0", "PARPM_MIN_SIZE": "0"}


def check_link(case: Case, environment: Environment, directory: Path) -> Verdict:
    verdict, log = Verdict(case), directory / "log"
    inputs, users = _compile(case, directory)
    try:
        reference, expected = _link_and_run(case, llvm_tool("ld.lld"), inputs, users, directory / "lld", None)
    except CommandFailed:
        # lld's optimiser does not see what assembly names, and cannot build every program that clang can.
        verdict.skipped = True
        return verdict
    settings = {"PARPM_LOG": str(log), "PARPM_SHARD_SIZE": str(case.shard_size), "PARPM_EXACT": str(case.exact)}
    try:
        candidate, actual = _link_and_run(
            case, LD_PARPM, inputs, users, directory / "parpm", {**environment, **settings}
        )
    except CommandFailed as failure:
        verdict.problems.append(str(failure))
        return verdict
    decision = log.read_text().partition("): ")[0]
    if shards := re.search(r"linked \((\d+) shards", decision):
        verdict.shards = int(shards[1])
    elif "plain linker" in decision:
        verdict.problems.append(f"{decision})")
    verdict.problems += output_differences(actual, expected)
    verdict.problems += dynamic_differences(dynamic_symbols(candidate), dynamic_symbols(reference))
    if case.debug:
        verdict.problems += new_dwarf_errors(candidate, reference)
        verdict.problems += description_differences(candidate, reference)
    return verdict


def dynamic_differences(actual: set[str], expected: set[str]) -> list[str]:
    """Only an import that the other file does not name at all may differ.

    One optimiser may remove its last use, or keep dead code that names it. No other file can bind to an import, and
    the program has linked and run, so each strong one has a definition.
    """
    shared = set(map(_bare_name, actual)) & set(map(_bare_name, expected))
    differing = [each for each in actual ^ expected if not _IMPORT.match(each) or _bare_name(each) in shared]
    return [f"dynamic symbols differ: {', '.join(sorted(differing))}"] if differing else []


def _bare_name(symbol: str) -> str:
    """Without its kind and its version."""
    return symbol[2:].partition("@")[0]


def _compile(case: Case, directory: Path) -> tuple[list[str], list[str]]:
    """The inputs of the link, and of the program that uses its output if that is a library."""
    sources, suffix = sources_of(case, directory), "cpp" if case.cpp else "c"
    clang: Command = [llvm_tool("clang"), "-w", f"-O{case.level}", "-c"]
    headers = [f"-I{csmith_headers()}"] if case.generator == "csmith" else []
    inputs: list[str] = []
    users: list[str] = []
    for name, text in ((f"module.{suffix}", sources.module), ("extra.ll", sources.ir)):
        if text:
            (directory / name).write_text(text)
            run([*clang, "-flto", *case.flags, *headers, name], directory=directory)
            inputs.append(f"{Path(name).stem}.o")
    if case.seed % 3 == 0 and sources.other and not case.shared:
        run([llvm_tool("llvm-ar"), "rcs", "module.a", *inputs], directory=directory)
        inputs = ["-Wl,--whole-archive", "module.a", "-Wl,--no-whole-archive"] if case.seed % 2 else ["module.a"]
    if sources.other:
        (directory / f"other.{suffix}").write_text(sources.other)
        is_native = case.shared or case.seed % 5 == 0
        flags = ["-fPIC", *case.code_generation] if is_native else ["-flto", *case.flags]
        run([*clang, *flags, f"other.{suffix}"], directory=directory)
        (users if case.shared else inputs).insert(0 if case.seed % 4 < 2 else len(inputs), "other.o")
    if sources.versions:
        (directory / VERSION_SCRIPT).write_text(sources.versions)
        inputs.append(f"-Wl,--version-script={VERSION_SCRIPT}")
    return inputs, users


def _link_and_run(
    case: Case, linker: Path, inputs: list[str], users: list[str], program: Path, environment: Environment | None
) -> tuple[Path, str]:
    """What the linker wrote, and what the program prints."""
    flags = [f"-Wl,{flag}" for flag in ("-zexecstack", *MARK_DROPPED_CODE, *case.link_flags)]
    driver: Command = [llvm_tool("clang++" if case.cpp else "clang"), "-w", "-pthread", *flags]
    output = program.with_suffix(".so") if case.shared else program
    kind = "-shared" if case.shared else "-no-pie" if case.placement == "no-pic" else "-pie"
    words = ["-flto", f"-O{case.level}", "-fuse-ld=lld", f"--ld-path={linker}", *case.flags, kind, *inputs]
    run([*driver, *words, "-o", output], directory=program.parent, environment=environment)
    if case.shared:
        run([*driver, "-fuse-ld=lld", *users, output, "-o", program], directory=program.parent)
    seconds = CSMITH_SECONDS if case.generator == "csmith" and environment is None else RUN_SECONDS
    return output, run([program], timeout=seconds)
