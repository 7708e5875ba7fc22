"""Real build systems, with one setting changed."""

import os
import sys
from pathlib import Path

import pytest

from tests.frontends.harness import clang
from tests.programs import many_functions

pytestmark = pytest.mark.system_tools

ENV = {"PARPM_MIN_SIZE": "4000", "PARPM_SHARD_SIZE": "300", "PARPM_JOBS": "2"}
MAKEFILE = """CFLAGS = -O2 -MMD
program: big.o small.o
\t$(CC) $^ -o $@
-include *.d
"""
CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.16)
project(sample CXX)
add_executable(program main.cpp words.cpp)
"""
WORDS = """#include <map>
#include <string>
#include "greeting.h"
static std::map<std::string, int> counts{{GREETING, 1}};
std::string words() {
  try { throw counts.begin()->first; } catch (const std::string &word) { return word; }
}
"""


@pytest.fixture(autouse=True)
def sources(work, launcher, monkeypatch):
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(work.folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    work.write("greeting.h", '#define GREETING "hello"\n')
    greet = "__attribute__((constructor)) static void greet(void) { puts(GREETING); }\n"
    work.write("big.c", '#include "greeting.h"\n' + many_functions(12) + greet)
    work.write("small.c", "int small;\n")


def split_sources(launcher):
    return [line for line in launcher.decisions() if " shards): " in line]


def check_build_and_rebuild(work, launcher, build, program, env=ENV):
    work.run(*build, env=launcher.environment(env))
    assert len(split_sources(launcher)) == 1
    assert work.run(program).stdout.startswith("hello")

    work.run(*build, env=launcher.environment(env))
    assert launcher.decisions() == []

    work.write("greeting.h", '#define GREETING "changed"\n')
    work.run(*build, env=launcher.environment(env))
    decisions = launcher.decisions()
    assert not any(line.endswith("small.c") for line in decisions)
    assert sum(" shards): " in line for line in decisions) == 1
    assert work.run(program).stdout.startswith("changed")
    return decisions


def test_make_with_its_jobserver(work, launcher):
    work.write("Makefile", MAKEFILE)
    decisions = check_build_and_rebuild(work, launcher, ["make", "-j2", f"CC=parpm cc {clang()}"], "./program")
    assert not any(line.startswith("one worker") for line in decisions)


def test_cmake_and_ninja_with_a_cpp_unity_build(work, launcher):
    work.write("CMakeLists.txt", CMAKE_PROJECT)
    work.write("words.cpp", WORDS)
    work.write(
        "main.cpp", "#include <cstdio>\n#include <string>\nstd::string words();\nint main() { puts(words().c_str()); }"
    )
    settings = (
        "BUILD_TYPE=RelWithDebInfo",
        "UNITY_BUILD=ON",
        f"CXX_COMPILER={clang()}++",
        "CXX_COMPILER_LAUNCHER=parpm;cc",
    )
    work.run("cmake", "-GNinja", "-Bbuild", *(f"-DCMAKE_{setting}" for setting in settings))
    env = {**ENV, "PARPM_MIN_SIZE": "1000"}
    check_build_and_rebuild(work, launcher, ["ninja", "-Cbuild"], "build/program", env)


def test_meson(work, launcher):
    work.write("meson.build", "project('sample', 'c')\nexecutable('program', 'big.c', 'small.c')\n")
    work.run("meson", "setup", "--buildtype=release", "build", env={"CC": f"parpm cc {clang()}"})
    check_build_and_rebuild(work, launcher, ["ninja", "-Cbuild"], "build/program")


def test_ccache_calls_the_launcher_only_on_a_miss(work, launcher):
    env = launcher.environment({**ENV, "CCACHE_DIR": str(work.folder / "ccache"), "CCACHE_PREFIX": "parpm-cc"})
    for expected in (1, 0):
        work.run("ccache", clang(), "-O2", "-MD", "-c", "big.c", "-o", "big.o", env=env)
        assert len(split_sources(launcher)) == expected
        assert work.output_of("big.o") == work.output_of("big.c")
        (work.folder / "big.o").unlink()


def test_gcc_runs_unchanged_unless_plugins_would_be_lost(work, launcher):
    launcher.run("gcc", "-O2", "-c", "big.c", env=ENV)
    assert launcher.decision() == "plain compiler (the compiler is not clang)"
    plugins = {"PARPM_PLUGINS": "plugin.py"}
    assert "the compiler is not clang" in launcher.run("gcc", "-c", "small.c", env=plugins, check=False).stderr
    assert "int small" in launcher.run("gcc", "-E", "small.c", env=plugins).stdout
    launcher.run("gcc", "big.o", "-o", "program", env=plugins)
    assert work.run("./program").stdout.startswith("hello")
