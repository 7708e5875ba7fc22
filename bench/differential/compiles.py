"""Compare parpm with clang on generated programs, under varied options."""

import argparse
import os
import re
import shlex
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import anyio

import parpm
from bench.corpus.program import EMIT_UNOPTIMISED
from bench.differential.cases import GENERATORS, Case
from bench.differential.generator.program import Sources
from bench.differential.jit import LOADERS, printed_under
from bench.differential.links import check_link, strict_daemon
from bench.differential.object_comparison import object_differences
from bench.differential.trials import CSMITH_SECONDS, RUN_SECONDS, VERSION_SCRIPT, Verdict, csmith_headers, sources_of
from bench.quality.code import output_differences
from bench.quality.debug_info import description_differences, new_dwarf_errors
from bench.support.commands import BenchError, CommandTimedOut, llvm_tool, run
from bench.support.compilers import clang_command
from bench.support.linking import link
from bench.support.report import print_table, progress
from bench.support.store import store_directory
from parpm.cli.option_flags import add_option_flags, options_from
from parpm.speedup.measure import CommandFailed
from parpm.support.diagnostics import OneCoreNotice

COMPILE_SECONDS = 120


@contextmanager
def strict_compiler(workers: int) -> Iterator[parpm.Compiler]:
    """A warm pool. An object that fails parpm's own check is an error, as a second compile would hide the fault."""
    with mock.patch.dict(os.environ, PARPM_STRICT="1"), parpm.Compiler(workers=workers, cache=False) as compiler:
        yield compiler


def check_cases(cases: Sequence[Case], parpm_options: Sequence[str], jobs: int, keep: Path | None) -> list[Verdict]:
    failures = keep or store_directory() / "failures"

    def check(case: Case) -> Verdict:
        with tempfile.TemporaryDirectory() as scratch:
            if isinstance(compiler, parpm.Compiler):
                verdict = check_case(case, compiler, parpm_options, Path(scratch))
            else:
                verdict = check_link(case, compiler, Path(scratch))
            if verdict.problems:
                kept = shutil.copytree(scratch, failures / f"{case.generator}-{case.seed}", dirs_exist_ok=True)
                report = _report(verdict, parpm_options)
                (kept / "report.txt").write_text(report, errors="backslashreplace")
                progress(f"{report}Files: {kept}")
        return verdict

    verdicts: list[Verdict] = []
    start = time.monotonic()
    warm = strict_daemon(jobs) if any(case.lto for case in cases) else strict_compiler(jobs)
    with warm as compiler, ThreadPoolExecutor(jobs) as pool:
        for verdict in pool.map(check, cases):
            verdicts.append(verdict)
            if len(verdicts) % 50 == 0:
                counts = ", ".join(f"{count} {name}" for name, count in _counts(verdicts).items())
                elapsed = time.monotonic() - start
                progress(f"differential: {len(verdicts)} of {len(cases)} in {elapsed:.0f} s: {counts}")
    return verdicts


def check_case(case: Case, compiler: parpm.Compiler, parpm_options: Sequence[str], directory: Path) -> Verdict:
    verdict = Verdict(case)
    options = _options([*case.parpm_flags, *parpm_options])
    reference, candidate = directory / "clang.o", directory / "split.o"
    try:
        sources = sources_of(case, directory)
        bitcode, others = run_front_end(case, sources, directory)
        run(clang_command(bitcode, reference, case.level, *case.flags))
        seconds = CSMITH_SECONDS if case.generator == "csmith" else RUN_SECONDS
        expected = link_and_run(case, reference, others, seconds) if case.setting.runs else None
    except CommandFailed as failure:
        # Csmith does not promise that a program ends, and a few crash even when clang alone builds them.
        crashed = failure.command == [reference.with_suffix("")] and (failure.status or 0) < 0
        if case.generator == "csmith" and (crashed or isinstance(failure, CommandTimedOut)):
            verdict.skipped = True
        else:
            verdict.problems.append(f"the generator or clang is at fault, not parpm: {failure}")
        return verdict
    try:
        result = anyio.run(_compile, compiler, bitcode, options)
        candidate.write_bytes(result.output)
        verdict.shards, verdict.one_piece = result.stats["shards"], _one_piece_reason(result)
        if case.parts > 2 and anyio.run(_compile, compiler, bitcode, replace(options, parts=1)).output != result.output:
            verdict.problems.append("the object depends on the number of parts")
        verdict.problems += object_differences(candidate, reference, bitcode, sources.vanishing)
        if case.debug:
            verdict.problems += new_dwarf_errors(candidate, reference)
            verdict.problems += description_differences(candidate, reference)
        if expected is not None:
            verdict.problems += output_differences(link_and_run(case, candidate, others, RUN_SECONDS), expected)
            for loader in LOADERS if "-fPIC" in case.flags else ():
                # A JIT lacks much that a linker has, such as thread-local storage.
                if printed_under(loader, [reference, *others]) == expected:
                    verdict.loaders.append(loader)
                    printed = printed_under(loader, [candidate, *others]) or ""
                    verdict.problems += [f"{loader}: {each}" for each in output_differences(printed, expected)]
    except parpm.ParpmError as failure:
        verdict.problems.append(str(failure))
    return verdict


def run_front_end(case: Case, sources: Sources, directory: Path) -> tuple[Path, list[Path]]:
    """Return the module's unoptimised bitcode, and the objects to link it with."""
    suffix = "cpp" if case.cpp else "c"
    clang: list[str | Path] = [llvm_tool("clang"), "-w"]
    if case.generator == "csmith":
        clang += ["-I", csmith_headers()]
    (directory / f"module.{suffix}").write_text(sources.module)
    run([*clang, f"-O{case.level}", *case.flags, *EMIT_UNOPTIMISED, f"module.{suffix}"], directory=directory)
    if sources.ir:
        (directory / "extra.ll").write_text(sources.ir)
        run([llvm_tool("llvm-link"), "module.bc", "extra.ll", "-o", "module.bc"], directory=directory)
    if sources.versions:
        (directory / VERSION_SCRIPT).write_text(sources.versions)
    if not sources.other or not case.setting.runs:
        return directory / "module.bc", []
    (directory / f"other.{suffix}").write_text(sources.other)
    # Always PIC: a copy relocation would separate a library's variable from its aliases.
    run([*clang, "-fPIC", *case.code_generation, "-c", f"other.{suffix}"], directory=directory)
    return directory / "module.bc", [directory / "other.o"]


def link_and_run(case: Case, module: Path, others: Sequence[Path], timeout: float) -> str:
    # lld refuses an object that asks for an executable stack unless the command does too.
    flags = [f"-Wl,{flag}" for flag in ("-zexecstack", *case.link_flags)]
    script = module.with_name(VERSION_SCRIPT)
    versions = [f"-Wl,--version-script={script}"] if script.exists() else []
    if case.shared:
        module = link(case.linker, module.with_suffix(".so"), "-shared", *flags, *versions, module, cpp=case.cpp)
    else:
        flags += versions
    kind = "-no-pie" if case.placement == "no-pic" else "-pie"
    # Whichever object comes first supplies the comdat groups that both define.
    objects = [module, *others] if case.seed % 2 else [*others, module]
    executable = link(case.linker, module.with_suffix(""), kind, "-pthread", *flags, *objects, cpp=case.cpp)
    return run([executable], timeout=timeout)


async def _compile(compiler: parpm.Compiler, bitcode: Path, options: parpm.Options) -> parpm.Result:
    with anyio.move_on_after(COMPILE_SECONDS):
        return await compiler.compile_async(bitcode, options)
    raise BenchError(f"parpm did not finish in {COMPILE_SECONDS} s")


def _options(flags: Sequence[str]) -> parpm.Options:
    parser = argparse.ArgumentParser(prog="--parpm-args", add_help=False)
    add_option_flags(parser)
    return options_from(parser.parse_args(flags))


def _one_piece_reason(result: parpm.Result) -> str | None:
    return next((said.message for said in result.diagnostics if isinstance(said, OneCoreNotice)), None)


def _report(verdict: Verdict, parpm_options: Sequence[str]) -> str:
    case = verdict.case
    options = [f"--parpm-args={shlex.join(parpm_options)}"] if parpm_options else []
    replay = [f"--generators={case.generator}", f"--seed={case.seed}", "--count=1", *options]
    replay += ["--lto"] * case.lto
    alone = ["module.bc", "-o", "split.o", "--no-cache", *case.parpm_flags, *parpm_options]
    lines = [
        str(case),
        *verdict.problems,
        f"Replay: python -m bench differential {shlex.join(replay)}",
        *([] if case.lto else [f"The compile alone: PARPM_STRICT=1 parpm compile {shlex.join(alone)}"]),
    ]
    return "\n".join(lines) + "\n"


def _counts(verdicts: Sequence[Verdict]) -> dict[str, int]:
    return {
        "compared": sum(not verdict.skipped for verdict in verdicts),
        "really split": sum(verdict.split for verdict in verdicts),
        **{loader: sum(loader in verdict.loaders for verdict in verdicts) for loader in LOADERS},
        "on one core": sum(verdict.one_piece is not None for verdict in verdicts),
        "failed": sum(bool(verdict.problems) for verdict in verdicts),
        "skipped": sum(verdict.skipped for verdict in verdicts),
    }


def all_agree(verdicts: Sequence[Verdict]) -> bool:
    """A run in which every program was skipped has shown nothing, and does not pass."""
    return not any(verdict.problems for verdict in verdicts) and not all(verdict.skipped for verdict in verdicts)


def print_verdicts(verdicts: Sequence[Verdict]) -> None:
    groups = {name: [verdict for verdict in verdicts if verdict.case.generator == name] for name in GENERATORS}
    rows = [[name, *map(str, _counts(group).values())] for name, group in {**groups, "total": verdicts}.items()]
    note = "On one core: with a notice. Skipped: clang's build of the program crashes or does not finish."
    print_table("Differential testing", ["generator", *_counts(verdicts)], rows, note)
    # Generated names end in a serial number, which would make each reason look new.
    reasons = Counter(re.sub(r"_\d+", "_N", verdict.one_piece) for verdict in verdicts if verdict.one_piece)
    for reason, count in reasons.most_common():
        print(f"{count} {reason}")
    if failed := [str(verdict.case.seed) for verdict in verdicts if verdict.problems]:
        print("Failing seeds:", *failed)
