"""Puts the end of a process, or of a group of tasks, into one cause."""

import signal


def first_cause(error: BaseException) -> BaseException:
    """The one exception worth reporting out of a group of concurrent failures."""
    while isinstance(error, BaseExceptionGroup):
        error = (error.subgroup(KeyboardInterrupt) or error).exceptions[0]
    return error


def cause_of_exit(status: int) -> str:
    """How a process ended, given its status as `subprocess` gives it."""
    if status >= 0:
        return f"exit status {status}"
    # Most real-time signals have no name.
    return next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
