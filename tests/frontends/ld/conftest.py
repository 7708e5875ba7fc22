"""Links the same objects with lld and with `ld.parpm`."""

import os
import sys
from pathlib import Path

import pytest

from parpm.llvm.toolchains.choice import find_toolchain

FINELY = {"PARPM_MIN_SIZE": "0", "PARPM_SHARD_SIZE": "1", "PARPM_JOBS": "1"}
# Two functions that no inliner merges, so that every program has something to split.
BALLAST = """
__attribute__((noinline, used)) int ballast_one(int x) { return x * 7; }
__attribute__((noinline, used)) int ballast_two(int x) { return x * 9; }
"""


class Links:
    def __init__(self, work, launcher):
        self.work, self.launcher = work, launcher
        self.ballast = self.object("ballast.c", BALLAST)

    def object(self, name, source, *flags, lto="-flto"):
        output = f"{Path(name).stem}.o"
        self.work.tool("clang", "-O2", "-fPIC", lto, *flags, "-c", self.work.write(name, source).name, "-o", output)
        return output

    def native(self, name, source):
        return self.object(name, source, lto="-fno-lto")

    def archive(self, name, *members, flags="rcs"):
        self.work.tool("llvm-ar", flags, name, *members)
        return name

    def plain(self, *words, driver="clang", output="out", **options):
        return self._link(driver, "lld", words, output, **options)

    def parallel(self, *words, driver="clang", output="out", env=None, **options):
        env = self.launcher.environment({**FINELY, **(env or {})})
        return self._link(driver, "parpm", words, output, env=env, **options)

    def agree(self, *words, **options):
        """What both programs print. The link must have been split, and must leave no file but its output."""
        self.plain(*words, **options)
        expected, symbols, files = self.work.run("./out").stdout, self.dynamic_symbols("out"), self.files()
        self.parallel(*words, **options)
        assert self.launcher.was_split()
        assert (self.work.run("./out").stdout, self.dynamic_symbols("out"), self.files()) == (expected, symbols, files)
        return expected

    def dynamic_symbols(self, path):
        lines = self.work.tool("llvm-nm", "-D", path).stdout.splitlines()
        return sorted(line[17:] for line in lines)

    def files(self):
        return sorted(os.listdir(self.work.folder))

    def _link(self, driver, linker, words, output, **options):
        return self.work.tool(
            driver, "-O2", "-flto", f"-fuse-ld={linker}", *words, self.ballast, "-o", output, **options
        )


@pytest.fixture
def links(work, launcher, monkeypatch):
    folders = [Path(sys.executable).parent, find_toolchain().tool("clang").parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    return Links(work, launcher)
