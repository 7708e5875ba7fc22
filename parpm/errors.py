"""The errors that parpm reports to its user, and the diagnostics that travel with them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Diagnostic(NamedTuple):
    """One message from LLVM or parpm. `output` is what a pass printed, to be shown as it is."""

    severity: Literal["error", "warning", "note", "output"]
    message: str


ONE_CORE = "compiling on one core"


def serial_notice(reason: str) -> Diagnostic:
    return Diagnostic("note", f"{ONE_CORE}: {reason}")


class ParpmError(Exception):
    """A failure whose message names the cause in the user's terms."""

    def __init__(self, message: str, diagnostics: Iterable[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)


class WorkerCrashed(ParpmError):
    """A job killed two workers in a row."""


def first_cause(error: BaseException) -> BaseException:
    """The one exception worth reporting out of a group of concurrent failures."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(KeyboardInterrupt) or error).exceptions[0]
    return error


def cause_of_exit(status: int) -> str:
    """How a process ended, given its status as `subprocess` gives it."""
    import signal  # Deferred: the launcher and the daemon's client count milliseconds.

    if status >= 0:
        return f"exit status {status}"
    # Most real-time signals have no name.
    return next((known.name for known in signal.Signals if known == -status), f"signal {-status}")


def readable(text: bytes) -> str:
    """Bytes from LLVM or a symbol table as text for a message."""
    return text.decode(errors="backslashreplace")
