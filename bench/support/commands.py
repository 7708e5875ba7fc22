"""Find the outside programs that the benchmarks use, and run them."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from parpm.llvm.toolchains.choice import ONLY_DOWNLOADED, choose_toolchain, find_toolchain
from parpm.speedup.measure import Command, CommandFailed, kill_if_running
from parpm.support.errors import ParpmError


class BenchError(ParpmError):
    """Something that a benchmark needs is missing or did not work."""


class CommandTimedOut(CommandFailed):
    """A program ran out of time."""


@functools.cache
def llvm_tool(name: str) -> Path:
    """From the LLVM that PARPM_LLVM names, if that has the tool and a clang, or else from a complete one."""
    named = choose_toolchain() if os.environ.get("PARPM_LLVM", ONLY_DOWNLOADED) != ONLY_DOWNLOADED else None
    own = named.find_tool(name) if named and named.find_tool("clang") else None
    return own or find_toolchain(development=True).tool(name)


def system_tool(name: str) -> Path:
    found = shutil.which(name)
    if found is None:
        raise BenchError(f"{name} is not on PATH; install it and run again")
    return Path(found)


@functools.cache
def version_of(tool: Path) -> str:
    return run([tool, "--version"])


def run(
    command: Command,
    *,
    directory: Path | None = None,
    timeout: float = 1800,
    environment: Mapping[str, str] | None = None,
    given: str | None = None,
) -> str:
    """Return the command's standard output, or raise `CommandFailed`."""
    with subprocess.Popen(
        command,
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL if given is None else subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="backslashreplace",
        process_group=0,
    ) as process:
        try:
            output, errors = process.communicate(given, timeout=timeout)
        except subprocess.TimeoutExpired:
            raise CommandTimedOut(command, f"did not finish in {timeout:g} s") from None
        finally:
            kill_if_running(process)
    if process.returncode != 0:
        raise CommandFailed(command, process.returncode, errors or output)
    return output
