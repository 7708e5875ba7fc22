"""What every back end offers the coordinator."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from parpm.errors import ParpmError
from parpm_workers.job import Job, Outcome
from parpm_workers.pools.turns import Turns


class Pool(ABC):
    """Workers, started when first needed, and a folder in which their jobs exchange files."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.turns = Turns(size)
        try:
            self.scratch = Path(tempfile.mkdtemp(prefix="parpm-"))
        except OSError as error:
            raise ParpmError(f"cannot make a temporary folder: {error.strerror or error}") from error

    def turn(self, holder: Hashable, priority: float) -> AbstractAsyncContextManager[None]:
        """The right to `run` one job at a time."""
        return self.turns.take(holder, priority)

    @abstractmethod
    async def run(self, job: Job) -> Outcome:
        """Run a job during a turn."""

    @abstractmethod
    def warm_up(self) -> None:
        """Start the workers now, since a fan-out is likely to follow."""

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
