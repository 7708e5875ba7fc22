"""Which LLVM does the work, and that several never mix."""

import json
import os
import re
from pathlib import Path

import pytest

from bench.support.commands import llvm_tool
from parpm.llvm.toolchains.choice import NoToolchain, choose_toolchain, find_toolchain
from parpm.llvm.toolchains.installed import library_of
from parpm.llvm.toolchains.kits import kit_folder
from parpm.llvm.toolchains.preferred import prefer
from parpm.llvm.toolchains.toolchain import named_toolchain
from tests.frontends.harness import SPLIT, Launcher
from tests.programs import many_functions

RUSTS = "libLLVM.so.22.1-rust-1.96.0-stable"


@pytest.fixture
def kits(tmp_path, monkeypatch):
    """Makes the folders of downloads. Choosing opens no library, so theirs are empty."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PARPM_LLVM", "conda")

    def make(*names):
        for name in names:
            (kit_folder(name) / "lib/rustlib").mkdir(parents=True)
            (kit_folder(name) / "lib" / (RUSTS if name == "fast" else f"libLLVM.so.{name.split('-')[1]}.1")).touch()
            (kit_folder(name) / ".complete").touch()

    return make


@pytest.mark.parametrize(
    ("installed", "chosen"),
    [
        ("llvm-21 llvm-22 llvm-23", {None: 22, 14: 22, 21: 21, 22: 22, 23: 23}),
        ("llvm-21 llvm-23", {None: 23, 19: 23, 21: 21, 22: 23}),
        ("llvm-21", {None: 21, 19: 21}),
        ("llvm-22-dev", {21: 22, 22: 22}),
    ],
)
def test_the_producer_picks_among_the_installed(kits, installed, chosen):
    kits(*installed.split())
    assert {producer: choose_toolchain(producer).major for producer in chosen} == chosen
    with pytest.raises(NoToolchain, match="21 to 23, not 24"):
        choose_toolchain(24, download=True)


def test_the_variable_then_the_users_choice_then_the_compilers_own(kits, monkeypatch, capsys):
    kits("fast", "llvm-22", "llvm-23")
    monkeypatch.delenv("PARPM_LLVM")
    fast, own, newer = (named_toolchain(kit_folder(name), "") for name in ("fast", "llvm-22", "llvm-23"))
    assert choose_toolchain(22, own) == own
    prefer(fast)
    assert [choose_toolchain(22, own), choose_toolchain(23, newer)] == [fast, newer]
    assert choose_toolchain(22, own, native_plugins=True) == own and "native plugins" in capsys.readouterr().err
    monkeypatch.setenv("PARPM_LLVM", str(newer.prefix))
    assert choose_toolchain(22, own) == newer


def test_a_compilers_library_is_found_through_the_loader():
    assert library_of(llvm_tool("clang")) == find_toolchain()
    assert library_of("/bin/sh") is library_of("/nowhere") is None


def test_the_library_alone_compiles_and_runs_python_passes(work):
    (work.folder / "llvm/lib").mkdir(parents=True)
    real = find_toolchain().library
    # What it needs lies beside it, in a download.
    for path in real.parent.glob("*.so*") if real.parent.name == "lib" else [real]:
        (work.folder / "llvm/lib" / path.name).symlink_to(path)
    module, env = work.bitcode(work.write("a.c", many_functions(10))), {"PARPM_LLVM": "llvm"}
    plugin = Path(__file__).parents[2] / "examples/plugins/insert_asm.py"
    output, stats = work.compile(module, "--shard-size=200", "--plugin", plugin, env=env)
    assert stats["shards"] > 1 and work.output_of(output) == work.output_of("-O2", "a.c")
    done = work.parpm("compile", module, "--print-after=gvn", env=env, check=False)
    assert done.returncode == 1 and "needs opt" in done.stderr and "apt install llvm-22" in done.stderr


@pytest.mark.system_tools
def test_a_rust_toolchains_folder_is_an_llvm(work):
    sysroot = work.run("rustc", "--print=sysroot").stdout.strip()
    folder = sysroot if list(Path(sysroot).glob("lib/libLLVM.so.2*")) else work.parpm("toolchain", "install", "fast")
    folder = folder if isinstance(folder, str) else folder.stdout.strip()
    assert f"({os.path.realpath(folder)}/lib/libLLVM" in work.parpm("doctor", env={"PARPM_LLVM": folder}).stdout


@pytest.mark.system_tools
def test_one_daemon_and_one_cache_serve_several_versions(work, monkeypatch, tmp_path_factory):
    clangs = {22: llvm_tool("clang")}
    for major in (21, 23):
        clangs[major] = Path(work.parpm("toolchain", "install", f"clang-{major}").stdout.strip(), "bin/clang")
    monkeypatch.delenv("PARPM_LLVM")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
    work.write("a.c", many_functions(4))
    text = work.write("a.ll", "define i32 @f(i32 %x) { ret i32 %x }")
    launcher, producers = Launcher(work), []
    try:
        for clang in [*clangs.values()] * 2:
            for output, settings in (("there.o", {"PARPM_DAEMON": "1"}), ("here.o", {"PARPM_CACHE": "0"})):
                done = launcher.run(clang, "-O2", "-c", "a.c", "-o", output, env=SPLIT | settings)
                assert launcher.was_split() and done.stderr == ""
            assert (work.folder / "there.o").read_bytes() == (work.folder / "here.o").read_bytes()
            # One input and one set of options, so that only the toolchain tells the keys apart.
            work.parpm("compile", text, "--daemon", "--emit=bc", "-o", "a.bc", "--llvm", clang.parent.parent)
            producers.append(int(re.search(rb"(2\d)\.1\.\d", (work.folder / "a.bc").read_bytes())[1]))
        assert json.loads(work.parpm("daemon", "status", "--json").stdout)["jobs"]["completed"] == 12
    finally:
        work.parpm("daemon", "stop", check=False)
    assert producers == [*clangs] * 2
