"""Runs LLVM's command-line tools."""

import os
import subprocess
from pathlib import Path

from parpm.support.children import run_child
from parpm.support.errors import ParpmError, readable


def start_tool(tool: Path, *arguments: str | Path, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    # Symbolising a crash's stack takes seconds and leaves temporary files, and a full disk counts as a crash.
    environment = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}
    return run_child([tool, *arguments], given, env=environment)


def run_tool(tool: Path, *arguments: str | Path, given: bytes = b"") -> bytes:
    """What the tool printed on standard output. Its failure is an error."""
    done = start_tool(tool, *arguments, given=given)
    if done.returncode:
        how = f"was killed by signal {-done.returncode}" if done.returncode < 0 else "failed"
        raise ParpmError(f"{tool.name} {how}: {readable(done.stderr).strip()}".removesuffix(": "))
    return done.stdout
