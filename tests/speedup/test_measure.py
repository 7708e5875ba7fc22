"""Measurements cover every process that a command starts."""

import sys

import pytest

from bench.support.commands import CommandTimedOut, run
from parpm.speedup.measure import CommandFailed, peak_memory, run_steps, time_steps


def python(code):
    return [sys.executable, "-c", code]


def test_cpu_time_includes_a_worker_that_nobody_waits_for():
    code = "import os, time\nif os.fork() == 0:\n    while time.process_time() < 0.3: pass"
    assert time_steps([[python(code)]], cores=1).cpu >= 0.29


def test_memory_is_summed_over_descendants():
    # Each holds its memory until it has heard that the other holds its own.
    code = """import os, socket, time
ends = socket.socketpair()
child = os.fork()
held = b"x" * (64 << 20)
ends[child == 0].send(b".")
ends[child == 0].recv(1)
time.sleep(1)"""
    memory = peak_memory([[python(code)]], cores=1)
    assert 128 << 20 <= memory.pss < memory.rss < 192 << 20


def test_a_command_is_confined_to_its_cores(tmp_path):
    code = f"import os; open({str(tmp_path / 'cores')!r}, 'w').write(str(len(os.sched_getaffinity(0))))"
    time_steps([[python(code)]], cores=1)
    assert (tmp_path / "cores").read_text() == "1"


def test_a_failing_command_is_reported_and_stops_later_steps(tmp_path):
    with pytest.raises(CommandFailed, match="status 1\nout of luck") as failure:
        run_steps([[python("pass"), python("raise SystemExit('out of luck')")], [["touch", tmp_path / "later"]]])
    assert failure.value.status == 1
    assert not (tmp_path / "later").exists()


def test_a_command_that_never_ends_is_stopped():
    with pytest.raises(CommandTimedOut):
        run(python("import signal; signal.pause()"), timeout=0.1)
