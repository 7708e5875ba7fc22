"""Collects a module's optimisation records, as LLVM writes them in YAML."""

import ctypes
import os
import weakref

from parpm.llvm.capi import StringRef, llvm, take_error
from parpm.llvm.module import Module
from parpm.support.errors import ParpmError, readable
from parpm_workers.memory_file import memory_file

_STREAM_SIZE = 1024


class Records:
    """Records the remarks of the passes whose names match. The module must run no pass after `text`."""

    def __init__(self, module: Module, passes: str) -> None:
        self._descriptor, stream = memory_file("records"), ctypes.create_string_buffer(_STREAM_SIZE)
        weakref.finalize(self, os.close, self._descriptor)
        # Without a buffer it owns no memory, and needs no destructor.
        llvm.MakeFileStream(stream, self._descriptor, False, True, 0)
        self._kept = (stream, pattern := passes.encode(errors="surrogateescape"), form := b"yaml")
        no_threshold = StringRef(0, 1)
        if error := llvm.RecordRemarks(module.context, stream, _view(pattern), _view(form), False, no_threshold).value:
            raise ParpmError(f"cannot record the remarks of {passes!r}: {readable(take_error(error))}")

    def text(self) -> bytes:
        return os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)


def _view(text: bytes) -> StringRef:
    return StringRef(ctypes.cast(ctypes.c_char_p(text), ctypes.c_void_p), len(text))
