"""The standard streams, made safe against names that are not text, closed descriptors and full disks."""

import io
import os
import sys
from typing import Any


def prepare_streams() -> None:
    # Python has None for a closed stream. Opened the wrong way round, input and output fail as closed ones do.
    for name, mode, access in (("stdin", "r", os.O_WRONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode, errors="backslashreplace"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A path that is not UTF-8 is printed with its own bytes.
        sys.stdout.reconfigure(errors="surrogateescape")


def drop_unwritable_logs() -> None:
    """For a process that must outlive a full disk or a closed pipe under its standard error."""
    raw = _LossyFile(sys.stderr.fileno(), "w", closefd=False)
    sys.stderr = io.TextIOWrapper(raw, sys.stderr.encoding, "backslashreplace", line_buffering=True)


class _LossyFile(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)
