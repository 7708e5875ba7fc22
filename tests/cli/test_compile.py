"""`parpm compile` on good input."""

import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from parpm.llvm.toolchains.choice import find_toolchain
from tests.programs import many_functions
from tests.workbench import PARPM

SPLIT = ("--shard-size", "300", "--no-cache")


@pytest.fixture
def module(work):
    return work.bitcode(work.write("many.c", many_functions(14)))


def expected_output(work):
    return work.output_of("-O2", "many.c")


@pytest.mark.parametrize("level", "0123sz")
@pytest.mark.usefixtures("warm_workers")
def test_a_split_module_runs_like_clangs(work, module, level):
    compiled, stats = work.compile(module, f"-O{level}", *SPLIT)
    assert stats["shards"] > 2
    assert work.output_of(compiled) == work.output_of(compiled, "-fuse-ld=lld") == expected_output(work)


@pytest.mark.parametrize("flags", [["-O0"], ["-O1"], ["-O2"], ["-O3"], ["-Os"], ["-O2", "-g"]], ids=" ".join)
def test_a_small_module_is_one_shard_and_clangs_object(work, flags):
    module = work.bitcode(work.write("small.c", many_functions(8)), *flags)
    compiled, stats = work.compile(module, flags[0], "-vv", "--log-format", "json")
    work.tool("clang", *flags, "-fPIC", "-c", module, "-o", "clang.o")
    assert stats["shards"] == 1
    assert compiled.read_bytes() == (work.folder / "clang.o").read_bytes()


def test_a_small_module_starts_one_worker(work):
    module = work.bitcode(work.write("small.c", many_functions(3)))
    logs = work.parpm("compile", module, "-j", "8", "-vv", "--log-format", "json").stderr
    assert [json.loads(line)["event"] for line in logs.splitlines()].count("worker_started") == 1


def test_a_large_module_splits_by_default(work):
    compiled, stats = work.compile(work.bitcode(work.write("many.c", many_functions(160))))
    assert stats["shards"] > 1
    assert [stage["barrier"] for stage in stats["stages"]] == [True, False, True, False, True]
    assert work.output_of(compiled) == expected_output(work)


@pytest.mark.parametrize("flags", [[], ["-g"]], ids=["plain", "debug"])
def test_output_depends_on_nothing_but_input_and_options(work, flags):
    module = work.bitcode(work.write("many.c", many_functions(14)), *flags)
    elsewhere = work.folder / "another földer"
    elsewhere.mkdir()
    shutil.copy(module, elsewhere / "renamed.bc")
    ways = [["-j1"], ["-j2"], ["-j7"], ["--backend=thread", "-j3"], ["--backend=serial"]]
    outputs = set()
    for seed, way in enumerate(ways):
        output, stats = work.compile(module, *SPLIT, *way, env={"PYTHONHASHSEED": str(seed)})
        assert stats["shards"] > 2
        outputs.add(output.read_bytes())
    work.parpm("compile", "renamed.bc", *SPLIT, cwd=elsewhere, env={"TMPDIR": str(elsewhere)})
    assert outputs == {(elsewhere / "renamed.o").read_bytes()}


@pytest.mark.usefixtures("warm_workers")
def test_exact_splits_only_code_generation(work, module):
    compiled, stats = work.compile(module, "--exact", *SPLIT)
    assert [stage["name"] for stage in stats["stages"] if not stage["barrier"]] == ["code generation"]
    assert stats["shards"] > 2
    assert work.output_of(compiled) == expected_output(work)


@pytest.mark.parametrize("emit", ["bc", "ll"])
@pytest.mark.parametrize("flags", [[], ["-g"]], ids=["plain", "debug"])
@pytest.mark.usefixtures("warm_workers")
def test_ir_output_is_valid_and_has_the_original_names(work, emit, flags):
    module = work.bitcode(work.write("many.c", many_functions(14)), *flags)
    compiled, stats = work.compile(module, "--emit", emit, *SPLIT, output=f"out.{emit}")
    checked = work.tool("opt", "-passes=verify", "-S", compiled)
    assert stats["shards"] > 2
    assert checked.stderr == ""
    assert not re.search(r"[@!.]parpm[.0-9]", checked.stdout)
    assert checked.stdout.count("distinct !DICompileUnit") == len(flags)
    assert work.output_of(compiled) == expected_output(work)


def test_standard_input_and_output(work, module):
    piped = subprocess.run([*PARPM, "compile", "-", "-o", "-", *SPLIT], input=module.read_bytes(), capture_output=True)
    assert piped.stdout == work.compile(module, *SPLIT)[0].read_bytes()


@pytest.mark.parametrize("name", ["with space.ll", "café.ll", "-dash.ll", "@at,'q\".ll", os.fsdecode(b"\xff.ll")])
@pytest.mark.usefixtures("warm_workers")
def test_text_as_people_save_it(work, module, name):
    text = work.tool("opt", "-S", module).stdout
    clean, stats = work.compile(work.write("clean.ll", text), *SPLIT)
    assert stats["shards"] > 2
    work.write(name, "\ufeff" + text.replace("\n", "\r\n"))
    work.parpm("compile", *SPLIT, f"-o={name}.o", "--", name)
    assert (work.folder / f"{name}.o").read_bytes() == clean.read_bytes()


def test_output_to_a_device_or_through_a_link_leaves_it_in_place(work, module):
    (work.folder / "link.o").symlink_to("real.o")
    work.parpm("compile", module, "-o", "link.o")
    work.parpm("compile", module, "-o", os.devnull)
    assert (work.folder / "link.o").is_symlink()
    assert (work.folder / "real.o").read_bytes().startswith(b"\x7fELF")
    assert not os.path.isfile(os.devnull)


def test_quiet_by_default_and_stats_on_request(work, module):
    quiet = work.parpm("compile", module, *SPLIT)
    assert (quiet.stdout, quiet.stderr) == ("", "")
    table = work.parpm("compile", module, "--stats", *SPLIT).stderr
    assert all(word in table for word in ("inliner", "shards", "utilisation", "critical path", "slowest"))


def test_a_terminal_shows_progress(work):
    module = work.bitcode(work.write("many.c", many_functions(30)))
    script = (
        "import parpm.cli.progress as progress, parpm.cli.main as command; progress._QUIET_SECONDS = 0; command.main()"
    )
    screen, terminal = pty.openpty()
    command = [PARPM[0], "-c", script, "compile", module, "-o", work.folder / "out.o", *SPLIT]
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        with pytest.raises(OSError):
            while True:
                shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 0
    assert b"inliner" in shown


def test_doctor_names_the_llvm_in_use(work):
    assert f"({find_toolchain().library})" in work.parpm("doctor").stdout
