"""Commands that run together fork their workers from one server, unless that would change what a worker is."""

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import psutil
import pytest

from parpm.driver.pools import open_pool
from tests.daemons import eventually, has_ended, printed_by, program_printing
from tests.workbench import PARPM

# Says where it runs, and then waits for its folder's `go`.
WAITING = """
import json, os, pathlib, time
from parpm.plugin import ModulePass, Point

class Waiting(ModulePass):
    at, cacheable = Point.EARLIEST, False
    def run(self, module, context):
        sockets = [each for each in pathlib.Path("/proc/self/fd").iterdir() if each.is_socket()]
        seen = {"server": os.getppid(), "level": os.environ["MAKELEVEL"], "sockets": len(sockets)}
        pathlib.Path("draft").write_text(json.dumps(seen))
        os.rename("draft", "seen")
        while not os.path.exists("go"):
            time.sleep(0.01)
"""


class Held:
    """A compile of a program that prints `number`. It stays in its first pass until told to finish."""

    def __init__(self, work, number, *flags, env=(), **how):
        self._work, self._number, self.folder = work, number, work.folder / str(number)
        self.folder.mkdir()
        (self.folder / "a.ll").write_bytes(program_printing(number))
        command = [*PARPM, "compile", "a.ll", "--plugin", work.write("waiting.py", WAITING), "--no-cache", *flags]
        environment = {**os.environ, "MAKELEVEL": str(number), "PWD": str(self.folder), **dict(env)}
        self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.PIPE, **how)
        eventually(lambda: (self.folder / "seen").exists() or self.process.poll() is not None)
        self.seen = json.loads((self.folder / "seen").read_text())

    def finish(self):
        (self.folder / "go").touch()
        # That waits for the pipe too, as make and Ninja do.
        assert self.process.communicate() == (None, b"")
        assert printed_by(self._work, (self.folder / "a.o").read_bytes()) == str(self._number)


@pytest.fixture
def hold(work):
    with ExitStack() as stack:

        def start(*arguments, **keywords):
            held = Held(work, *arguments, **keywords)
            stack.enter_context(held.process)
            stack.callback(held.process.kill)
            return held

        yield start


def test_commands_share_a_server_that_outlasts_its_starter_and_ends_with_the_last(hold):
    first, second = hold(1), hold(2)
    server = first.seen["server"]
    assert [first.seen, second.seen] == [{"server": server, "level": level, "sockets": 1} for level in "12"]
    first.finish()
    third = hold(3)
    assert third.seen["server"] == server
    second.process.kill()
    third.finish()
    eventually(lambda: has_ended(server))


def fewer_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))


def test_a_command_whose_workers_would_differ_gets_its_own_server(hold):
    servers = [hold(1).seen["server"], hold(2, "--memory", "2G").seen["server"]]
    for number, how in enumerate(
        ({"env": {"TZ": "elsewhere"}}, {"preexec_fn": fewer_files}, {"umask": 0o057}, {"start_new_session": True}), 3
    ):
        servers.append(hold(number, **how).seen["server"])
    assert len(set(servers)) == len(servers)


def test_a_server_turns_away_a_process_that_is_confined_otherwise():
    knock = (
        "import socket, sys; way = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET);"
        "way.connect('\\0' + sys.argv[1]); print(way.recv(1))"
    )
    with closing(open_pool("process", 1)) as pool:
        server = psutil.Process(pool.workers[0].pid).parent()
        (name,) = {each.laddr[1:] for each in server.net_connections("unix") if each.laddr}
        answers = [
            subprocess.check_output([sys.executable, "-c", knock, name], preexec_fn=before, text=True)
            for before in (None, fewer_files)
        ]
    assert answers == ["b'r'\n", "b''\n"]
    assert not server.is_running()


def test_compiles_outlive_their_server(hold):
    first, second = hold(1), hold(2)
    server = psutil.Process(first.seen["server"])
    workers = server.children()
    for process in (server, *workers):
        process.send_signal(signal.SIGKILL)
    first.finish()
    second.finish()


def test_a_server_that_cannot_load_has_its_last_words_reported(work):
    (work.folder / "site").mkdir()
    work.write(
        "site/sitecustomize.py", "import sys\nif 'parpm_workers' in sys.orig_argv: sys.modules['msgspec'] = None"
    )
    work.write("a.ll", program_printing(1))
    done = work.parpm("compile", "a.ll", env={"PYTHONPATH": str(work.folder / "site")}, check=False)
    assert done.returncode == 1
    assert "exit status 1: ModuleNotFoundError: import of msgspec halted" in done.stderr
    assert "Traceback" not in done.stderr
