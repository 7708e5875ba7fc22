"""Messages from LLVM and parpm, and how they are printed on standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

ONE_CORE = "compiling on one core"


class Diagnostic(NamedTuple):
    """One message from LLVM or parpm. `output` is what a pass printed, to be shown as it is."""

    severity: Literal["error", "warning", "note", "output"]
    message: str


class PassMessage(Diagnostic):
    """A pass says each thing about one place, so equal words are no repetition."""

    __slots__ = ()


def serial_notice(reason: str) -> Diagnostic:
    return Diagnostic("note", f"{ONE_CORE}: {reason}")


def show_diagnostics(diagnostics: Iterable[Diagnostic], prefix: str = "") -> None:
    for severity, message in diagnostics:
        sys.stderr.write(message if severity == "output" else f"parpm: {severity}: {prefix}{message}\n")


def show_failure(error: Exception, diagnostics: Sequence[Diagnostic] = ()) -> None:
    show_diagnostics(diagnostics)
    if Diagnostic("error", str(error)) not in diagnostics:
        show_diagnostics([Diagnostic("error", str(error))])


def is_record(said: Diagnostic) -> bool:
    """Whether it holds optimisation records, as YAML."""
    return said.severity == "output" and said.message.startswith("--- !")
