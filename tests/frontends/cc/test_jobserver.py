"""The launcher's workers stay within make's limit, and every token goes back."""

import itertools
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
import trio
import trio.testing

from parpm.driver.pools import open_pool
from parpm_workers.pools.jobserver import NoMoreJobs, find_jobserver
from tests.daemons import workers_below
from tests.frontends.harness import SPLIT, clang
from tests.programs import many_functions


@pytest.fixture(params=["pipe", "fifo"])
def jobserver(request, tmp_path):
    """MAKEFLAGS, and the two ends of a jobserver that holds the tokens `ab`."""
    if request.param == "pipe":
        ends = os.pipe2(0)
        auth = f"{ends[0]},{ends[1]}"
    else:
        os.mkfifo(tmp_path / "job server")
        ends = (os.open(tmp_path / "job server", os.O_RDWR), os.open(tmp_path / "job server", os.O_WRONLY))
        auth = f"fifo:{tmp_path}/job\\ server"
    os.write(ends[1], b"ab")
    yield f"s -j3 --jobserver-auth=90,91 --jobserver-auth={auth} -- X=--jobserver-auth=92,93", ends
    for end in ends:
        os.close(end)


def tokens_left(ends):
    assert os.get_blocking(ends[0])
    os.write(ends[1], b"!")
    return bytes(sorted(os.read(ends[0], 100)[:-1]))


async def test_turns_follow_the_tokens(jobserver):
    flags, ends = jobserver
    running, release = [], trio.Event()

    async def hold(pool):
        async with pool.turn("compile", 0):
            running.append(None)
            await release.wait()

    with closing(open_pool("process", 8, jobserver=find_jobserver(flags))) as pool:
        async with trio.open_nursery() as tasks:
            for _ in range(8):
                tasks.start_soon(hold, pool)
            await trio.testing.wait_all_tasks_blocked()
            assert len(running) == 3
            os.write(ends[1], b"c")
            await trio.testing.wait_all_tasks_blocked()
            assert len(running) == 4
            release.set()
    assert len(running) == 8
    assert tokens_left(ends) == b"abc"


async def test_closing_the_pool_gives_back_the_tokens_of_unfinished_turns_once(jobserver):
    flags, ends = jobserver
    pool = open_pool("process", 3, jobserver=find_jobserver(flags))
    async with pool.turn("compile", 0), pool.turn("compile", 0), pool.turn("compile", 0):
        assert tokens_left(ends) == b""
        pool.close()
        assert tokens_left(ends) == b"ab"
    assert tokens_left(ends) == b""


def is_interrupted(action, step):
    """Run the action, and raise what a signal's handler would before this many of its bytecodes have run."""
    steps, earlier = itertools.count(), sys.gettrace()

    def trace(frame, event, _):
        frame.f_trace_opcodes = True
        if event == "opcode" and next(steps) == step:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(earlier)
    return False


def test_no_moment_of_an_interrupt_loses_or_doubles_a_token(jobserver):
    flags, ends = jobserver
    for step in itertools.count():
        with closing(find_jobserver(flags)) as client:
            interrupted = is_interrupted(lambda client=client: client.give_back(client.take()), step)
        assert tokens_left(ends) == b"ab"
        if not interrupted:
            break
        os.write(ends[1], b"ab")


def test_an_interrupt_while_the_pool_closes_loses_no_token(jobserver, monkeypatch):
    flags, ends = jobserver
    client = find_jobserver(flags)
    pool = open_pool("process", 2, jobserver=client)
    stop = pool.workers[0].stop

    def stop_and_interrupt():
        stop()
        raise KeyboardInterrupt

    monkeypatch.setattr(pool.workers[0], "stop", stop_and_interrupt)
    assert client.take() == b"a"
    with pytest.raises(KeyboardInterrupt):
        pool.close()
    pool.scratch.rmdir()
    assert tokens_left(ends) == b"ab"


def start(work, launcher, jobserver, functions):
    flags, ends = jobserver
    work.write("a.c", many_functions(functions))
    environment = {**os.environ, **launcher.environment(SPLIT), "MAKEFLAGS": flags, "PARPM_JOBS": "8"}
    command = [launcher.script, clang(), "-O2", "-c", "a.c"]
    return subprocess.Popen(command, cwd=work.folder, env=environment, pass_fds=ends)


def test_a_compile_starts_no_more_workers_than_make_allows(work, launcher, jobserver):
    workers = set()
    with start(work, launcher, jobserver, 10) as process:
        while process.poll() is None:
            workers |= workers_below(process.pid)
            time.sleep(0.01)
    assert launcher.was_split()
    assert 2 <= len(workers) <= 3
    assert tokens_left(jobserver[1]) == b"ab"
    assert work.output_of("a.o") == work.output_of("a.c")


def test_an_interrupted_compile_gives_its_tokens_back(work, launcher, jobserver):
    with start(work, launcher, jobserver, 80) as process:
        while process.poll() is None and len(workers_below(process.pid)) < 2:
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert tokens_left(jobserver[1]) == b"ab"
    assert not (work.folder / "a.o").exists()


@pytest.mark.parametrize("flags", ["", "s -j", "-j4", "-- X=--jobserver-auth=3,4"])
def test_flags_without_a_jobserver_set_no_limit(flags):
    assert find_jobserver(flags) is None


def test_files_that_are_no_jobserver_are_left_alone(tmp_path):
    (tmp_path / "notes").write_text("text")
    with (tmp_path / "notes").open("r+") as file:
        for auth in (f"{file.fileno()},{file.fileno()}", f"fifo:{file.name}", "fifo:/missing", "-2,-2", "what", ""):
            with pytest.raises(NoMoreJobs):
                find_jobserver(f"--jobserver-auth={auth}")
    assert (tmp_path / "notes").read_text() == "text"


def test_a_pipe_that_the_launcher_opened_itself_is_no_jobserver():
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"), pytest.raises(NoMoreJobs):
        find_jobserver(f"--jobserver-auth={reader},{writer}")


@pytest.mark.system_tools
def test_an_ordinary_recipe_gets_the_slot_that_make_has_free(work, launcher):
    work.write("a.c", many_functions(10))
    work.write("Makefile", f"a.o:\n\t{shlex.join(map(str, [launcher.script, clang(), '-O2', '-c', 'a.c']))}\n")
    environment = {**os.environ, **launcher.environment(SPLIT), "PARPM_JOBS": "8", "PARPM_TRACE": "trace"}
    subprocess.run(["make", "-s", "-j2"], cwd=work.folder, env=environment, check=True)
    events = json.loads((work.folder / "trace").read_text())["traceEvents"]
    assert launcher.was_split()
    assert len({event["tid"] for event in events if event.get("cat") == "job"}) == 2
