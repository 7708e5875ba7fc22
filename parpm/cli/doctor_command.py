"""`parpm doctor`."""

import argparse
import platform

from parpm.llvm import capi
from parpm.llvm.toolchain import find_toolchain
from parpm.llvm.tools import run_tool
from parpm.support.errors import readable
from parpm.support.folders import compile_cache
from parpm.version import __version__
from parpm_workers.pools.cores import usable_cores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It installs LLVM if there is none, as a first compile would."


def run(arguments: argparse.Namespace) -> int:
    toolchain = find_toolchain()
    facts = {
        "parpm": __version__,
        "python": platform.python_version(),
        "LLVM": f"{capi.version()} ({toolchain.library})",
        "opt": toolchain.tool("opt"),
        "objcopy": toolchain.tool("llvm-objcopy"),
        "linker": f"{readable(run_tool('ld.lld', '--version')).strip()} ({toolchain.tool('ld.lld')})",
        "allocator": toolchain.allocator() or "the C library's (installing mimalloc makes compiles faster)",
        "workers": usable_cores(),
        "cache": compile_cache(),
    }
    for name, value in facts.items():
        print(f"{name:10}{value}")
    return 0
