"""`parpm report` claims only a saving that it has measured, and its remedies work."""

import json
import os
import sys
from pathlib import Path

import pytest

from bench.corpus.tree_model import tree_model
from parpm.frontends.build_report import Command
from parpm.frontends.timed_builds import _launchers_delay
from tests.frontends.harness import SPLIT, clang
from tests.programs import many_functions

PROJECT = """cmake_minimum_required(VERSION 3.16)
project(forest C)
if(REMEDY)
  add_compile_options(-flto=full)
  add_link_options(-flto=full -fuse-ld=parpm)
endif()
add_executable(program trees.c)
"""


def report(work, *words, **options):
    return json.loads(work.parpm("report", "--json", *words, **options).stdout)


@pytest.mark.usefixtures("warm_workers")
def test_a_saving_is_the_difference_of_two_timed_builds_of_the_same_files(work, launcher):
    work.write("a.c", many_functions(6))
    # The pause stands for the steps that parpm never sees.
    build = ("sh", "-c", f'echo building; sleep $PAUSE; {launcher.script} {clang()} -O2 -c a.c -o "$OUT"')
    env = {**SPLIT, "OUT": "a.o", "PAUSE": "0"}
    stock = report(work, "--stock", *build, env=env)
    assert ([row["cause"] for row in stock["passed_through"]], stock["timed_build"]) == (["stock"], None)
    expected = work.output_of("a.o")

    timed = report(work, "--", *build, env=env | {"PAUSE": "2"})
    assert (timed["commands"], timed["ways"]["split"]["commands"], work.output_of("a.o")) == (1, 1, expected)
    times = timed["timed_build"]
    assert times["seconds"] > 2 + timed["seconds"]
    assert timed["estimated_seconds_saved"] == times["stock_seconds"] - times["seconds"] < 0
    assert "time lost: " in work.parpm("report").stdout

    other = report(work, *build, env=env | {"OUT": "b.o"})
    assert (other["commands"], other["timed_build"], other["estimated_seconds_saved"]) == (1, None, 0)


@pytest.mark.usefixtures("warm_workers")
def test_a_gain_is_claimed_only_if_it_comes_from_the_commands_that_parpm_took(work, launcher):
    work.write("a.c", many_functions(3))
    work.write("slow", '#!/bin/sh\nsleep "$SLOW"').chmod(0o755)
    split = f"{launcher.script} {clang()} -O2 -c a.c"
    build = ("sh", "-c", f"sleep $PAUSE; {launcher.script} ./slow -o other; {split}")

    def timed(*flags, **env):
        return report(work, *flags, *build, env={**SPLIT, "PAUSE": "0", "SLOW": "0", **env})

    timed()
    timed("--stock", SLOW="2.5")
    lucky = timed()
    assert lucky["timed_build"]["stock_seconds"] > lucky["timed_build"]["seconds"]
    assert (lucky["timed_build"]["seconds_saved"], lucky["estimated_seconds_saved"]) == (None, 0)
    timed("--stock", PAUSE="2.5")
    assert timed()["timed_build"]["seconds_saved"] > 0
    assert timed(PARPM_MIN_SIZE="200000")["timed_build"]["seconds_saved"] is None


def test_a_build_that_fails_or_cannot_start_has_no_time(work, launcher):
    work.write("a.c", "int x;")
    build = ("sh", "-c", f"{launcher.script} {clang()} -c a.c; exit $STATUS")
    work.parpm("report", "--stock", *build, env={"STATUS": "0"})
    failed = work.parpm("report", "--json", *build, env={"STATUS": "3"}, check=False)
    assert (failed.returncode, json.loads(failed.stdout)["timed_build"]) == (3, None)
    assert "cannot run the build './absent'" in work.parpm("report", "./absent", check=False).stderr


def test_the_stock_time_leaves_out_each_launchers_share():
    def command(start):
        return Command("compiler", "a.o", "plain", start, seconds=1, launcher=0.1)

    assert _launchers_delay([command(0), command(2)]) == pytest.approx(0.2)
    assert _launchers_delay([command(0), command(0.05)]) == pytest.approx(0.1)


@pytest.mark.usefixtures("warm_workers")
def test_the_remedies_for_cmakes_ipo_get_its_link_split_within_the_growth_limit(work, launcher, monkeypatch):
    folders = [str(Path(sys.executable).parent), str(Path(clang()).parent), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    # Not static, so that the link is the first to know that each has one caller.
    work.write("trees.c", tree_model(6, depth=6).replace("static ", ""))
    work.write("CMakeLists.txt", PROJECT)
    settings = {"BUILD_TYPE": "Release", "C_COMPILER": clang(), "INTERPROCEDURAL_OPTIMIZATION": "ON"}
    settings |= {"C_COMPILER_LAUNCHER": launcher.script, "EXE_LINKER_FLAGS": "-fuse-ld=lld"}
    work.run("cmake", "-GNinja", "-B", "build", *(f"-DCMAKE_{name}={value}" for name, value in settings.items()))
    said = work.parpm("report", "ninja", "-C", "build").stdout
    assert "-flto=full" in said and "add_compile_options" in said and "min_size" not in said
    expected = work.run("build/program").stdout

    work.run("cmake", "-DREMEDY=ON", "build")
    remedies = {row["cause"]: row["remedy"] for row in report(work, "ninja", "-C", "build")["passed_through"]}
    assert remedies.keys() == {"at-link", "small"}
    assert "-fuse-ld=parpm" in remedies["at-link"] and "min_size" in remedies["small"]
    assert [name for *_, name in work.symbols("build/program") if name.startswith("tree")] == []

    work.write("parpm.toml", "version = 1\nmin_size = 0\nshard_size = 200\ngrowth_limit = 0")
    (work.folder / "build/program").unlink()
    assert report(work, "ninja", "-C", "build")["ways"]["split"]["commands"] == 1
    assert {f"tree{number}" for number in range(6)} <= {name for *_, name in work.symbols("build/program")}
    assert work.run("build/program").stdout == expected
