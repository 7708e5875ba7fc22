"""Cache keys. Each covers the program that does the work as well as the work."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import parpm
import parpm_workers
from parpm import packing
from parpm.llvm.toolchain import find_toolchain
from parpm.version import __version__


def key_for(description: object, contents: Iterable[bytes]) -> str:
    digests = [hashlib.sha256(data).digest() for data in contents]
    return hashlib.sha256(packing.pack([_installation(), description, digests])).hexdigest()


@cache
def _installation() -> list[object]:
    """Identifies parpm's code by its text, and LLVM's files, too large to hash each time, by size and date."""
    toolchain = find_toolchain()
    binaries = (toolchain.library, *map(toolchain.tool, ("opt", "ld.lld", "llvm-objcopy")))
    code = hashlib.sha256()
    for package in (parpm, parpm_workers):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            code.update(path.read_bytes())
    return [__version__, code.digest(), [(found.st_size, found.st_mtime_ns) for found in map(os.stat, binaries)]]


@cache
def host_processor() -> list[str]:
    """What `--cpu native` depends on."""
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    return [line for line in first.splitlines() if not line.lower().startswith(("cpu mhz", "bogomips"))]
