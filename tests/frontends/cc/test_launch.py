"""A build sees the compiler that it asked for: its messages, exit status and files."""

import os
import platform
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.frontends.harness import EVERY_FILE, LAUNCHER_CODE, SPLIT, clang
from tests.programs import many_functions

SMALL = "int answer(void) { return 42; }\n"
LARGE_FRAME = "void use(char *); void f(void) { char b[4096]; use(b); }"
MESSAGES = {
    "front-end warning": ("int f(void) { int unused; return 1; }", "-Wall"),
    "front-end error": ("int f(void) { return missing; }", ""),
    "driver warning": (SMALL, "-lm"),
    "driver error": (SMALL, "-fno-such-flag"),
    "bad assembly": ('void f(void) { __asm__("no_such_instruction"); }', ""),
    "assembly warning": ('void f(void) { __asm__(".warning \\"look\\""); }', "-Werror"),
    "attribute error": ('__attribute__((error("no"))) void g(void); void f(void) { g(); }', ""),
    "attribute warning": ('__attribute__((warning("hm"))) void g(void); void f(void) { g(); }', ""),
    "large frame": (LARGE_FRAME, "-Wframe-larger-than=100"),
    "large frame as an error": (LARGE_FRAME, "-Wframe-larger-than=100 -Werror"),
    "failed pragma": (
        "void g(void); void f(int n) {\n#pragma clang loop vectorize(enable)\nwhile (n--) g(); }",
        "-Werror",
    ),
}
COUNT = {"x86_64": "incl marks(%rip)", "aarch64": "adrp x16, marks; mov w17, 1; str w17, [x16, :lo12:marks]"}
# Something that the plain compiler would leave out, as it would a plugin.
OWN_PASSES = {"PARPM_LLVM_ARGS": "-align-all-functions=7"}


@pytest.mark.parametrize(
    ("case", "env"),
    [
        *((case, EVERY_FILE) for case in MESSAGES),
        *((case, OWN_PASSES) for case in ("front-end error", "bad assembly", "large frame", "large frame as an error")),
    ],
)
@pytest.mark.thorough
def test_messages_and_exit_status_are_clangs(work, launcher, case, env):
    source, flags = MESSAGES[case]
    work.write("a.c", source)
    command = ["-O2", *flags.split(), "-c", "a.c"]
    ours = launcher.clang(*command, env=env, check=False)
    assert (work.folder / "a.o").exists() == (ours.returncode == 0)
    theirs = work.tool("clang", *command, check=False)
    assert theirs.stderr
    assert (ours.returncode, ours.stdout, ours.stderr) == (theirs.returncode, theirs.stdout, theirs.stderr)


def test_a_terminal_gets_coloured_messages(work, launcher):
    work.write("a.c", MESSAGES["front-end warning"][0])
    ours, theirs = pty.openpty()
    environment = {**os.environ, **launcher.environment(EVERY_FILE), "TERM": "xterm", "NO_COLOR": ""}
    command = [launcher.script, clang(), "-O2", "-Wall", "-c", "a.c"]
    subprocess.run(command, cwd=work.folder, env=environment, stderr=theirs, check=True)
    assert b"\x1b[0;1;35mwarning" in os.read(ours, 4096)
    assert launcher.decision() == "compiled (in one piece)"
    os.close(ours)
    os.close(theirs)


@pytest.mark.usefixtures("warm_workers")
def test_assembly_that_only_the_plain_compiler_accepts_still_compiles(work, launcher):
    work.write("a.c", '__asm__("ldadd w0, w1, [x2]");')
    launcher.clang("--target=aarch64-linux-gnu", "-march=armv8.1-a", "-O2", "-c", "a.c", env=EVERY_FILE)
    assert "ldadd" in work.tool("llvm-objdump", "-d", "a.o").stdout


@pytest.mark.parametrize(
    ("flags", "name"),
    [("-MD", "out dir/x$y.d"), ("-MMD -MP -MF deps -MT other", "deps"), ("-Wp,-MD,kernel.d", "kernel.d")],
)
@pytest.mark.usefixtures("warm_workers")
def test_dependency_files_are_clangs(work, launcher, flags, name):
    work.write("my header.h", "")
    work.write('-a "b"\n.c', '#include <stddef.h>\n#include "my header.h"\n' + SMALL)
    (work.folder / "out dir").mkdir()
    command = ["-O2", *flags.split(), "-c", './-a "b"\n.c', "-o", "out dir/x$y.o"]
    launcher.clang(*command, env=EVERY_FILE)
    assert launcher.decision() == "compiled (in one piece)"
    assert ("FUNC", "GLOBAL", "DEFAULT", "answer") in work.symbols("out dir/x$y.o")
    ours = (work.folder / name).read_text()
    work.tool("clang", *command)
    assert ours == (work.folder / name).read_text()
    assert "header.h" in ours


def test_a_small_file_reaches_the_compiler_with_nothing_slow_imported(work):
    work.write("a.c", SMALL)
    work.write("parpm.toml", "version = 1\njobs = 2\n")

    def imports(code, *arguments):
        report = work.run(sys.executable, "-X", "importtime", "-c", code, *arguments).stderr
        return {line.rpartition("|")[2].strip() for line in report.splitlines()}

    imports(LAUNCHER_CODE, clang(), "--version")
    added = imports(LAUNCHER_CODE, clang(), "-O2", "-c", "a.c") - imports("pass")
    assert (work.folder / "a.o").exists()
    assert "parpm.frontends.cc.command" in added
    assert {name for name in added if not name.startswith("parpm.frontends.")} <= {
        *("parpm.cli.tool_words", "parpm.cli.small_work"),
        "parpm",
        *("parpm.cli", "parpm.cli.entry", "parpm.frontends"),
        *("parpm.support", "parpm.support.errors", "parpm.support.folders", "parpm.support.settings"),
        *("parpm.support.orphans", "_ctypes", "_struct"),
        "parpm.version",
    }


def test_a_short_unity_file_is_split_and_its_parts_are_not(work, launcher):
    (work.folder / "parts").mkdir()
    source = many_functions(20)
    middle = source.index("static unsigned f10(")
    work.write("parts/one.c", source[:middle])
    work.write("parts/two.inc", source[middle:])
    work.write("unity.c", '#include "parts/one.c"\n#  include <two.inc>\n')
    env = {"PARPM_MIN_SIZE": str(len(source) * 3 // 4), "PARPM_SHARD_SIZE": "500"}
    launcher.clang("-O2", "-c", "parts/one.c", env=env)
    assert launcher.decision() == "plain compiler (the source is small)"
    launcher.clang("-O2", "-Iparts", "-c", "unity.c", env=env)
    assert launcher.was_split()
    assert work.output_of("unity.o") == work.output_of("-Iparts", "unity.c")


def test_a_long_file_with_little_code_goes_to_the_plain_compiler(work, launcher):
    work.write("a.c", "// A long licence.\n" * 20_000 + SMALL)
    launcher.clang("-O2", "-c", "a.c")
    assert launcher.decision() == "plain compiler (the module is small)"


@pytest.mark.parametrize("env", [EVERY_FILE, OWN_PASSES], ids=["may fall back", "must not fall back"])
def test_commands_that_generate_no_code_pass_through(work, launcher, env):
    work.write("main.c", "int main(void) { return 7; }")
    work.write("empty.S", "")
    work.tool("clang", "-c", "main.c")
    assert "return 7" in launcher.clang("-E", "main.c", env=env).stdout
    assert "clang version" in launcher.clang("--version", env=env).stdout
    launcher.clang("-O2", "-c", "empty.S", env=env)
    launcher.clang("-O2", "main.o", "-o", "program", env=env)
    assert work.run("./program", check=False).returncode == 7
    assert [line.startswith("plain compiler") for line in launcher.decisions()] == [True] * 4


@pytest.mark.parametrize("flags", ["-c -fsanitize=memory", "-c -flto=thin", "-S", "-nostdlib -shared"])
def test_falling_back_is_an_error_when_it_would_drop_a_plugin(work, launcher, flags):
    work.write("a.c", SMALL)
    work.write("plugin.py", "")
    earlier = work.write("out", "earlier")
    done = launcher.clang("-O2", *flags.split(), "a.c", "-o", "out", env={"PARPM_PLUGINS": "plugin.py"}, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith("parpm: error: cannot apply the plugins")
    assert done.stderr.count("\n") == 1
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_plugin_from_the_configuration_file_reaches_a_small_file(work, launcher, level):
    marker = (Path(__file__).parents[3] / "examples/plugins/insert_asm.py").read_text()
    # As in LLVM, an optional pass leaves the functions of -O0 alone.
    marker = marker.replace("    preserves =", "    optional = False\n    preserves =")
    work.write("mark.py", marker.replace('"nop"', f'"{COUNT[platform.machine()]}"'))
    work.write("parpm.toml", 'version = 1\nplugins = ["mark.py"]\n')
    build = work.folder / "build"
    build.mkdir()
    work.write("a.c", '#include <stdio.h>\nvolatile int marks;\nint main(void) { printf("%d", marks); }')
    assert launcher.clang(level, "-c", "../a.c", cwd=build).stderr == ""
    assert work.output_of("build/a.o") == "1"


def test_a_failing_plugin_fails_the_compile(work, launcher):
    work.write("a.c", SMALL)
    work.write("broken.py", "raise RuntimeError('not today')")
    done = launcher.clang("-O2", "-c", "a.c", env={"PARPM_PLUGINS": "broken.py"}, check=False)
    assert (done.returncode, "not today" in done.stderr, (work.folder / "a.o").exists()) == (1, True, False)


@pytest.mark.parametrize("flags", ["-O0", "-O2 --target=i686-linux-gnu"])
@pytest.mark.usefixtures("warm_workers")
def test_own_settings_reach_files_that_would_otherwise_be_skipped(work, launcher, flags):
    launcher.clang(*flags.split(), "-xc", "-c", "-", "-o", "a.o", env=OWN_PASSES, input=SMALL)
    assert launcher.decision() == "compiled (in one piece)"
    assert re.search(r" \.text .* 128\n", work.tool("llvm-readelf", "--sections", "--wide", "a.o").stdout)


def test_input_that_can_be_read_only_once_is_left_to_the_compiler(work, launcher):
    work.write("a.c", SMALL)
    launcher.clang("-O2", "-xc", "-c", "-", "-o", "piped.o", env=EVERY_FILE, input=SMALL)
    launcher.clang("-c", "a.c", "@/dev/stdin", env=EVERY_FILE, input="-O2 -o listed.o")
    assert work.strong_symbols("piped.o") == work.strong_symbols("listed.o") != []


def test_a_newer_clang_is_left_alone(work, launcher):
    work.write("a.c", SMALL)
    relabel = f'said=$("{clang()}" "$@" 2>&1) || exit; echo "$said" | sed "s/clang version 22/clang version 24/" >&2'
    work.write("newer", f"#!/bin/sh\n{relabel}\n").chmod(0o755)
    launcher.run("./newer", "-O2", "-c", "a.c", env=EVERY_FILE)
    assert launcher.decision() == "plain compiler (parpm reads clang 14 to 23, not 24)"
    assert work.strong_symbols("a.o")


def test_the_plain_compiler_inherits_nothing_from_python(work, launcher):
    # Signals 32 and 33 are the C library's own, and its posix_spawn ignores them.
    report = ["sh", "-c", 'echo "${LC_CTYPE-unset}"; grep SigIgn /proc/self/status | grep -o ".......$"']
    env = {"LANG": "C", "LC_ALL": ""}
    assert launcher.run(*report, env=env).stdout == work.run(*report, env=env).stdout
    assert launcher.run("sh", "-c", "kill -TERM $$", check=False).returncode == -signal.SIGTERM


@pytest.mark.parametrize("command", [["no-such-compiler", "--version"], ["./a.c", "-O2", "-c", "a.c"], []])
def test_a_compiler_that_cannot_run_is_one_error(work, launcher, command):
    work.write("a.c", SMALL)
    done = launcher.run(*command, env={**EVERY_FILE, "PARPM_LOG": ""}, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith("parpm: error: ")
    assert done.stderr.count("\n") == 1


def test_an_unwritable_output_is_reported_by_clang(work, launcher):
    work.write("a.c", SMALL)
    command = ["-O2", "-c", "a.c", "-o", "missing/a.o"]
    ours = launcher.clang(*command, env=EVERY_FILE, check=False)
    assert (ours.returncode, ours.stderr) == (1, work.tool("clang", *command, check=False).stderr)


def test_the_daemon_gives_the_same_object(work, launcher, tmp_path_factory):
    work.write("a.c", many_functions(5))
    launcher.clang("-O2", "-c", "a.c", "-o", "local.o", env={**SPLIT, "PARPM_CACHE": "0"})
    env = {**SPLIT, "PARPM_DAEMON": "1", "PARPM_SOCKET": str(tmp_path_factory.mktemp("daemon") / "socket")}
    try:
        assert launcher.clang("-O2", "-c", "a.c", "-o", "served.o", env=env).stderr == ""
        work.parpm("daemon", "status", env=env)
    finally:
        work.parpm("daemon", "stop", env=env, check=False)
    assert (work.folder / "served.o").read_bytes() == (work.folder / "local.o").read_bytes()
