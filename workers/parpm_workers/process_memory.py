"""How much memory a process holds."""

import os
from pathlib import Path


def resident_memory(pid: int) -> int:
    """In bytes; 0 for a process that has gone."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0
