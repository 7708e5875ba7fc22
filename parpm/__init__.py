"""A parallel pass manager and compilation service for LLVM IR. The names in `__all__` are its stable Python API."""

from parpm.version import __version__

# Workers and the daemon's client import this package, and have no time for more than they use.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from parpm.api import Compiler, DaemonClient, compile, compile_async
    from parpm.daemon.protocol import DaemonBusy, DaemonUnavailable
    from parpm.loader.library import Library
    from parpm.options import Options
    from parpm.results import Result
    from parpm.support.diagnostics import Diagnostic
    from parpm.support.errors import ParpmError

__all__ = [
    "Compiler", "DaemonBusy", "DaemonClient", "DaemonUnavailable", "Diagnostic", "Library", "Options", "ParpmError",
    "Result", "__version__", "compile", "compile_async",
]  # fmt: skip

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "Library":
            from parpm.loader.library import Library

            return Library
        if name in __all__:
            return getattr(__import__("parpm.api").api, name)
        raise AttributeError(f"module 'parpm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
