"""What goes into a compile and what comes out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from parpm.errors import Diagnostic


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
