"""Messages from LLVM and parpm, and how they are printed on standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "note", "output"]
Packed = tuple[Severity, str, str]
"""A diagnostic with the name of its class."""


class Diagnostic(NamedTuple):
    """One message from LLVM or parpm. `output` is what a pass printed, to be shown as it is."""

    severity: Severity
    message: str


class PassMessage(Diagnostic):
    """A pass says each thing about one place, so equal words are no repetition."""

    __slots__ = ()


class OneCoreNotice(Diagnostic):
    """Why a module was not split."""

    __slots__ = ()

    @classmethod
    def because(cls, reason: str, severity: Severity = "note") -> "OneCoreNotice":
        return cls(severity, f"compiling on one core: {reason}")


class FewShardsNotice(Diagnostic):
    """Which function bounds the compile of a large module."""

    __slots__ = ()


class CacheNotice(Diagnostic):
    """Why a compile goes without the cache."""

    __slots__ = ()


class MemoryNotice(Diagnostic):
    """That a job has passed the budget."""

    __slots__ = ()


class Remark(Diagnostic):
    """One of LLVM's optimisation remarks."""

    __slots__ = ()


class RemarkRecords(Remark):
    """Optimisation records, as YAML."""

    __slots__ = ()


_KINDS = {
    kind.__name__: kind
    for kind in (PassMessage, OneCoreNotice, FewShardsNotice, CacheNotice, MemoryNotice, Remark, RemarkRecords)
}


def packed(said: Diagnostic) -> Packed:
    return said.severity, said.message, type(said).__name__


def unpacked(severity: Severity, message: str, kind: str) -> Diagnostic:
    return _KINDS.get(kind, Diagnostic)(severity, message)


def show_diagnostics(diagnostics: Iterable[Diagnostic], prefix: str = "") -> None:
    for severity, message in diagnostics:
        sys.stderr.write(message if severity == "output" else f"parpm: {severity}: {prefix}{message}\n")


def show_failure(error: Exception, diagnostics: Sequence[Diagnostic] = ()) -> None:
    show_diagnostics(diagnostics)
    if Diagnostic("error", str(error)) not in diagnostics:
        show_diagnostics([Diagnostic("error", str(error))])
