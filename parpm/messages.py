"""Prints diagnostics and errors on standard error."""

import sys
from collections.abc import Iterable

from parpm.errors import Diagnostic, ParpmError


def show_diagnostics(diagnostics: Iterable[Diagnostic], prefix: str = "") -> None:
    for severity, message in diagnostics:
        sys.stderr.write(message if severity == "output" else f"parpm: {severity}: {prefix}{message}\n")


def show_failure(error: ParpmError, prefix: str = "") -> None:
    show_diagnostics(error.diagnostics, prefix)
    if Diagnostic("error", str(error)) not in error.diagnostics:
        show_diagnostics([Diagnostic("error", str(error))], prefix)
