"""What every back end offers the coordinator."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from parpm.errors import ParpmError
from parpm_workers.job import Job, Outcome

if TYPE_CHECKING:
    from parpm_workers.pools.turns import Turns

job_directory: ContextVar[str | None] = ContextVar("job_directory", default=None)
"""Where worker processes run the jobs of this task and its children. None means this process's directory."""


class Pool(ABC):
    """Workers, started when first needed, and a folder in which their jobs exchange files."""

    def __init__(self, size: int) -> None:
        self.size = size
        try:
            self.scratch = Path(tempfile.mkdtemp(prefix="parpm-"))
        except OSError as error:
            raise ParpmError(f"cannot make a temporary folder: {error.strerror or error}") from error

    @cached_property
    def turns(self) -> "Turns":
        from parpm_workers.pools.turns import Turns  # Deferred: a worker can start while trio is being imported.

        return Turns(self.size)

    def turn(self, holder: Hashable, priority: float) -> AbstractAsyncContextManager[None]:
        """The right to `run` one job at a time."""
        return self.turns.take(holder, priority)

    @abstractmethod
    async def run(self, job: Job) -> Outcome:
        """Run a job during a turn."""

    @abstractmethod
    def warm_up(self) -> None:
        """Start the workers now, since a fan-out is likely to follow."""

    def start_first_worker(self) -> None:  # noqa: B027
        """Get ready for a first job, if that takes time. Needs no event loop."""

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
