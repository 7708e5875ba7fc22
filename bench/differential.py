"""Compare parpm with clang on generated programs, under varied options."""

import json
import random
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench.commands import CommandTimedOut, llvm_tool, run, system_tool
from bench.compilers import clang_command, parpm_command
from bench.corpus import EMIT_UNOPTIMISED
from bench.debug_info import description_differences, dwarf_errors
from bench.generator.program import Sources, generate
from bench.linking import LINKERS, link
from bench.objects import symbol_differences
from bench.quality import output_differences
from bench.report import print_table, progress
from bench.store import store_directory
from parpm.benchmark.measure import CommandFailed

GENERATORS = ("csmith", "c", "c++")
CSMITH_OPTIONS = (
    "--max-funcs=8",
    "--max-block-depth=3",
    "--max-block-size=3",
    "--max-expr-complexity=5",
    "--max-array-dim=2",
    "--max-array-len-per-dim=4",
    "--no-packed-struct",  # Csmith points at packed members, which is undefined
)
REFERENCE_SECONDS = 1
CANDIDATE_SECONDS = 20
COMPILE_SECONDS = 120


@dataclass(frozen=True)
class Placement:
    """How the module is compiled and linked."""

    flags: tuple[str, ...]
    shared: bool = False


PLACEMENTS = {
    "pic": Placement(("-fPIC",)),
    "pie": Placement(("-fPIE",)),
    "no-pic": Placement(("-fno-pic",)),
    "shared": Placement(("-fPIC",), shared=True),
    "shared-local": Placement(("-fPIC", "-fno-semantic-interposition"), shared=True),
    "shared-interposable": Placement(("-fPIC", "-fsemantic-interposition"), shared=True),
}


@dataclass(frozen=True)
class Case:
    seed: int
    generator: str
    level: str
    debug: bool
    placement: str
    linker: str
    shard_size: int
    exact: bool

    @property
    def cpp(self) -> bool:
        return self.generator == "c++"

    @property
    def flags(self) -> list[str]:
        return [*PLACEMENTS[self.placement].flags, *(["-g"] if self.debug else [])]


@dataclass
class Verdict:
    case: Case
    skipped: bool = False  # clang's program did not finish
    shards: int = 0
    problems: list[str] = field(default_factory=list)


def choose_case(seed: int, generators: Sequence[str] = GENERATORS) -> Case:
    # The generator is chosen apart, so that narrowing the list replays a seed with the same options.
    pick = random.Random(f"options {seed}").choice
    return Case(
        seed,
        generator=generators[seed % len(generators)],
        level=pick("0122223333sz"),
        debug=pick((False, False, True)),
        placement=pick(list(PLACEMENTS)),
        linker=pick(LINKERS),
        shard_size=pick((1, 1, 1, 20, 60, 200)),
        exact=pick(range(10)) == 0,
    )


def check_cases(cases: Sequence[Case], parpm_options: Sequence[str], jobs: int, keep: Path | None) -> list[Verdict]:
    failures = keep or store_directory() / "failures"

    def check(case: Case) -> Verdict:
        with tempfile.TemporaryDirectory() as scratch:
            verdict = check_case(case, parpm_options, Path(scratch))
            if verdict.problems:
                kept = shutil.copytree(scratch, failures / f"{case.generator}-{case.seed}", dirs_exist_ok=True)
                report = "\n".join([str(case), *verdict.problems, f"Replay: {_replay(case, parpm_options)}", ""])
                (kept / "report.txt").write_text(report)
                progress(f"{report}Files: {kept}")
        return verdict

    verdicts = []
    with ThreadPoolExecutor(jobs) as pool:
        for verdict in pool.map(check, cases):
            verdicts.append(verdict)
            if len(verdicts) % 50 == 0:
                progress(f"differential: {len(verdicts)} of {len(cases)}")
    return verdicts


def check_case(case: Case, parpm_options: Sequence[str], directory: Path) -> Verdict:
    verdict = Verdict(case)
    reference, candidate, statistics = (directory / name for name in ("clang.o", "parpm.o", "stats.json"))
    try:
        bitcode, others = run_front_end(case, _sources(case, directory), directory)
        run(clang_command(bitcode, reference, case.level, *case.flags))
        expected = link_and_run(case, reference, others, REFERENCE_SECONDS if case.generator == "csmith" else 20)
    except CommandFailed as failure:
        # Csmith does not promise that a program ends, and a few crash even when clang alone builds them.
        crashed = failure.command == [reference.with_suffix("")] and (failure.status or 0) < 0
        if case.generator == "csmith" and (crashed or isinstance(failure, CommandTimedOut)):
            verdict.skipped = True
        else:
            verdict.problems.append(f"the generator or clang is at fault, not parpm: {failure}")
        return verdict
    options = ["-j", "1", "--shard-size", str(case.shard_size), *(["--exact"] if case.exact else []), *parpm_options]
    try:
        run(
            parpm_command(bitcode, candidate, case.level, "--stats-json", statistics, *options), timeout=COMPILE_SECONDS
        )
        verdict.shards = json.loads(statistics.read_text())["shards"]
        verdict.problems += symbol_differences(candidate, reference, bitcode)
        if case.debug:
            errors = dwarf_errors(candidate)
            verdict.problems += [] if errors and dwarf_errors(reference) else errors
            verdict.problems += description_differences(candidate, reference)
        verdict.problems += output_differences(link_and_run(case, candidate, others, CANDIDATE_SECONDS), expected)
    except CommandFailed as failure:
        verdict.problems.append(str(failure))
    return verdict


def run_front_end(case: Case, sources: Sources, directory: Path) -> tuple[Path, list[Path]]:
    """Return the module's unoptimised bitcode, and the objects to link it with."""
    suffix = "cpp" if case.cpp else "c"
    clang: list[str | Path] = [llvm_tool("clang"), "-w"]
    if case.generator == "csmith":
        clang += ["-I", _csmith_headers()]
    (directory / f"module.{suffix}").write_text(sources.module)
    run([*clang, f"-O{case.level}", *case.flags, *EMIT_UNOPTIMISED, f"module.{suffix}"], directory=directory)
    if sources.ir:
        (directory / "extra.ll").write_text(sources.ir)
        run([llvm_tool("llvm-link"), "module.bc", "extra.ll", "-o", "module.bc"], directory=directory)
    if not sources.other:
        return directory / "module.bc", []
    (directory / f"other.{suffix}").write_text(sources.other)
    # Always PIC: a copy relocation would separate a library's variable from its aliases.
    run([*clang, "-fPIC", "-c", f"other.{suffix}"], directory=directory)
    return directory / "module.bc", [directory / "other.o"]


def link_and_run(case: Case, module: Path, others: Sequence[Path], timeout: float) -> str:
    if PLACEMENTS[case.placement].shared:
        module = link(case.linker, module.with_suffix(".so"), "-shared", module, cpp=case.cpp)
    kind = "-no-pie" if case.placement == "no-pic" else "-pie"
    # Whichever object comes first supplies the comdat groups that both define.
    objects = [module, *others] if case.seed % 2 else [*others, module]
    executable = link(case.linker, module.with_suffix(""), kind, "-pthread", *objects, cpp=case.cpp)
    return run([executable], timeout=timeout)


def _sources(case: Case, directory: Path) -> Sources:
    if case.generator == "csmith":
        options = [word for option in CSMITH_OPTIONS for word in option.split("=")]
        return Sources(run([system_tool("csmith"), "--seed", str(case.seed), *options], directory=directory))
    placement = PLACEMENTS[case.placement]
    interposable = "-fsemantic-interposition" in placement.flags
    return generate(case.seed, cpp=case.cpp, shared=placement.shared, interposable=interposable)


def _csmith_headers() -> Path:
    include = system_tool("csmith").resolve().parent.parent / "include"
    # Debian uses include/csmith, and Csmith's own install adds its version to the name.
    return min(include.glob("csmith*/csmith.h"), default=include / "csmith.h").parent


def _replay(case: Case, parpm_options: Sequence[str]) -> str:
    options = [f"--parpm-args={shlex.join(parpm_options)}"] if parpm_options else []
    arguments = [f"--generators={case.generator}", f"--seed={case.seed}", "--count=1", *options]
    return f"python -m bench differential {shlex.join(arguments)}"


def all_agree(verdicts: Sequence[Verdict]) -> bool:
    """A run in which every program was skipped has shown nothing, and does not pass."""
    return not any(verdict.problems for verdict in verdicts) and not all(verdict.skipped for verdict in verdicts)


def print_verdicts(verdicts: Sequence[Verdict]) -> None:
    groups = {name: [verdict for verdict in verdicts if verdict.case.generator == name] for name in GENERATORS}
    rows = []
    for name, group in {**groups, "total": verdicts}.items():
        counts = (
            sum(not verdict.skipped for verdict in group),
            sum(verdict.shards > 1 for verdict in group),
            sum(bool(verdict.problems) for verdict in group),
            sum(verdict.skipped for verdict in group),
        )
        rows.append([name, *map(str, counts)])
    columns = ["generator", "compared", "really split", "failed", "skipped"]
    print_table(
        "Differential testing", columns, rows, "Skipped: clang's build of the program crashes or does not finish."
    )
    if failed := [str(verdict.case.seed) for verdict in verdicts if verdict.problems]:
        print("Failing seeds:", *failed)
