"""What every back end offers."""

import math
import shutil
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from pathlib import Path

from parpm_workers.job import Job, Outcome
from parpm_workers.pools.turns import Turns

job_directory: ContextVar[str | None] = ContextVar("job_directory", default=None)
"""Where worker processes run the jobs of this task and its children. None means this process's directory."""


class Pool(ABC):
    """Workers, started when first needed, and a folder in which their jobs exchange files."""

    def __init__(self, size: int, scratch: Path) -> None:
        self.size, self.scratch, self.turns = size, scratch, Turns(size)

    def turn(self, holder: Hashable, priority: float) -> AbstractAsyncContextManager[None]:
        """The right to `run` one job at a time."""
        return self.turns.take(holder, priority)

    def room(self) -> int:
        """How many jobs that stay on this machine could start now. At least 1."""
        return max(1, self.turns.free)

    def memory_for_jobs(self) -> float:
        """The bytes that those on this machine may take together."""
        return math.inf

    @abstractmethod
    async def run(self, job: Job) -> Outcome:
        """Run a job during a turn."""

    @abstractmethod
    def warm_up(self, variant: str) -> None:
        """Start the workers now, since a fan-out is likely to follow."""

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
