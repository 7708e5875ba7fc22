"""A job and its outcome. Both are plain data, so every pool runs the same code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from parpm.errors import Diagnostic


class Job(NamedTuple):
    kind: str
    arguments: dict[str, Any]
    subject: str
    """What the job works on, in words for an error message."""
    reads: dict[str, str]
    writes: dict[str, str]
    portable: bool = False
    """Its outcome and the files that it `writes` follow from its arguments and the files that it `reads`.

    Such a job can be cached or sent to another machine. Any other may use the compile's whole folder.
    """
    realm: str = ""
    """Identifies what the job leaves in a process: plugin code and flags. A worker only ever serves one realm."""
    lasting_flags: Sequence[str] = ()
    """Those of its compile's LLVM flags that a reset may not undo."""


class Outcome(NamedTuple):
    result: dict[str, Any]
    """With a true `uncacheable` in it, neither the job nor the compile is stored."""
    diagnostics: list[Diagnostic]
    error: str | None

    @classmethod
    def from_data(cls, data: list[Any]) -> "Outcome":
        result, diagnostics, error = data
        return cls(result, [Diagnostic(*fields) for fields in diagnostics], error)
