"""A pool keeps its processes within a memory budget by running fewer jobs, and the bytes stay the same."""

import json
from contextlib import closing

import pytest

import parpm
from parpm.driver.part_count import count_parts
from parpm.llvm.toolchains.choice import find_toolchain
from parpm.support.inputs import Input
from parpm_workers.pools.budget import Budget
from parpm_workers.pools.machine import free_memory
from parpm_workers.process_memory import Held
from tests.frontends.harness import SPLIT, Launcher, clang
from tests.programs import many_functions

# Each call takes 120 MiB bit by bit, and notes how many other living processes have taken theirs.
GREEDY = """
import os, pathlib, time
from parpm.plugin import FunctionPass, Point

class Greedy(FunctionPass):
    at = Point.OPTIMISER_LAST
    def run(self, function, context):
        held = []
        for _ in range(30):
            held.append(b"x" * (4 << 20))
            time.sleep(0.003)
        folder = pathlib.Path(os.environ["HOLDERS"])
        (folder / str(os.getpid())).touch()
        time.sleep(0.1)
        with open(folder.with_name("counts"), "a") as counts:
            print(sum(pathlib.Path("/proc", each.name).exists() for each in folder.iterdir()), file=counts)
        (folder / str(os.getpid())).unlink()
"""


def test_fewer_jobs_run_at_once_and_give_the_same_bytes(work):
    module, _ = work.bitcode(work.write("a.c", many_functions(5))), work.write("greedy.py", GREEDY)

    def compiled(name, *flags):
        (holders := work.folder / name / "holders").mkdir(parents=True)
        arguments = ("--plugin", "greedy.py", "--shard-size", "1", "-j4", "--no-cache", "--stats-json", "stats", *flags)
        done = work.parpm("compile", module, "-o", f"{name}.o", *arguments, env={"HOLDERS": str(holders)})
        assert json.loads((work.folder / "stats").read_text())["shards"] > 3
        most = max(map(int, holders.with_name("counts").read_text().split()))
        return (work.folder / f"{name}.o").read_bytes(), most, done.stderr

    free, most, said = compiled("free")
    assert most > 2 and "budget" not in said
    # That is room for the library, the coordinator and two such jobs.
    bounded, most, said = compiled("bounded", "--memory", "480M")
    assert (bounded, said) == (free, "") and most <= 2
    starved, most, said = compiled("starved", "--memory", "150M")
    assert (starved, most) == (free, 1)
    assert said.count("warning: even with one worker") == 1 and "MiB more than the memory budget" in said


def test_the_warning_is_not_cached_and_does_not_send_a_build_to_clang(work):
    launcher = Launcher(work)
    work.write("a.c", many_functions(6))
    work.write("parpm.toml", 'version = 1\nmemory = "1M"\n')
    settings = {**SPLIT, "PARPM_CONFIG": str(work.folder / "parpm.toml")}
    assert "more than the memory budget" in launcher.clang("-O2", "-c", "a.c", env=settings).stderr
    assert launcher.was_split()
    assert launcher.clang("-O2", "-c", "a.c", env=settings).stderr == ""


@pytest.mark.parametrize("size", ["lots", "600", "0", "-4G", "4GG"])
def test_a_budget_that_is_no_size_is_refused_before_any_work(work, size):
    work.write("a.o", "as it was")
    work.write("parpm.toml", f'version = 1\nmemory = "{size}"\n')
    for origin, arguments, env in (
        ("--memory", ("compile", "absent.bc", "-o", "a.o", f"--memory={size}"), {}),
        ("PARPM_MEMORY", ("compile", "absent.bc", "-o", "a.o"), {"PARPM_MEMORY": size}),
        ("memory", ("cc", clang(), "-O2", "-c", "a.c"), {"PARPM_CONFIG": str(work.folder / "parpm.toml")}),
    ):
        done = work.parpm(*arguments, env=env, check=False)
        assert done.returncode and f"{origin} must be a size like 600M or 4G, not '{size}'" in done.stderr
    with pytest.raises(parpm.ParpmError, match="memory must be a size"):
        parpm.Compiler(memory=size)
    assert (work.folder / "a.o").read_text() == "as it was"


def test_short_of_memory_a_module_is_read_in_more_parts(work):
    inputs = [Input("a.bc", work.bitcode(work.write("a.c", many_functions(40))).read_bytes())]
    options, major, size = parpm.Options(shard_size=20), find_toolchain().major, len(inputs[0].data)
    assert [count_parts(inputs, options, major, 2, size * factor) for factor in (1000, 10)] == [2, 8]


@pytest.mark.parametrize(
    ("line", "folder", "files", "free"),
    [
        ("0::/a/b", "a", {"memory.max": 900, "memory.current": 700, "memory.stat": "inactive_file 50"}, 250),
        ("0::/a/b", "a/b", {"memory.max": "max", "memory.current": 700, "memory.stat": "inactive_file 50"}, 4096),
        (
            "4:memory:/a",
            "memory/a",
            {"memory.limit_in_bytes": 900, "memory.usage_in_bytes": 800, "memory.stat": "total_inactive_file 5"},
            105,
        ),
    ],
)
def test_free_memory_is_the_least_that_the_machine_and_the_control_groups_have(work, line, folder, files, free):
    (work.folder / folder).mkdir(parents=True)
    for name, text in files.items():
        work.write(f"{folder}/{name}", f"{text}\n")
    machine = work.write("meminfo", "MemTotal: 9 kB\nMemAvailable: 4 kB\n")
    assert free_memory(work.write("cgroup", f"{line}\n"), work.folder, machine) == free


def test_open_pools_share_what_is_free(monkeypatch):
    monkeypatch.setattr("parpm_workers.pools.budget.free_memory", lambda: 64 << 30)
    # A name of its own, since other tests have pools too.
    monkeypatch.setattr("parpm_workers.pools.budget._PRESENCE", "parpm-test-of-sharing-")
    with closing(Budget()) as first:
        first.open()
        alone = first.for_workers(Held(0, 0), ())
        with closing(Budget()) as second:
            second.open()
            assert first.for_workers(Held(0, 0), ()) == alone / 2
        assert first.for_workers(Held(0, 0), ()) == alone > 60 << 30
