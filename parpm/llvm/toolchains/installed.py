"""Finds the LLVMs on this machine."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from parpm.llvm.toolchains.kits import KITS, is_installed, kit_folder
from parpm.llvm.toolchains.toolchain import Toolchain, toolchains_at
from parpm.llvm.versions import VERSIONS
from parpm.support.children import run_child


def installed() -> Iterator[Toolchain]:
    """List the system's toolchains, then those that parpm has downloaded, then rustup's. Some may come twice."""
    for prefix in _system_prefixes():
        yield from toolchains_at(prefix)
    yield from downloaded()
    rustup = Path(os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup"))
    for library in sorted(rustup.glob("toolchains/*/lib/libLLVM.so.*-stable"), reverse=True):
        yield from toolchains_at(library)


def downloaded() -> Iterator[Toolchain]:
    for name in filter(is_installed, KITS):
        yield from toolchains_at(kit_folder(name))


def library_of(program: str) -> Toolchain | None:
    """The supported libLLVM that a program is linked with. The dynamic loader says which, and runs nothing."""
    try:
        traced = run_child([program], env={**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"})
    except OSError:
        return None
    found = re.search(rb"(?m)^\tlibLLVM\S* => (.*) \(0x\w+\)$", traced.stdout)
    return next(iter(toolchains_at(Path(os.fsdecode(found[1])).resolve())), None) if found else None


def _system_prefixes() -> Iterator[Path]:
    for major in VERSIONS:
        yield from map(Path, (f"/usr/lib/llvm-{major}", f"/usr/lib64/llvm{major}"))
    yield from map(Path, ("/usr/local", "/usr"))
    names = [*(f"opt-{major}" for major in VERSIONS), "opt", "clang"]
    yield from (Path(tool).resolve().parent.parent for tool in map(shutil.which, names) if tool)
