"""What goes into a compile and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from parpm.support.diagnostics import Diagnostic
from parpm.support.measurements import ChromeTrace, Statistics

if TYPE_CHECKING:
    from parpm.llvm.jit.host import HostLibrary
    from parpm.loader.library import Library

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how many of its shards are done, and how many it has."""


class Result(NamedTuple):
    output: bytes
    diagnostics: Sequence[Diagnostic]
    stats: Statistics
    """As `--stats-json` writes them."""
    trace: ChromeTrace
    """As `--trace` writes it."""

    def load(
        self, *, libraries: "Sequence[HostLibrary]" = (), symbols: Mapping[str, object] | None = None
    ) -> "Library":
        """Link the object into this process and run its constructors. The arguments supply what it lacks."""
        from parpm.loader.library import Library  # Deferred: it brings the binding to LLVM.

        return Library(self.output, libraries, symbols or {})
