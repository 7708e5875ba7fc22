"""Under the default settings, a command's way and its bytes follow from its input alone."""

import json
import os
import pty
import subprocess

import pytest

from parpm.frontends import history
from parpm.frontends.settings import load_settings
from parpm.support.errors import ParpmError
from tests.frontends.harness import EVERY_FILE, SPLIT, clang
from tests.programs import many_functions

TEMPLATES = """
template <int N> unsigned f(volatile unsigned *p) { return N ? *p * N + f<N ? N - 1 : 0>(p + *p % N) + *p / 3 : 1; }
unsigned all(volatile unsigned *p) { return f<200>(p); }
"""


@pytest.mark.parametrize(
    ("min_size", "flags", "way"),
    [(3000, "", "compiled ("), (3000, "-g", "compiled ("), (20_000, "", "is not large")],
)
def test_neither_the_load_nor_the_history_changes_the_bytes(work, launcher, monkeypatch, min_size, flags, way):
    work.write("a.cc", TEMPLATES)
    os.mkfifo(work.folder / "tokens")
    tokens, outputs = os.open(work.folder / "tokens", os.O_RDWR), set()
    env = {"PARPM_MIN_SIZE": str(min_size), "PARPM_SHARD_SIZE": "300", "MAKEFLAGS": "-j2 --jobserver-auth=fifo:tokens"}
    command = [clang(), "-O2", "-w", *flags.split(), "-c", "a.cc"]
    monkeypatch.chdir(work.folder)
    for last_cost in (0.01, 100):
        history.remember_cost(command, last_cost, is_large=last_cost > 1)
        launcher.run(*command, env=env)
        assert way in launcher.decision()
        outputs.add((work.folder / "a.o").read_bytes())
        os.write(tokens, b"+")
    os.close(tokens)
    assert len(outputs) == 1


@pytest.mark.parametrize(("flags", "lanes"), [("s -j1", 1), (" -j1 -- A=-j8", 1), ("s", 2), (" -- A=\\ -j1", 2)])
def test_make_with_one_job_gets_one_worker(work, launcher, flags, lanes):
    work.write("a.c", many_functions(6))
    launcher.clang("-O2", "-c", "a.c", env={**SPLIT, "MAKEFLAGS": flags, "PARPM_JOBS": "2", "PARPM_TRACE": "trace"})
    events = json.loads((work.folder / "trace").read_text())["traceEvents"]
    assert len({event["tid"] for event in events if event.get("cat") == "job"}) == lanes


@pytest.mark.parametrize(
    "flag", ["-fdiagnostics-color=auto", "-fno-color-diagnostics", "@off", "-fmacro-prefix-map=color=."]
)
def test_a_terminal_gets_just_what_clang_writes(work, launcher, flag):
    work.write("a.c", "int f(void) { int unused; return 1; }")
    work.write("off", "-fno-color-diagnostics")
    environment, written = {**os.environ, **launcher.environment(EVERY_FILE), "TERM": "xterm", "NO_COLOR": ""}, []
    for start in ([], [launcher.script]):
        ours, theirs = pty.openpty()
        command = [*start, clang(), "-O2", "-Wall", "-lm", flag, "-c", "a.c"]
        subprocess.run(command, cwd=work.folder, env=environment, stderr=theirs, check=True)
        os.write(theirs, b"\0")
        said = b""
        while not said.endswith(b"\0"):
            said += os.read(ours, 4096)
        written.append(said)
        os.close(ours)
        os.close(theirs)
    assert launcher.decision() == "compiled (in one piece)"
    assert written[0] == written[1] and b"unused" in written[0]


def test_a_response_file_that_is_not_utf_8_goes_to_the_compiler(work, launcher):
    work.write("a.c", "int x = VALUE;")
    work.write("flags", "-DVALUE=1".encode("utf-16"))
    launcher.clang("-O2", "@flags", "-c", "a.c", env=EVERY_FILE)
    assert launcher.decision() == "plain compiler (a response file cannot be read ahead of the tool)"


def test_every_pass_through_has_a_cause_and_a_remedy(work, launcher):
    work.write("a.c", "int x;")
    launcher.clang("-O2", "-c", "a.c")
    launcher.clang("-O2", "-flto=thin", "-c", "a.c", env=EVERY_FILE)
    rows = json.loads(work.parpm("report", "--json").stdout)["passed_through"]
    remedies = {row["cause"]: row["remedy"] for row in rows}
    assert "min_size" in remedies["small"] and "-flto=full" in remedies["thin-lto"]


@pytest.mark.parametrize("stranger", ["parpm.toml", "tools", "tools/count.py", "."])
def test_a_settings_file_runs_no_code_that_another_user_could_have_put_there(work, monkeypatch, stranger):
    for folder in ("mine", "shared/tools", "shared/build"):
        (work.folder / folder).mkdir(parents=True)
    work.write("mine/parpm.toml", 'version = 1\nplugins = ["tools/count.py"]\n')
    work.write("shared/tools/count.py", "")
    (work.folder / "shared/parpm.toml").symlink_to("../mine/parpm.toml")
    monkeypatch.chdir(work.folder / "shared/build")
    assert load_settings().plugins == (str(work.folder / "shared/tools/count.py"),)

    # Only root can give a file away.
    theirs, real_stat = (work.folder / "shared" / stranger).lstat(), os.stat

    def stat(*arguments, **options):
        found = real_stat(*arguments, **options)
        return os.stat_result((*found[:4], 65_533, *found[5:])) if os.path.samestat(found, theirs) else found

    monkeypatch.setattr(os, "stat", stat)
    with pytest.raises(ParpmError, match="belongs to another user"):
        load_settings()
    monkeypatch.setenv("PARPM_CONFIG", "../parpm.toml")
    assert load_settings().plugins


def test_a_settings_file_that_anyone_can_change_may_only_tune(work, monkeypatch):
    monkeypatch.chdir(work.folder)
    work.write("parpm.toml", "version = 1\njobs = 3").chmod(0o666)
    assert load_settings().jobs == 3
    work.write("parpm.toml", 'version = 1\nlinker = "evil"')
    with pytest.raises(ParpmError, match="any user can change"):
        load_settings()
