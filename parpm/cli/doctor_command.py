"""`parpm doctor`."""

import argparse
import platform

from parpm.llvm import library_facts
from parpm.llvm.toolchains.allocator import find_allocator
from parpm.llvm.toolchains.download import packages_of
from parpm.llvm.toolchains.in_use import toolchain_in_use
from parpm.llvm.toolchains.kits import FAST, KITS
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.support.folders import compile_cache
from parpm.version import __version__
from parpm_workers.pools.machine import usable_cores

_TOOLS = {
    "opt": ("opt", "native plugins and watching passes"),
    "objcopy": ("llvm-objcopy", "-gz"),
    "linker": ("ld.lld", "full-LTO links"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It downloads nothing. `parpm toolchain list` shows the other LLVMs."


def run(arguments: argparse.Namespace) -> int:
    toolchain = toolchain_in_use()
    facts = {
        "parpm": __version__,
        "python": platform.python_version(),
        "LLVM": f"{library_facts.version()} ({toolchain.library})",
        **{key: toolchain.find_tool(tool) or f"none (needed only for {use})" for key, (tool, use) in _TOOLS.items()},
        "allocator": find_allocator(toolchain) or "the C library's (installing jemalloc makes compiles faster)",
        "workers": usable_cores(),
        "cache": compile_cache(),
    }
    if _could_be_faster(toolchain):
        facts["faster"] = f"{KITS[FAST].summary}: `parpm toolchain install {FAST}`, then `parpm toolchain use {FAST}`"
    for name, value in facts.items():
        print(f"{name:10}{value}")
    return 0


def _could_be_faster(toolchain: Toolchain) -> bool:
    return not toolchain.is_rusts and toolchain.major <= KITS[FAST].major and bool(packages_of(FAST))
