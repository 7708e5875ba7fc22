"""Find the outside programs that the benchmarks use, and run them."""

import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from parpm.llvm.toolchain import find_toolchain

Command = Sequence[str | Path]


class BenchError(Exception):
    """Something that a benchmark needs is missing or did not work."""


class CommandFailed(BenchError):
    """A program exited with an error or ran out of time."""

    def __init__(self, command: Command, outcome: str, errors: str = "") -> None:
        super().__init__(f"`{shlex.join(map(str, command))}` {outcome}\n{errors[-3000:]}".rstrip())


class CommandTimedOut(CommandFailed):
    """A program ran out of time."""


@functools.cache
def llvm_tool(name: str) -> Path:
    return find_toolchain(development=True).tool(name)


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
) -> str:
    """Return the command's standard output, or raise `CommandFailed`."""
    with subprocess.Popen(
        command,
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="backslashreplace",
        process_group=0,
    ) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise CommandTimedOut(command, f"did not finish in {timeout:g} s") from None
        finally:
            kill_if_running(process)
    if process.returncode != 0:
        raise CommandFailed(command, f"exited with status {process.returncode}", errors or output)
    return output


def kill_if_running(process: subprocess.Popen[str] | subprocess.Popen[bytes]) -> None:
    """Kill the group that `process` leads, since a compiler driver's children outlive the driver."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
