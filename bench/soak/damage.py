"""`python -m bench damage`: feeds damaged bitcode to the command and to the daemon, which must both stay in control."""

import argparse
import os
import random
import resource
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import psutil

from bench.corpus.program import EMIT_UNOPTIMISED
from bench.support.commands import CommandTimedOut, llvm_tool, run
from bench.support.own_daemon import own_daemon
from parpm.speedup.measure import CommandFailed
from parpm.support.errors import ParpmError

HANG_SECONDS = 120
# Protects the machine from a run that goes wrong. It is well above what parpm lets such small inputs take.
ADDRESS_SPACE = 6 << 30
OLD_OUTPUT = b"old output"

_SOURCES = {
    "list.c": """
        int printf(const char *, ...);
        struct node { struct node *next; double weight; char name[12]; };
        static const int primes[] = {2, 3, 5, 7, 11, 13};
        _Thread_local int visits;
        static double total(struct node *n) { double s = 0; for (; n; n = n->next) s += n->weight; return s; }
        __attribute__((noinline)) int pick(int i) {
          switch (i) { case 0: return visits++; case 4: return -1; case 9: return i << 3; }
          return primes[i % 6];
        }
        int main(int count, char **words) {
          struct node last = {0, 2.5, "last"}, first = {&last, pick(count), "first"};
          return printf("%s %f\\n", words[0], total(&first)) < 0;
        }""",
    "shapes.cpp": """
        struct Shape { virtual int area() const = 0; virtual ~Shape() {} };
        template <int N> struct Box : Shape { int side = N; int area() const override { return side * N; } };
        struct Guard { int &count; ~Guard() { ++count; } };
        int released;
        static Box<3> small;
        int checked(const Shape &shape) { Guard guard{released}; if (shape.area() > 9) throw 7; return 1; }
        int main() { try { return checked(small) + checked(Box<5>()); } catch (int code) { return code; } }""",
}


@dataclass
class Report:
    outcomes: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


def intact_modules(folder: Path) -> list[bytes]:
    """Each source with and without debug information. They hold no path, so a seed means the same in every run."""
    modules = []
    for name, source in _SOURCES.items():
        (folder / name).write_text(source)
        for debug in ("-g0", "-g"):
            flags = ["-O2", "-fPIC", debug, "-fdebug-compilation-dir=.", *EMIT_UNOPTIMISED]
            run([llvm_tool("clang"), *flags, name, "-o", "intact.bc"], directory=folder)
            modules.append((folder / "intact.bc").read_bytes())
    return modules


def damaged(modules: Sequence[bytes], seed: int) -> tuple[bytes, list[str]]:
    """A seed's input, and the flags to compile it with."""
    pick = random.Random(seed)
    data = bytearray(pick.choice(modules))
    kind = pick.choices(["flip", "truncate", "splice"], [7, 1, 2])[0]
    if kind == "flip":
        # Mostly one bit, since more seldom get past the reader.
        for _ in range(pick.choice([1, 1, 1, 2, 8])):
            data[pick.randrange(len(data))] ^= 1 << pick.randrange(8)
    elif kind == "truncate":
        del data[pick.randrange(len(data)) & ~pick.choice([0, 3]) :]
    else:
        donor, size = pick.choice(modules), pick.choice([4, 16, 256])
        source, place = pick.randrange(len(donor)), pick.randrange(len(data))
        data[place : place + pick.choice([0, size, size])] = donor[source : source + size]
    return bytes(data), pick.choice([[], ["--shard-size", "1"]])


def feed(seeds: Iterable[int], *, to_daemon: bool, at_once: int = 1) -> Report:
    report = Report()
    with tempfile.TemporaryDirectory(prefix="damage-") as name:
        folder, scratch = Path(name), Path(name, "scratch")
        scratch.mkdir()
        modules = intact_modules(folder)

        def compile_all(environment: Mapping[str, str]) -> None:
            def attempt(seed: int) -> tuple[int, str]:
                return seed, _outcome(folder / f"{seed}.bc", *damaged(modules, seed), environment)

            with ThreadPoolExecutor(at_once) as threads:
                for seed, outcome in threads.map(attempt, seeds):
                    if outcome.startswith("problem"):
                        report.problems.append(f"seed {seed}: {outcome}")
                    report.outcomes[outcome.partition(":")[0]] += 1
            if (outcome := _outcome(folder / "intact.bc", modules[0], [], environment)) != "compiled":
                report.problems.append(f"an intact module afterwards: {outcome}")

        if to_daemon:
            with patch.dict(os.environ, TMPDIR=str(scratch)), own_daemon("-j", str(at_once)) as daemon:
                compile_all({**daemon.environment, "PARPM_DAEMON": "1"})
                if daemon.process.poll() is not None or daemon.log.read_text():
                    report.problems.append(f"the daemon ended or complained: {daemon.log.read_text()}")
                elif daemon.status()["jobs"]["completed"] <= report.outcomes["compiled"]:
                    report.problems.append("some inputs were compiled without the daemon")
        else:
            compile_all({**os.environ, "TMPDIR": str(scratch), "PARPM_DAEMON": "0"})
        report.problems += [f"process {pid} is still running" for pid in _processes_using(scratch)]
        left = [*scratch.iterdir(), *folder.glob(".parpm-*")]
        report.problems += [f"{path.name} was left behind" for path in left if "reproducer" not in path.name]
    return report


def _outcome(path: Path, data: bytes, flags: list[str], environment: Mapping[str, str]) -> str:
    output = path.with_suffix(".o")
    path.write_bytes(data)
    output.write_bytes(OLD_OUTPUT)
    command = [sys.executable, "-m", "parpm", "compile", "--no-cache", "-j", "1", *flags, path.name]
    try:
        run(command, directory=path.parent, timeout=HANG_SECONDS, environment=environment)
    except CommandTimedOut:
        return "problem: it hung"
    except CommandFailed as failure:
        return judge_failure(path.name, failure, output.read_bytes())
    return "compiled" if output.read_bytes().startswith(b"\x7fELF") else "problem: it succeeded without an object"


def judge_failure(name: str, failure: CommandFailed, output: bytes) -> str:
    errors = failure.errors
    if output != OLD_OUTPUT:
        return "problem: the old output changed"
    if failure.status != 1 or "parpm: error: " not in errors:
        return f"problem: {failure}"
    if any(sign in errors for sign in ("Traceback", "internal error", "without the daemon")) or len(errors) > 4000:
        return f"problem: {errors[-1000:]}"
    return "refused" if f"parpm: error: {name}" in errors else "failed in LLVM"


def _processes_using(scratch: Path) -> list[int]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("TMPDIR") == str(scratch):
                found.append(process.pid)
    return found


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench damage", description=__doc__)
    for name, default in (("count", 1000), ("first-seed", 0), ("at-once", 2)):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--only", choices=("command", "daemon"), help="default: both")
    arguments = parser.parse_args(words)
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    seeds, problems = range(arguments.first_seed, arguments.first_seed + arguments.count), 0
    for way in [arguments.only] if arguments.only else ["command", "daemon"]:
        try:
            report = feed(seeds, to_daemon=way == "daemon", at_once=arguments.at_once)
        except ParpmError as error:
            sys.exit(f"error: {error}")
        counts = ", ".join(f"{count} {outcome}" for outcome, count in report.outcomes.most_common())
        print(f"{way}: {counts}", *report.problems, sep="\n", flush=True)
        problems += len(report.problems)
    return 1 if problems else 0
