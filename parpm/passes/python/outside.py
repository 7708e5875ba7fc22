"""Notices when a plugin reaches outside its IR, its options and its own code, which are all that a cache key covers."""

import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from types import FrameType
from typing import Any

import parpm.version
from parpm.passes.bundle import PROVIDED

# What these read raises no audit event.
_UNWATCHABLE = "time datetime random secrets uuid platform socket getpass pwd grp locale resource posix ctypes"
_UNAUDITED = "stat lstat access readlink statvfs getcwd getcwdb getpid getuid geteuid getlogin uname urandom cpu_count"
# Any other audit event counts, so one that a later Python adds does too.
_HARMLESS = (
    *("builtins.id", "sys._getframe", "object.", "compile", "exec", "import", "marshal.", "pickle.", "gc."),
    *("code.", "function.", "array.", "sys.unraisablehook", "sys.excepthook"),
)
_WITNESS = "__parpm_witness__"
_OWN_CODE = os.path.dirname(parpm.version.__file__) + os.sep


class Witness:
    """Records what one bundle's plugins read from outside.

    It never forgets, since a plugin may keep what it has read.
    """

    def __init__(self) -> None:
        self.seen: str | None = None
        self.has_read = False
        _start_watching()

    def watch(self, scope: dict[str, Any]) -> None:
        """Watch the code that has these globals."""
        scope[_WITNESS] = self

    def note(self, what: str, *, only_writes: bool = False) -> None:
        self.seen = self.seen or what
        self.has_read |= not only_writes

    def note_import(self, name: str) -> None:
        """Note the import of a module that is not in the bundle, whether or not it exists."""
        if (top := name.partition(".")[0]) not in PROVIDED or top in _UNWATCHABLE.split():
            self.note(f"imports {top}")


def _witness_of(frame: FrameType | None) -> Witness | None:
    """Return the witness of the nearest plugin on the stack, unless parpm or an import acts on its own account."""
    while frame:
        if isinstance(witness := frame.f_globals.get(_WITNESS), Witness):
            return witness
        if frame.f_code.co_filename.startswith((_OWN_CODE, "<frozen importlib")):
            return None
        frame = frame.f_back
    return None


def _audit(event: str, arguments: tuple[object, ...]) -> None:
    if not event.startswith(_HARMLESS) and (witness := _witness_of(sys._getframe().f_back)):
        subject = arguments[0] if arguments and isinstance(arguments[0], str | bytes | os.PathLike) else ""
        only_writes = event == "open" and isinstance(flags := arguments[2], int) and bool(flags & os.O_WRONLY)
        witness.note(f"calls {event} {os.fsdecode(subject)}".rstrip(), only_writes=only_writes)


def _audited(event: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if witness := _witness_of(sys._getframe().f_back):
            witness.note(event)
        return function(*arguments, **options)

    return call


def _importing(import_module: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(import_module)
    def call(name: str, package: str | None = None) -> Any:
        if witness := _witness_of(sys._getframe().f_back):
            witness.note_import(name)
        return import_module(name, package)

    return call


@cache
def _start_watching() -> None:
    sys.addaudithook(_audit)
    for name in _UNAUDITED.split():
        setattr(os, name, _audited(f"calls os.{name}", original := getattr(os, name)))
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if original in abilities:
                abilities.add(getattr(os, name))
    environment: Any = type(os.environ)
    for name in ("__getitem__", "__iter__", "__len__", "__repr__"):
        setattr(environment, name, _audited("reads the environment", getattr(environment, name)))
    importlib.import_module = _importing(importlib.import_module)
    importlib.util.find_spec = _audited("looks for a module", importlib.util.find_spec)
    importlib.util.module_from_spec = _audited("loads a module by hand", importlib.util.module_from_spec)
