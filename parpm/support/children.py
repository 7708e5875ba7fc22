"""Runs other programs so that none outlives parpm, however it ends."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from parpm.support.orphans import end_with

Command = Sequence[str | os.PathLike[str]]
_SECONDS_TO_TIDY = 5


@contextmanager
def child(command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Takes `Popen`'s options. It ends by SIGTERM, on which LLVM's tools remove what they have half written."""
    with subprocess.Popen(command, preexec_fn=partial(end_with, os.getpid(), signal.SIGTERM), **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(_SECONDS_TO_TIDY)
            except subprocess.TimeoutExpired:
                process.kill()


def run_child(command: Command, given: bytes = b"", **options: Any) -> subprocess.CompletedProcess[bytes]:
    """To its end, with its output captured."""
    pipe = subprocess.PIPE
    with child(command, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
        output, messages = process.communicate(given)
    return subprocess.CompletedProcess(command, process.returncode, output, messages)


def exit_status(returned: int) -> int:
    """As a shell reports a child that a signal has ended."""
    return 128 - returned if returned < 0 else returned
