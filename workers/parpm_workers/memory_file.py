"""Files that live only in memory."""

import ctypes
import os

_CLOSE_ON_EXEC = 1
_libc = ctypes.CDLL(None, use_errno=True)


def memory_file(name: str) -> int:
    """Make a file in memory, and return its descriptor.

    It calls libc, since a Python built for old systems, like conda's, has no `os.memfd_create`.
    """
    descriptor = int(_libc.memfd_create(name.encode(), _CLOSE_ON_EXEC))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def take_text(descriptor: int) -> str:
    """What has been written to the file, which is then empty again."""
    if not (size := os.fstat(descriptor).st_size):
        return ""
    written = os.pread(descriptor, size, 0)
    os.ftruncate(descriptor, 0)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return written.decode(errors="backslashreplace")
