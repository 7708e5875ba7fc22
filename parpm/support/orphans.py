"""Has the kernel end a child when its parent ends. The launcher imports this for every file."""

# `signal` and `ctypes` each take longer to import than all the rest of a small file's path.
import _ctypes
import _signal  # type: ignore[import-not-found]
import os

_SET_PARENT_DEATH_SIGNAL = 1


class _CFunction(_ctypes.CFuncPtr):
    _flags_ = _ctypes.FUNCFLAG_CDECL


_prctl = _CFunction(_ctypes.dlsym(_ctypes.dlopen(None), "prctl"))  # type: ignore[arg-type]


def end_with(parent: int, signal: int) -> None:
    """Called in a child, before it runs its program. The signal comes when the thread that forked it ends."""
    if signal != _signal.SIGKILL:
        _signal.signal(signal, _signal.SIG_DFL)
        _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [signal])
    _prctl(_SET_PARENT_DEATH_SIGNAL, signal, 0, 0, 0)
    if os.getppid() != parent:
        os._exit(1)
