"""`parpm report`, and sharing the cores without a jobserver."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from parpm.frontends import history
from parpm.frontends.build_report import read_commands
from tests.frontends.harness import SPLIT
from tests.programs import many_functions


def report(work, *flags):
    return json.loads(work.parpm("report", "--json", *flags).stdout)


def test_a_report_covers_the_commands_since_it_was_zeroed(work, launcher):
    work.write("big.c", many_functions(6))
    work.write("small.c", "int x;")
    launcher.clang("-O2", "-c", "small.c", "-o", "forgotten.o")
    work.parpm("report", "--zero")
    assert report(work)["commands"] == 0
    for output in ("first.o", "second é\n.o"):
        launcher.clang("-O2", "-c", "big.c", "-o", output, env=SPLIT)
    launcher.clang("-O2", "-c", "small.c")
    launcher.clang("-c", "small.c")
    launcher.clang("-c", "small.c", env={"PARPM_HISTORY": "off"})

    summary = report(work, "--trace", "build.json")
    counts = {way: row["commands"] for way, row in summary["ways"].items()}
    assert (summary["version"], counts) == (1, {"split": 1, "one piece": 0, "cached": 1, "plain": 2})
    reasons = {row["reason"] for row in summary["passed_through"] if row["seconds"] > 0}
    assert reasons == {"the source is small", "-O0 leaves little to run in parallel"}
    assert {row["name"] for row in summary["slowest"]} == {"first.o", "second é\n.o", "small.c"}
    events = json.loads((work.folder / "build.json").read_text())["traceEvents"]
    assert [event["cat"] for event in events if event["cat"] != "stage"] == ["split", "cached", "plain", "plain"]
    assert "inliner" in {event["name"] for event in events}
    assert "the source is small" in work.parpm("report").stdout


def test_the_report_names_what_bounds_a_file_and_claims_no_saving_from_the_log(work):
    history.record(["cc", "-o", "giant.o"], "compiler", "split", alone=50.0, seconds=20.0, largest=("run", 15.0))
    history.record(["cc", "-o", "headers.o"], "compiler", "split", alone=11.0, seconds=10.0, outside=9.0)
    summary = report(work)
    assert summary["estimated_seconds_saved"] == 0
    assert summary["timed_build"] is None
    assert "saved" not in work.parpm("report").stdout
    assert [row["bound"] for row in summary["slowest"]] == [
        "the function run (15.0 s)",
        "the front end (9.0 s)",
    ]


def test_the_log_is_capped_and_survives_damage(monkeypatch):
    monkeypatch.setattr(history, "LOG_SIZE", 2000)
    for number in range(200):
        history.record(["cc", "-o", f"{number}.o"], "compiler", "plain")
    assert sum(map(os.path.getsize, filter(os.path.exists, history.log_files()))) < 4400
    with Path(history.log_files()[1]).open("ab") as log:
        log.write(b"\n{'tool': 3}\n\xff\0\n{'tool': 'cut sh")
    history.record(["cc", "-o", "last.o"], "compiler", "plain")
    assert [command.name for command in read_commands()][-2:] == ["199.o", "last.o"]


def test_a_folder_that_cannot_hold_the_log_fails_no_build(work, launcher):
    work.write("a.c", many_functions(3))
    env = {"PARPM_CACHE_DIR": str(work.write("a file", "")), "PARPM_CACHE": "0"}
    assert launcher.clang("-O2", "-c", "a.c", env=env).stderr == ""
    assert launcher.clang("-O2", "-c", "a.c", env={**SPLIT, **env}).stderr == ""


@pytest.mark.parametrize(("others", "workers"), [(0, 40), (38, 2), (45, 1)])
def test_without_a_jobserver_a_launcher_takes_only_the_free_cores(work, others, workers):
    hold = f"""
import os, sys
from parpm.frontends.history import open_shared
if {others}:
    os.lockf(open_shared("cores"), os.F_LOCK, {others})
print(flush=True)
sys.stdin.read()
"""
    count = """
from parpm.frontends.core_locks import FreeCores, occupy_core
assert occupy_core()
print(1 + len(list(iter(FreeCores(40).take, None))))
"""
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as build:
        build.stdout.readline()
        assert work.run(sys.executable, "-c", count).stdout == f"{workers}\n"
    assert work.run(sys.executable, "-c", count).stdout == "40\n"


def test_a_launcher_among_full_cores_runs_one_job_at_a_time(work, launcher):
    work.write("a.c", many_functions(6))
    descriptor = history.open_shared("cores")
    env = {**SPLIT, "PARPM_JOBS": "3", "PARPM_TRACE": "trace.json", "PARPM_CACHE": "0"}

    def lanes():
        launcher.clang("-O2", "-c", "a.c", env=env)
        events = json.loads((work.folder / "trace.json").read_text())["traceEvents"]
        return len({event["tid"] for event in events if event.get("cat") == "job"})

    assert lanes() > 1
    os.lockf(descriptor, os.F_LOCK, 200)
    assert lanes() == 1
    os.close(descriptor)
