"""A job and its outcome. Both are plain data, so every pool runs the same code."""

from collections.abc import Callable
from typing import NamedTuple, NoReturn, Protocol


class Job(NamedTuple):
    request: object
    """What is to be done, which only the code that runs jobs understands."""
    subject: str
    """What the job works on, in words for an error message."""
    reads: dict[str, str]
    writes: dict[str, str]
    portable: bool = False
    """Whether its outcome and the files that it `writes` follow from its request and the files that it `reads`.

    Such a job can be cached or sent to another machine. Any other may use other files too.
    """
    isolation_key: str = ""
    """Identifies what the job leaves in a process. All of a worker's jobs have the same key."""
    variant: str = ""
    """Which set-up its worker must have been started with."""
    kind: str = ""
    """Jobs of one kind take about as much memory."""


class Outcome(NamedTuple):
    reply: object
    repeatable: bool
    """Whether the same job would give this outcome again."""
    printed: str = ""
    spent: bool = False
    """Whether the worker process is better replaced than kept."""
    leaves_state: bool = False
    """The job may have left more in its process than its isolation key covers."""
    overrun: int = 0
    """By how many bytes the job passed the pool's budget, although it ran alone."""


class Code(Protocol):
    """The module that runs jobs."""

    def prepare(self) -> None:
        """Called once in a fork server, so that its workers start warm. It must start no thread."""

    def serve(self, job: Job, reply: Callable[[Outcome], None], give_up: Callable[[Outcome], NoReturn]) -> None:
        """Calls one of the two. After `give_up` the process or thread runs nothing more."""


class WorkerSpec(NamedTuple):
    """What a pool is told about its jobs. The functions travel to other machines by name."""

    code: str
    """The name of a module that is a `Code`."""
    environment: Callable[[str], dict[str, str]]
    """Gives the environment of a worker process for a variant."""
    counterpart: Callable[[str], str]
    """This machine's variant for another machine's."""
    identity: Callable[[str], str]
    """All that must be equal on two machines for them to give the same outcomes."""
    revision: Callable[[], object]
    """The state of the code on disk, as plain data. Pools share a fork server only if this is equal."""
    info: Callable[..., None]
    debug: Callable[..., None]


class PoolError(Exception):
    """The message names the cause in the user's terms."""


class JobCrashed(PoolError):
    """A job killed two workers in a row. `how` is the second one's end, such as SIGSEGV."""

    def __init__(self, message: str, how: str = "") -> None:
        super().__init__(message)
        self.how = how
