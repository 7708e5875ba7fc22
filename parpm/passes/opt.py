"""Runs `opt` for what LLVM's C API cannot do: expanding pipelines, loading plugins, and watching passes."""

import re
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from parpm.errors import cause_of_exit, readable
from parpm.llvm.toolchain import find_toolchain
from parpm.llvm.tools import tool_environment

_PROGRAM_NAME = re.compile(r"^\S*opt(-\d+)?: (error: )?")
_CRASH_REPORT = "PLEASE submit a bug report"


class OptRun(NamedTuple):
    status: int
    output: bytes
    messages: str

    @property
    def failure(self) -> str:
        """Why it failed, in one line."""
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
    command = [str(find_toolchain().tool("opt")), *loads, f"-passes={pipeline}", "-disable-verify", *flags, "-"]
    done = subprocess.run(command, input=bitcode, capture_output=True, env=tool_environment(), check=False)
    return OptRun(done.returncode, done.stdout, readable(done.stderr))
