"""No child outlives the launcher, and nothing that the launcher inherits changes what it does."""

import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest

from tests.daemons import eventually, has_ended
from tests.frontends.harness import EVERY_FILE, SPLIT, clang
from tests.programs import many_functions
from tests.workbench import PARPM


@pytest.mark.parametrize("env", [{}, EVERY_FILE], ids=["passed through", "taken"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_launcher_takes_its_compiler_and_its_files_along(work, launcher, env, number):
    # The compiler waits for ever for this header.
    os.mkfifo(work.folder / "pipe.h")
    work.write("a.c", '#include "pipe.h"\n')
    (temporary := work.folder / "tmp").mkdir()
    environment = {**os.environ, **env, "TMPDIR": str(temporary)}
    process = subprocess.Popen([launcher.script, clang(), "-O2", "-c", "a.c"], cwd=work.folder, env=environment)
    with open(work.folder / "pipe.h", "wb"):
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        process.wait()
        assert any(children) and eventually(lambda: all(has_ended(child.pid) for child in children))
    assert eventually(lambda: not list(temporary.iterdir()))
    assert not (work.folder / "a.o").exists()


def ignore_children():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


@pytest.mark.parametrize("env", [{}, SPLIT], ids=["passed through", "taken"])
def test_an_ignored_sigchld_hides_no_status(work, launcher, env):
    work.write("a.c", many_functions(4))
    launcher.clang("-O2", "-c", "a.c", env=env, preexec_fn=ignore_children)
    assert launcher.was_split() == bool(env)
    assert work.output_of("a.o") == work.output_of("-O2", "a.c")
    work.write("a.c", "nonsense")
    assert launcher.clang("-O2", "-c", "a.c", env=env, preexec_fn=ignore_children, check=False).returncode == 1


@pytest.mark.parametrize("megabytes", range(280, 440, 40))
def test_under_a_memory_limit_a_file_compiles_if_clang_compiles_it(work, launcher, megabytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2)

    work.write("a.c", many_functions(2))
    theirs = work.tool("clang", "-O2", "-c", "a.c", "-o", "plain.o", check=False, preexec_fn=limit)
    ours = launcher.clang("-O2", "-c", "a.c", env={**SPLIT, "PARPM_STRICT": "0"}, check=False, preexec_fn=limit)
    assert "Traceback" not in ours.stderr
    assert theirs.returncode or work.output_of("a.o") == work.output_of("plain.o")


def test_a_launcher_that_cannot_start_a_thread_runs_the_compiler(work, launcher):
    work.write("a.c", many_functions(2))
    code = "import threading; threading.stack_size(1 << 46); from parpm.cli.entry import launcher; launcher()"
    env = launcher.environment({**SPLIT, "PARPM_STRICT": "0"})
    assert work.run(sys.executable, "-c", code, clang(), "-O2", "-c", "a.c", env=env).stderr == ""
    assert "can't start new thread" in launcher.decision()
    assert work.output_of("a.o") == work.output_of("-O2", "a.c")


@pytest.mark.parametrize("command", [["compile", "a.ll"], ["cc", "cc", "-c", "a.c"]])
def test_every_command_reads_a_switch_alike(work, command):
    done = work.run(*PARPM, *command, env={"PARPM_DAEMON": "disabled"}, check=False)
    assert (done.returncode, done.stderr) == (1, "parpm: error: PARPM_DAEMON must be true or false, not 'disabled'\n")
