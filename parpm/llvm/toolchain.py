"""Finds the LLVM to use: the one named, an installed one, or one that parpm installs itself."""

import os
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from parpm.support.errors import ParpmError
from parpm.support.folders import user_cache

LLVM_MAJOR = 22
_LIBRARY = f"libLLVM.so.{LLVM_MAJOR}.1"
_TOOLS = ("bin/opt", "bin/ld.lld", "bin/llvm-objcopy")
_DEVELOPMENT = ("bin/clang", "bin/clang++", "include/llvm/Passes/PassBuilder.h")
_SYSTEM_PREFIXES = (f"/usr/lib/llvm-{LLVM_MAJOR}", f"/usr/lib64/llvm{LLVM_MAJOR}", "/usr/local", "/usr")
_ALLOCATORS = ("libmimalloc.so.3", "libmimalloc.so.2", "libjemalloc.so.2")


class Toolchain(NamedTuple):
    """One LLVM installation."""

    prefix: Path

    @property
    def library(self) -> Path:
        wide = self.prefix / "lib64" / _LIBRARY
        return wide if wide.exists() else self.prefix / "lib" / _LIBRARY

    @property
    def binaries(self) -> list[Path]:
        return [self.library, *(self.prefix / tool for tool in _TOOLS)]

    def tool(self, name: str) -> Path:
        path = self.prefix / "bin" / name
        if not path.exists():
            raise ParpmError(f"{name} is missing from the LLVM in {self.prefix}")
        return path

    def allocator(self) -> Path | None:
        """A malloc that runs LLVM faster than glibc's, if the machine has one."""
        multiarch = f"{os.uname().machine}-linux-gnu"
        folders = (self.prefix / "lib", Path("/usr/lib", multiarch), Path("/usr/lib64"))
        return next((path for name in _ALLOCATORS for folder in folders if (path := folder / name).exists()), None)

    def missing(self, development: bool) -> list[Path]:
        parts = _TOOLS + _DEVELOPMENT if development else _TOOLS
        return [path for path in (self.library, *(self.prefix / part for part in parts)) if not path.exists()]


@cache
def find_toolchain(development: bool = False) -> Toolchain:
    """The LLVM in use. With `development`, one that also has clang and LLVM's headers."""
    named = os.environ.get("PARPM_LLVM")
    if named and named != "conda":
        toolchain = Toolchain(Path(named).absolute())
        if missing := toolchain.missing(development):
            raise ParpmError(f"PARPM_LLVM must name the prefix of an LLVM {LLVM_MAJOR}, but {missing[0]} is missing")
        return toolchain
    for prefix in () if named else _installed_prefixes():
        if not Toolchain(prefix).missing(development):
            return Toolchain(prefix)

    prefix = Path(user_cache(f"llvm-{LLVM_MAJOR}{'-dev' if development else ''}"))
    if not (complete := prefix / ".complete").exists():
        from parpm.llvm.install import install  # Deferred: it brings a package manager.

        install(prefix, complete, LLVM_MAJOR, development)
    return Toolchain(prefix)


def _installed_prefixes() -> Iterator[Path]:
    yield from map(Path, _SYSTEM_PREFIXES)
    on_path = (shutil.which(name) for name in (f"opt-{LLVM_MAJOR}", "opt"))
    yield from (Path(opt).resolve().parent.parent for opt in on_path if opt)
