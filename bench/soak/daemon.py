"""`python -m bench soak`: many clients on one daemon, with workers killed and clients dropped at random."""

import argparse
import os
import random
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil
import trio

import parpm
from bench.support.commands import BenchError, llvm_tool, run
from bench.support.own_daemon import OwnDaemon, own_daemon
from bench.support.report import print_table, progress

MODULES = 12
DROPPED_SHARE = 0.1
CACHED_SHARE = 0.4
JOBS_PER_KILL = 25
HANG_SECONDS = 240
# Allocators and the cache's threads settle slowly. A leak of one descriptor or one input per job is far beyond these.
DESCRIPTOR_SLACK = 12
MEMORY_SLACK = 1.15
# A worker keeps the 66 listings that it read last mapped, with a descriptor each, and frees older ones 32 at a time.
WORKER_DESCRIPTORS = 110


class Module(NamedTuple):
    text: bytes
    options: parpm.Options
    expected: bytes


class Usage(NamedTuple):
    """With the daemon idle."""

    descriptors: int
    memory: int
    largest_worker: int
    worker_descriptors: int
    scratch_files: int


@dataclass
class Report:
    outcomes: Counter[str] = field(default_factory=Counter)
    usage: list[Usage] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def soak(*, clients: int, jobs: int, rounds: int, workers: int, seed: int) -> Report:
    report, chance = Report(), random.Random(seed)
    with parpm.Compiler(workers=1, cache=False) as local:
        modules = [_checked_module(number, local) for number in range(MODULES)]
    with own_daemon("-j", str(workers), own_temporary=True) as daemon:
        for number in range(rounds):
            share = len(range(number, jobs, rounds))
            trio.run(_run_round, daemon, modules, clients, share, chance, report)
            report.usage.append(_idle_usage(daemon))
            progress(f"soak: round {number + 1} of {rounds}: {dict(report.outcomes)}")
        if printed := daemon.log.read_text():
            report.problems.append(f"the daemon printed:\n{printed}")
    report.problems += growth(report.usage)
    return report


def growth(usage: list[Usage]) -> list[str]:
    """What is not flat, comparing the later half of the rounds with the earlier."""
    halves = (usage[: len(usage) // 2], usage[len(usage) // 2 :])
    early, late = (Usage(*map(max, zip(*half, strict=True))) for half in halves)
    allowed = Usage(
        early.descriptors + DESCRIPTOR_SLACK,
        int(early.memory * MEMORY_SLACK),
        # A worker that has just been replaced is small, so only a doubling tells of a leak.
        early.largest_worker * 2,
        WORKER_DESCRIPTORS,
        0,
    )
    return [
        f"{name} reached {value}, over the {limit} allowed"
        for name, value, limit in zip(Usage._fields, late, allowed, strict=True)
        if value > limit
    ]


async def _run_round(
    daemon: OwnDaemon, modules: list[Module], clients: int, jobs: int, chance: random.Random, report: Report
) -> None:
    waiting = iter(range(jobs))

    async def be_a_client() -> None:
        for _ in waiting:
            if chance.random() < 1 / JOBS_PER_KILL:
                report.outcomes["workers killed"] += _kill_a_worker(daemon, chance)
            report.outcomes[await _one_job(daemon, chance.choice(modules), chance, report)] += 1

    async with trio.open_nursery() as tasks:
        for _ in range(clients):
            tasks.start_soon(be_a_client)


async def _one_job(daemon: OwnDaemon, module: Module, chance: random.Random, report: Report) -> str:
    client, drops = daemon.client(cache=chance.random() < CACHED_SHARE), chance.random() < DROPPED_SHARE
    # A comment changes the request and not the object, so that most jobs are neither shared nor whole hits.
    text = module.text + b"; %d\n" % chance.randrange(20)
    with trio.move_on_after(chance.random() ** 3 if drops else HANG_SECONDS):
        try:
            result = await client.compile_async(text, module.options)
        except parpm.ParpmError as error:
            if str(error).startswith("two workers died") and "SIGKILL" in str(error):
                return "killed twice"
            report.problems.append(f"a compile failed: {error}")
            return "failed"
        if result.output != module.expected:
            report.problems.append("an object differs from the local compile's")
            return "wrong"
        return "right"
    if not drops:
        report.problems.append(f"a compile hung for {HANG_SECONDS} s")
    return "dropped" if drops else "hung"


def _kill_a_worker(daemon: OwnDaemon, chance: random.Random) -> bool:
    """Or their fork server."""
    with suppress(IndexError, psutil.NoSuchProcess):
        chance.choice(psutil.Process(daemon.process.pid).children(recursive=True)).kill()
        return True
    return False


def _idle_usage(daemon: OwnDaemon) -> Usage:
    async def settle() -> None:
        with trio.move_on_after(HANG_SECONDS):
            while (status := daemon.status())["queue"]["length"] or any(each["busy"] for each in status["workers"]):
                await trio.sleep(0.1)
            # Gives a worker that has just been replaced time to load LLVM.
            await daemon.client(cache=False).compile_async(_module_text(0)[0])
            return
        raise BenchError(f"the daemon is still at work with no client left: {daemon.status()}")

    trio.run(settle)
    process = psutil.Process(daemon.process.pid)
    workers, (scratch,) = process.children(recursive=True), daemon.socket.with_name("tmp").iterdir()
    return Usage(
        process.num_fds(),
        process.memory_info().rss,
        max(worker.memory_info().rss for worker in workers),
        max(worker.num_fds() for worker in workers),
        len(os.listdir(scratch)),
    )


def _checked_module(number: int, local: parpm.Compiler) -> Module:
    """Every fourth is split into shards. The local object, which the daemon's must equal, is run once."""
    text, answer = _module_text(number)
    options = parpm.Options(shard_size=1 if number % 4 == 3 else None)
    expected = local.compile(text, options).output
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "module.o").write_bytes(expected)
        run([llvm_tool("clang"), "module.o", "-o", "program"], directory=Path(folder))
        if (printed := run([f"{folder}/program"])) != str(answer):
            raise BenchError(f"module {number} printed {printed}, not {answer}")
    return Module(text, options, expected)


def _module_text(number: int) -> tuple[bytes, int]:
    """A program, and the number that it prints."""
    factors = [number + 2, number + 3]
    functions = "".join(
        f"define i32 @times{factor}(i32 %x) noinline {{\n  %y = mul i32 %x, {factor}\n  ret i32 %y\n}}\n"
        for factor in factors
    )
    main = (
        '@format = private constant [3 x i8] c"%d\\00"\ndeclare i32 @printf(ptr, ...)\n'
        f"define i32 @main(i32 %one) {{\n  %a = call i32 @times{factors[0]}(i32 %one)\n"
        f"  %b = call i32 @times{factors[1]}(i32 %a)\n"
        "  call i32 (ptr, ...) @printf(ptr @format, i32 %b)\n  ret i32 0\n}\n"
    )
    return (functions + main).encode(), factors[0] * factors[1]


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench soak", description=__doc__)
    for name, default in (("clients", 32), ("jobs", 2000), ("rounds", 10), ("workers", 2), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    arguments = parser.parse_args(words)
    if arguments.rounds < 2:
        parser.error("growth shows only over two rounds or more")
    # The clients would otherwise send the daemon to the user's cache.
    os.environ.pop("PARPM_CACHE_DIR", None)
    try:
        report = soak(**vars(arguments))
    except parpm.ParpmError as error:
        sys.exit(f"error: {error}")
    rows = [
        [str(number), str(used.descriptors), f"{used.memory / 2**20:.1f}", f"{used.largest_worker / 2**20:.0f}"]
        for number, used in enumerate(report.usage, 1)
    ]
    print_table("The idle daemon after each round", ["round", "descriptors", "MiB", "largest worker MiB"], rows)
    print(", ".join(f"{count} {outcome}" for outcome, count in report.outcomes.most_common()))
    print("\n".join(report.problems) or "no wrong output, no hang, no growth")
    return 1 if report.problems else 0
