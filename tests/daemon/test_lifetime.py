"""Starting and stopping, and what a client does when there is no daemon that it can use."""

import json
import os
import shutil
import signal
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import parpm
import parpm_workers
from parpm.daemon import protocol
from parpm.daemon.client import stop
from parpm.daemon.listener import Listener
from tests.daemons import (
    eventually,
    frozen,
    has_ended,
    printed_by,
    program_printing,
    replies,
    send_compile,
    worker_pids,
)
from tests.workbench import PARPM

pytestmark = pytest.mark.thorough


def status_of(work):
    return json.loads(work.parpm("daemon", "status", "--json").stdout)


def test_start_status_stop(work, socket_path):
    assert work.parpm("daemon", "status", check=False).returncode == 1
    assert "started" in work.parpm("daemon", "start", "-j", "1", "--queue", "7").stdout
    assert "already running" in work.parpm("daemon", "start").stdout
    assert "already running" in work.parpm("daemon", "run", check=False).stderr
    status = status_of(work)
    assert status["queue"]["limit"] == 7
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in (Path(socket_path).parent, socket_path)] == [0o700, 0o600]
    work.parpm("daemon", "stop")
    assert has_ended(status["workers"][0]["pid"]) and not os.path.exists(socket_path)
    eventually(lambda: has_ended(status["pid"]))
    assert "no daemon" in work.parpm("daemon", "stop").stdout


def test_twenty_clients_starting_at_once_get_one_daemon(work, background_daemons, monkeypatch):
    monkeypatch.setenv("PARPM_DAEMON_JOBS", "1")
    work.write("a.ll", program_printing(20))
    commands = [[*PARPM, "compile", "--daemon", "a.ll", "-o", f"{number}.o"] for number in range(20)]
    clients = [subprocess.Popen(command, cwd=work.folder, stderr=subprocess.PIPE) for command in commands]
    assert [(client.communicate()[1], client.returncode) for client in clients] == [(b"", 0)] * 20
    (only,) = background_daemons()
    status = status_of(work)
    assert (status["pid"], status["jobs"]["completed"] + status["jobs"]["shared"]) == (only.pid, 20)
    assert len({path.read_bytes() for path in work.folder.glob("*.o")}) == 1
    assert work.output_of("19.o") == "20"


def test_sigterm_finishes_the_compiles_in_flight_and_takes_no_more(start_daemon, work):
    daemon = start_daemon()
    with frozen(worker_pids(daemon)) as (worker,):
        connection = send_compile(daemon, program_printing(9))
        eventually(lambda: daemon.status()["jobs"]["active"])
        daemon.process.terminate()
        eventually(lambda: not daemon.socket.exists())
        assert daemon.process.poll() is None
    assert printed_by(work, replies(connection)[-1]["output"]) == "9"
    assert daemon.process.wait() == 0 and has_ended(worker)


def test_a_second_signal_stops_without_draining(start_daemon):
    daemon = start_daemon()
    with frozen(worker_pids(daemon)) as (worker,), send_compile(daemon, program_printing(9)):
        eventually(lambda: daemon.status()["jobs"]["active"])
        daemon.process.terminate()
        eventually(lambda: not daemon.socket.exists())
        daemon.process.send_signal(signal.SIGINT)
        assert daemon.process.wait() == 0 and has_ended(worker)
    assert daemon.log.read_text() == ""


def test_sigquit_stops_without_draining(start_daemon):
    daemon = start_daemon()
    with frozen(worker_pids(daemon)) as (worker,), send_compile(daemon, program_printing(9)):
        eventually(lambda: daemon.status()["jobs"]["active"])
        daemon.process.send_signal(signal.SIGQUIT)
        assert daemon.process.wait() == 128 + signal.SIGQUIT and has_ended(worker)
    assert (daemon.log.read_text(), daemon.socket.exists()) == ("", False)


def test_after_sigkill_nothing_is_left_and_the_waiting_client_starts_another(work, monkeypatch):
    monkeypatch.setenv("PARPM_DAEMON_JOBS", "1")
    work.parpm("daemon", "start")
    client, killed = parpm.DaemonClient(), status_of(work)
    worker = killed["workers"][0]["pid"]
    scratch = Path(psutil.Process(worker).cmdline()[-1])
    work.write("a.ll", program_printing(6))
    with frozen([worker]):
        waiting = subprocess.Popen([*PARPM, "compile", "--daemon", "a.ll"], cwd=work.folder, stderr=subprocess.PIPE)
        eventually(lambda: client.status()["jobs"]["active"])
        os.kill(killed["pid"], signal.SIGKILL)
    assert (waiting.communicate()[1], waiting.returncode) == (b"", 0)
    assert work.output_of("a.o") == "6"
    assert client.status()["pid"] != killed["pid"]
    eventually(lambda: has_ended(worker) and not scratch.exists())


def test_a_client_waits_out_a_dying_daemon_whose_socket_and_lock_outlast_its_connections(
    work, socket_path, monkeypatch
):
    monkeypatch.setenv("PARPM_DAEMON_JOBS", "1")
    work.write("a.ll", program_printing(6))
    dying = Listener(socket_path)
    dying.socket.settimeout(120)
    client = subprocess.Popen([*PARPM, "compile", "--daemon", "a.ll"], cwd=work.folder, stderr=subprocess.PIPE)
    with closing(dying._lock), dying.socket:
        for _ in range(3):
            dying.socket.accept()[0].close()
    assert (client.communicate()[1], client.returncode) == (b"", 0)
    assert work.output_of("a.o") == "6"
    assert status_of(work)["jobs"]["completed"] == 1


def test_an_idle_daemon_exits_however_often_it_is_asked_for_its_status(work, background_daemons):
    work.parpm("daemon", "start", "-j", "1", "--idle-exit", "1", check=False)

    def is_gone():
        try:
            return not parpm.DaemonClient().status()
        except parpm.DaemonUnavailable:
            return not background_daemons()

    eventually(is_gone)
    assert Path(os.environ["PARPM_SOCKET"] + ".log").read_text() == ""


def test_a_daemon_whose_socket_is_deleted_exits(start_daemon):
    daemon = start_daemon()
    daemon.socket.unlink()
    assert daemon.process.wait() == 0


def test_a_daemon_that_cannot_start_means_a_notice_and_a_local_compile(work):
    occupied = work.write("not-a-socket", "keep me")
    environment = {"PARPM_SOCKET": f"{occupied}/socket"}
    done = work.parpm("compile", "--daemon", "-", input=program_printing(4).decode(), env=environment)
    assert done.stderr.startswith("parpm: note: compiling without the daemon: ") and done.stderr.count("\n") == 1
    assert work.output_of("a.o") == "4"


def test_the_daemon_never_replaces_a_file_that_is_not_a_socket(work, socket_path):
    Path(socket_path).parent.mkdir(mode=0o700)
    Path(socket_path).write_text("keep me")
    done = work.parpm("daemon", "start", check=False)
    assert done.returncode == 1 and "is not a socket" in done.stderr
    assert Path(socket_path).read_text() == "keep me"


@pytest.mark.parametrize(
    ("flags", "environment", "message"),
    [
        (["--deadline", "soon"], {}, "--deadline must be a number of seconds, not 'soon'"),
        (["-j", "0"], {}, "--jobs must be a number from 1"),
        ([], {"PARPM_DAEMON_WORKER_MEMORY": "lots"}, "PARPM_DAEMON_WORKER_MEMORY must be a size"),
        ([], {"PARPM_SOCKET": "x" * 120}, "over the limit of 107 bytes"),
    ],
)
def test_a_bad_setting_is_named(work, flags, environment, message):
    done = work.parpm("daemon", "start", *flags, env=environment, check=False)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1


@pytest.fixture
def other_parpm(work):
    """The environment for a copy of parpm that a test may edit."""
    for package in (parpm, parpm_workers):
        shutil.copytree(package.__path__[0], work.folder / "copy" / package.__name__)
    return {"PYTHONPATH": str(work.folder / "copy")}


def assert_compiles_locally(daemon, work, environment, reason):
    before = daemon.status()["jobs"]["completed"]
    work.write("a.ll", program_printing(3))
    assert reason in work.parpm("compile", "--daemon", "a.ll", env=environment).stderr
    assert work.output_of("a.o") == "3"
    assert daemon.status()["jobs"]["completed"] == before


@pytest.mark.parametrize(
    ("file", "addition", "reason"),
    [
        ("version.py", "__version__ = '99.0'", f"the daemon runs parpm {parpm.__version__}"),
        ("driver/flow.py", "# edited", "the daemon runs other parpm code"),
        ("daemon/protocol.py", "PROTOCOL_VERSION = 2", "does not speak version 2"),
    ],
)
def test_a_client_of_another_version_compiles_locally(daemon, work, other_parpm, file, addition, reason):
    with (work.folder / "copy/parpm" / file).open("a") as source:
        print(addition, file=source)
    assert_compiles_locally(daemon, work, other_parpm, reason)


def test_a_client_whose_plugins_would_import_other_code_compiles_locally(daemon, work):
    assert_compiles_locally(daemon, work, {"PYTHONPATH": str(work.folder)}, "another environment or PYTHONPATH")


def test_a_daemon_makes_way_when_parpm_is_upgraded_under_it(work, other_parpm, monkeypatch):
    monkeypatch.setenv("PARPM_DAEMON_JOBS", "1")
    work.parpm("daemon", "start", env=other_parpm)
    old = status_of(work)
    work.write("copy/parpm/version.py", "__version__ = '99.0'\n")
    work.write("a.ll", program_printing(3))
    assert work.parpm("compile", "--daemon", "a.ll", env=other_parpm).stderr == ""
    new = status_of(work)
    assert (new["version"], new["jobs"]["completed"]) == ("99.0", 1)
    eventually(lambda: has_ended(old["pid"]))


@pytest.mark.parametrize("which", ["-S", ""], ids=["soft", "hard"])
def test_the_limits_of_the_client_that_started_the_daemon_reach_no_other(work, monkeypatch, which):
    monkeypatch.setenv("PARPM_DAEMON_JOBS", "1")
    work.write("small.ll", program_printing(1))
    work.write("large.ll", "@table = global <{ i8, [3000000 x i8] }> <{ i8 1, [3000000 x i8] zeroinitializer }>")
    command = [*PARPM, "compile", "--daemon", "--no-cache"]
    assert work.run("sh", "-c", f'ulimit {which} -f 1000; exec "$@"', "sh", *command, "small.ll").stderr == ""
    first = status_of(work)["pid"]
    assert work.run(*command, "large.ll").stderr == ""
    assert (status_of(work)["pid"] == first) == (which == "-S")


def test_a_client_replaces_the_daemon_that_it_started_itself(work, monkeypatch):
    monkeypatch.setenv("PARPM_DAEMON_JOBS", "1")
    plugin = """
import os, pathlib, psutil, signal
from parpm.plugin import ModulePass, Point
class Fatal(ModulePass):
    at, cacheable = Point.EARLIEST, False
    def run(self, module, context):
        if not (mark := pathlib.Path("killed")).exists():
            daemon = psutil.Process().parent().ppid()
            mark.write_text(str(daemon))
            os.kill(daemon, signal.SIGKILL)
"""
    work.write("a.ll", program_printing(6))
    assert work.parpm("compile", "--daemon", "--plugin", work.write("fatal.py", plugin), "a.ll").stderr == ""
    assert status_of(work)["pid"] != int((work.folder / "killed").read_text())
    assert work.output_of("a.o") == "6"


def test_a_frozen_daemon_keeps_one_client_waiting_and_can_be_stopped(start_daemon, monkeypatch):
    daemon = start_daemon()
    monkeypatch.setattr(protocol, "SILENCE_SECONDS", 1)
    pid, client = daemon.status()["pid"], parpm.DaemonClient()
    with frozen([pid]):
        for words in ("was silent", "still silent"):
            with pytest.raises(parpm.DaemonUnavailable, match=words):
                client.compile(program_printing(1))
    monkeypatch.setattr(protocol, "SILENCE_SECONDS", 30)
    daemon.status()
    assert client.compile(program_printing(2)).output
    monkeypatch.setattr(protocol, "SILENCE_SECONDS", 1)
    with frozen([pid]):
        assert stop(str(daemon.socket)) == pid
    eventually(lambda: has_ended(pid))


def test_a_daemon_that_a_compile_starts_keeps_a_temporary_folder_with_a_colon(work):
    (folder := work.folder / "10:30").mkdir()
    work.parpm("compile", "--daemon", work.write("a.ll", "@x = global i8 0"), env={"TMPDIR": "10:30"})
    assert list(folder.glob("parpm-*"))
