"""Killing a worker, the linker or the command itself loses nothing and leaves nothing running."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from parpm.llvm.toolchains.choice import find_toolchain
from tests.programs import many_functions
from tests.workbench import PARPM, Workbench

pytestmark = pytest.mark.thorough

FLAGS = ["--shard-size", "100", "--no-cache", "-j", "2"]
STAGES = ["early passes", "IPA on summaries", "inliner", "late IPA", "late passes and code generation", "link"]


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    work = Workbench(tmp_path_factory.mktemp("module"))
    return work.bitcode(work.write("many.c", many_functions(40)))


@pytest.fixture(scope="module")
def expected(module):
    return Workbench(module.parent).compile(module, *FLAGS)[0].read_bytes()


class Running:
    """A compile whose log is read as it is written."""

    def __init__(self, work, module):
        self.scratch = work.folder / "scratch"
        self.scratch.mkdir(exist_ok=True)
        self.output = work.write("out.o", "old output")
        command = [*PARPM, "compile", module, "-o", self.output, "-vv", "--log-format", "json", *FLAGS]
        environment = {**os.environ, "TMPDIR": str(self.scratch)}
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        self.workers, self.events, self.messages = [], [], []

    def read_until(self, **fields):
        for line in self.process.stderr:
            if not line.startswith("{"):
                self.messages.append(line)
                continue
            self.events.append(event := json.loads(line))
            if event["event"] == "worker_started":
                self.workers.append(event["pid"])
            if fields and fields.items() <= event.items():
                return event
        return None

    def finish(self):
        self.read_until()
        self.process.stderr.close()
        return self.process.wait()

    def kill_workers(self):
        for pid in self.workers:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def assert_workers_gone(self):
        def alive(pid):
            with suppress(psutil.NoSuchProcess):
                return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

        deadline = time.monotonic() + 30
        while any(map(alive, self.workers)) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert self.workers
        assert not any(map(alive, self.workers))


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_worker_is_replaced(work, module, expected, stage):
    run = Running(work, module)
    run.read_until(event="stage_started", stage=stage)
    killed = len(run.workers)
    run.kill_workers()
    assert run.finish() == 0
    assert run.output.read_bytes() == expected
    # The link is so short that it may be over before the signal arrives.
    assert stage == "link" or len(run.workers) > killed


def test_a_second_death_names_the_stage_and_the_functions(work, module):
    run = Running(work, module)
    run.read_until(event="job_done", stage="inliner")
    run.kill_workers()
    while run.read_until(event="worker_started"):
        run.kill_workers()
    assert run.finish() == 1
    (message,) = run.messages
    assert "two workers died in stage 'inliner', on the shard with " in message
    assert "SIGKILL" in message
    assert run.output.read_text() == "old output"


@pytest.mark.parametrize("stage", STAGES[:4])
@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGKILL], ids=lambda number: number.name
)
def test_stopping_the_command_stops_its_workers(work, module, number, stage):
    run = Running(work, module)
    run.read_until(event="stage_started", stage=stage)
    # The fork server too, which is all that there may be so far.
    run.workers += (child.pid for child in psutil.Process(run.process.pid).children(recursive=True))
    run.process.send_signal(number)
    assert run.finish() == (-number if number == signal.SIGKILL else 128 + number)
    assert run.messages == []
    run.assert_workers_gone()
    assert run.output.read_text() == "old output"
    assert list(run.scratch.iterdir()) == []


SIGNAL_INSIDE = """
import signal, sys
from parpm.cli.entry import main
function, sigint = sys.argv.pop(1), sys.argv.pop(1)
def watch(frame, event, called):
    name = called.__name__ if event == "c_return" else frame.f_code.co_name
    if name == function and (function == "heappop" or "trio" in frame.f_code.co_filename):
        sys.setprofile(None)
        signal.raise_signal(signal.SIGTERM)
signal.signal(signal.SIGINT, getattr(signal, sigint))
sys.setprofile(watch)
main()
"""


@pytest.mark.parametrize("sigint", ["default_int_handler", "SIG_IGN"])
@pytest.mark.parametrize("function", ["heappop", "unrolled_run", "__del__"])
def test_a_signal_may_arrive_in_the_middle_of_anything(work, module, function, sigint):
    command = [sys.executable, "-c", SIGNAL_INSIDE, function, sigint, "compile", module, "-o", "out.o", *FLAGS]
    done = work.run(*command, check=False)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, "")
    assert not (work.folder / "out.o").exists()


def test_a_signal_stops_a_batch_that_waits_for_a_pipe(work, module):
    os.mkfifo(pipe := work.folder / "pipe.bc")
    command = [*PARPM, "compile", module, pipe, "--out-dir", work.folder / "objects", *FLAGS]
    # Opening the pipe returns once parpm has opened the other end.
    with subprocess.Popen(command) as process, pipe.open("wb"):
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


def test_a_killed_opt_fails_the_compile(work, module):
    real, prefix = find_toolchain(), work.folder / "llvm"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").symlink_to(real.library.parent)
    Path(work.write("llvm/bin/opt", "#!/bin/sh\nkill -KILL $$\n")).chmod(0o755)
    old = work.write("out.o", "old output")
    done = work.parpm("compile", module, "-o", old, "--verify-each", check=False, env={"PARPM_LLVM": str(prefix)})
    assert done.returncode == 1 and "it crashed (SIGKILL)" in done.stderr
    assert old.read_text() == "old output"
