"""What goes into a compile and what comes out."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from parpm.support.diagnostics import Diagnostic

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how many of its shards are done, and how many it has."""


class Input(NamedTuple):
    name: str
    """What messages call it."""
    data: bytes


class Result(NamedTuple):
    output: bytes
    diagnostics: Sequence[Diagnostic]
    stats: dict[str, Any]
    """As `--stats-json` writes them."""
    trace: dict[str, Any]
    """As `--trace` writes it."""
