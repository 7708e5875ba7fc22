"""Tells whether two processes would compile alike: the same parpm code, LLVM and Python environment."""

import os
import sys
from collections.abc import Iterator
from typing import Any

import parpm
import parpm_workers
from parpm.errors import ParpmError
from parpm.llvm.toolchain import find_toolchain
from parpm.version import __version__


def installation() -> dict[str, Any]:
    """Files count by size and date, since a client has no time to read them."""
    toolchain = find_toolchain()
    try:
        binaries = (toolchain.library, *map(toolchain.tool, ("opt", "ld.lld", "llvm-objcopy")))
        code = [entry for package in (parpm, parpm_workers) for entry in _sources(package.__path__[0])]
        # These decide which plugins are installed, and what a plugin's imports find.
        places = [sys.prefix, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
        return {
            "version": __version__,
            "code": sorted(code),
            "LLVM": [_describe(path) for path in binaries],
            "Python": [os.path.realpath(place) for place in places],
        }
    except OSError as error:
        raise ParpmError(f"cannot read {error.filename}: {error.strerror}") from error


def _sources(folder: str) -> Iterator[list[Any]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                yield _describe(entry)
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _sources(entry.path)


def _describe(path: os.PathLike[str]) -> list[Any]:
    found = os.stat(path)
    return [os.path.basename(path), found.st_size, found.st_mtime_ns]
