"""The folder in which a pool's jobs exchange files."""

import tempfile
from pathlib import Path

from parpm_workers.job import PoolError


def make_scratch() -> Path:
    """Its workers remove it if the pool's process is killed."""
    try:
        return Path(tempfile.mkdtemp(prefix="parpm-"))
    except OSError as error:
        raise PoolError(f"cannot make a temporary folder: {error.strerror or error}") from error
