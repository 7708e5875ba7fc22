"""Which files the launcher takes, and where it has to behave as clang does."""

import os
import signal
import subprocess

import pytest

from parpm.frontends import history
from tests.daemons import eventually
from tests.frontends.harness import EVERY_FILE, SPLIT, clang
from tests.programs import many_functions

pytestmark = pytest.mark.thorough

SMALL = "int answer(void) { return 42; }\n"
OWN_PIPELINE = {"PARPM_PASSES": "default<O2>"}
TEMPLATES = """
template <int N> unsigned step(unsigned x, void (*see)(unsigned)) {
  for (unsigned i = 0; i < x % 7; i++) see(x = x * N + i);
  if constexpr (N > 0) return x & 1 ? step<N - 1>(x, see) : step<N / 2>(x + 1, see) + 1;
  return x;
}
unsigned run(unsigned x, void (*see)(unsigned)) { return step<LAST>(x, see); }
"""


def test_a_short_file_is_split_if_its_templates_make_a_large_module(work, launcher):
    work.write("a.cpp", TEMPLATES)
    two, large = {"PARPM_JOBS": "2", "PARPM_REPRODUCIBLE": "0"}, ("-O2", "-DLAST=600", "-c", "a.cpp")
    launcher.clang(*large, env=two)
    assert launcher.was_split()
    split = (work.folder / "a.o").read_bytes()

    os.lockf(cores := history.open_shared("cores"), os.F_LOCK, 200)
    launcher.clang(*large, env=two)
    assert launcher.decision() == "plain compiler (no core is free)"
    launcher.clang(*large, env={"PARPM_MIN_SIZE": "40000"})
    assert (launcher.was_split(), (work.folder / "a.o").read_bytes()) == (True, split)
    work.write("long.cpp", TEMPLATES + " " * 100_000)
    launcher.clang(*large[:-1], "long.cpp", env=two)
    assert launcher.was_split()
    os.close(cores)
    launcher.clang("-O2", "-DLAST=3", "-c", "a.cpp")
    assert launcher.decision() == "plain compiler (the module is small)"


def test_a_small_module_is_parsed_once(work, launcher):
    work.write("a.cpp", '#include "once.h"\n')
    os.mkfifo(work.folder / "once.h")
    # A second parse would wait for a writer for ever.
    with subprocess.Popen(["sh", "-c", "echo 'int answer() { return 42; }' > once.h"], cwd=work.folder):
        launcher.clang("-O2", "-c", "a.cpp", timeout=100)
    assert work.strong_symbols("a.o")


@pytest.mark.parametrize(
    ("name", "seconds", "reason"),
    [("a.c", 9, "the module is small"), ("a.cpp", 0.1, "it was quick last time")],
)
def test_the_last_cost_overrides_the_guess(work, launcher, monkeypatch, name, seconds, reason):
    work.write(name, f"#include <stddef.h>\n{SMALL}")
    command = [clang(), "-O2", "-c", name]
    monkeypatch.chdir(work.folder)
    monkeypatch.setenv("PARPM_REPRODUCIBLE", "0")
    launcher.run(*command)
    guess = launcher.decision()
    assert history.last_cost(command)[0] > 0
    history.remember_cost(command, seconds, is_large=False)
    launcher.run(*command, env={"PARPM_HISTORY": "0"})
    assert launcher.decision() == guess
    launcher.run(*command)
    assert launcher.decision() == f"plain compiler ({reason})" != guess


@pytest.mark.parametrize("flags", ["-lm", "-lm -L. -Wall", "-lm -Werror"])
@pytest.mark.usefixtures("warm_workers")
def test_the_drivers_warnings_keep_their_colour(work, launcher, flags):
    work.write("a.c", SMALL)
    command = ["-O2", "-fdiagnostics-color=always", *flags.split(), "-c", "a.c"]
    ours, theirs = launcher.clang(*command, env=EVERY_FILE, check=False), work.tool("clang", *command, check=False)
    assert "\x1b[" in theirs.stderr
    assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)
    assert launcher.decision().startswith("plain" if ours.returncode else "compiled")


@pytest.mark.parametrize("env", [SPLIT, {**SPLIT, **OWN_PIPELINE}], ids=["may fall back", "must not fall back"])
@pytest.mark.parametrize("line", ['.incbin \\"word.txt\\"', '.include \\"word.s\\"'])
@pytest.mark.usefixtures("warm_workers")
def test_assembly_finds_files_through_the_include_path(work, launcher, env, line):
    (work.folder / "far away").mkdir()
    work.write("far away/word.txt", "found")
    work.write("far away/word.s", '.ascii "found"\n')
    assembly = f'__asm__(".data\\nword: {line}\\n.byte 0\\n.text");'
    work.write("a.c", f"{assembly} extern char word[]; int puts(char *); int main(void) {{ puts(word); }}")
    launcher.clang("-O2", "-w", "-Ifar away", "-c", "a.c", env=env)
    assert work.output_of("a.o") == "found\n"


@pytest.mark.parametrize("source", ["int x = ;", 'void f(void) { __asm__("no_such_instruction"); }'])
def test_a_failed_compile_removes_the_old_object(work, launcher, source):
    work.write("a.c", source)
    stale = work.write("a.o", "stale")
    assert launcher.clang("-O2", "-c", "a.c", env=OWN_PIPELINE, check=False).returncode == 1
    assert not stale.exists()


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.usefixtures("warm_workers")
def test_an_output_that_is_a_link_is_replaced(work, launcher, link):
    work.write("a.c", SMALL)
    link(other := work.write("other", "kept"), work.folder / "a.o")
    launcher.clang("-O2", "-c", "a.c", env=EVERY_FILE)
    assert (launcher.decision(), other.read_text()) == ("compiled (in one piece)", "kept")
    assert work.strong_symbols("a.o")


@pytest.mark.parametrize("name", ["50%2F%%", "a b,c:d=é", "-$(x)'\"\n", os.fsdecode(b"\xff")])
def test_any_folder_serves_for_temporary_files(work, launcher, name):
    (folder := work.folder / name).mkdir()
    work.write("a.c", many_functions(4))
    launcher.clang("-O2", "-g", "-gz", "-c", "a.c", env={**SPLIT, "TMPDIR": str(folder)})
    assert launcher.was_split()
    assert work.output_of("a.o") == work.output_of("a.c")
    assert list(folder.iterdir()) == []


def start_waiting(work, launcher, env):
    """A launcher whose compiler is reading a header from this pipe."""
    work.write("a.c", '#include "pipe.h"\n')
    os.mkfifo(work.folder / "pipe.h")
    command = [launcher.script, clang(), "-O2", "-c", "a.c"]
    process = subprocess.Popen(command, cwd=work.folder, env={**os.environ, **env}, stderr=subprocess.PIPE)
    return process, (work.folder / "pipe.h").open("w")


def test_a_killed_launcher_leaves_no_folder(work, launcher):
    (folder := work.folder / "temporary").mkdir()
    process, pipe = start_waiting(work, launcher, {**EVERY_FILE, "TMPDIR": str(folder)})
    with process, pipe:
        assert list(folder.iterdir())
        process.kill()
        eventually(lambda: not list(folder.iterdir()))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_plain_compiler(work, launcher, number):
    process, pipe = start_waiting(work, launcher, {})
    with process, pipe:
        process.send_signal(number)
        # The pipe for errors closes only once the compiler has gone too.
        assert (process.communicate()[1], process.returncode) == (b"", -number)


@pytest.mark.parametrize("module", ["parpm.frontends.settings", "parpm.cli.streams", "parpm.frontends.cc.planning"])
def test_an_interrupt_during_start_up_prints_nothing(work, launcher, module):
    work.write("a.c", SMALL)
    hook = f"lambda event, given: event == 'import' and given[0] == {module!r} and os.kill(os.getpid(), 2)"
    work.write("sitecustomize.py", f"import os, sys; sys.addaudithook({hook})")
    done = launcher.clang("-O2", "-c", "a.c", env={**EVERY_FILE, "PYTHONPATH": str(work.folder)}, check=False)
    assert (done.returncode in (130, -signal.SIGINT), done.stderr) == (True, "")
