"""A parallel pass manager and compilation service for LLVM IR. The names in `__all__` are its stable Python API."""

from parpm.version import __version__

# Workers and the daemon's client import this package, and have no time for more than they use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from parpm.api import Compiler, DaemonClient, compile, compile_async
    from parpm.daemon.protocol import DaemonBusy, DaemonUnavailable
    from parpm.errors import Diagnostic, ParpmError
    from parpm.options import Options
    from parpm.results import Result

__all__ = [
    "Compiler",
    "DaemonBusy",
    "DaemonClient",
    "DaemonUnavailable",
    "Diagnostic",
    "Options",
    "ParpmError",
    "Result",
    "__version__",
    "compile",
    "compile_async",
]
_HOMES = {
    "parpm.api": ("Compiler", "DaemonClient", "compile", "compile_async"),
    "parpm.daemon.protocol": ("DaemonBusy", "DaemonUnavailable"),
    "parpm.errors": ("Diagnostic", "ParpmError"),
    "parpm.options": ("Options",),
    "parpm.results": ("Result",),
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        import importlib

        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(home), name)
        raise AttributeError(f"module 'parpm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
