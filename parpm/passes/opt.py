"""Runs `opt` for what LLVM's C API cannot do: loading native plugins, and watching passes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from parpm.llvm.toolchains.in_use import toolchain_in_use
from parpm.llvm.tools import start_tool
from parpm.support.errors import readable
from parpm_workers.failures import cause_of_exit

_PROGRAM_NAME = re.compile(r"^\S*opt(-\d+)?: (error: )?")
_CRASH_REPORT = "PLEASE submit a bug report"


class OptRun(NamedTuple):
    status: int
    output: bytes
    messages: str
    """What `opt` wrote to standard error."""

    @property
    def failure(self) -> str:
        """The reason why `opt` failed, in one line."""
        said = self.messages.partition(_CRASH_REPORT)[0].splitlines()
        lines = [line for line in said if line.strip() and not line.startswith(("Running ", "Invalidating "))]
        errors = [line for line in lines if re.match(r"LLVM ERROR|error:|\S*opt(-\d+)?: ", line)]
        if errors:
            return _PROGRAM_NAME.sub("", errors[-1])
        if self.status < 0:
            return f"it crashed ({cause_of_exit(self.status)})"
        return lines[-1] if lines else f"it exited with status {self.status}"


def run_opt(pipeline: str, flags: Sequence[str], libraries: Sequence[str], bitcode: bytes = b"") -> OptRun:
    loads = [f"-load-pass-plugin={library}" for library in libraries]
    done = start_tool(
        toolchain_in_use().tool("opt"), *loads, f"-passes={pipeline}", "-disable-verify", *flags, "-", given=bitcode
    )
    return OptRun(done.returncode, done.stdout, readable(done.stderr))
