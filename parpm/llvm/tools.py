"""Runs LLVM's command-line tools."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from parpm.errors import ParpmError, readable
from parpm.llvm.toolchain import find_toolchain


def tool_environment() -> dict[str, str]:
    """Symbolising a crash's stack takes seconds and leaves temporary files, and a full disk counts as a crash."""
    return {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1"}


def run_tool(name: str, *arguments: str | bytes | Path, folder: Path | None = None) -> bytes:
    """What the tool printed on standard output."""
    command = [find_toolchain().tool(name), *arguments]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, cwd=folder, env=tool_environment(), check=False
    )
    if done.returncode:
        how = f"was killed by signal {-done.returncode}" if done.returncode < 0 else "failed"
        said = readable(done.stderr).strip()
        if failure := re.search(r"IO failure on output stream: (.*)", said):
            said = f"cannot write to the temporary folder: {failure[1]}"
        raise ParpmError(f"{name} {how}: {said}".removesuffix(": "))
    return done.stdout


def response_file(arguments: Iterable[bytes]) -> bytes:
    """The contents of an `@file` in which every argument stays one word, whatever bytes it holds."""
    return b"".join(b'"%s"\n' % re.sub(rb'(["\\])', rb"\\\1", argument) for argument in arguments)
