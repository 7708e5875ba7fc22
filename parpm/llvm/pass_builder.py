"""Lists passes and prints pipelines as `opt` does, with the library alone. LLVM's flags must be held meanwhile.

Its objects are made in zeroed memory that is larger than any of them, so nothing depends on their layout.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache

from parpm.llvm.capi import Opaque, llvm, take_error
from parpm.llvm.module import Module
from parpm.support.errors import ParpmError, readable
from parpm_workers.memory_file import memory_file

_ROOM = 1 << 14
_turn = threading.Lock()


class PassBuilder:
    """LLVM's `PassBuilder`. It lives as long as the process, since its destructor is not exported."""

    def __init__(self, triple: str | None) -> None:
        self._module, machine = Module(b"", [], keep_names=False), None
        if triple:
            self._module.aim_at({"triple": triple, "codegen_level": 2, "flags": []})
            machine = self._module.machine
        self.builder, self.callbacks, tuning = room(), room(), Opaque()
        llvm.MakeTuningOptions(ctypes.byref(tuning))
        # Zeroed memory is also an absent profile, an absent file system and an empty set of callbacks.
        llvm.MakePassBuilder(self.builder, machine, tuning, room(), self.callbacks, room())


_builder_for = cache(PassBuilder)


def pass_names() -> str:
    """Return the text that `opt --print-passes` prints."""
    with _turn:
        return written(lambda stream: llvm.PrintPassNames(_builder_for(None).builder, stream))


def printed_pipeline(text: str, triple: str) -> str:
    """Return the pipeline with standard pipelines expanded and every parameter spelt out."""
    with _turn:
        made, passes, encoded = _builder_for(triple), room(), text.encode()
        if error := llvm.ParsePipeline(made.builder, passes, encoded, len(encoded)).value:
            raise ParpmError(readable(take_error(error)).strip())
        # A function_ref is a function and its first argument, so a method and its object make one.
        return written(lambda stream: llvm.PrintPipeline(passes, stream, llvm.NameOfPassClass, made.callbacks))


def room() -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(_ROOM)


def written(write: Callable[[object], object]) -> str:
    with os.fdopen(memory_file("passes"), "rb") as file:
        llvm.MakeFileStream(stream := room(), file.fileno(), False, False, 0)
        write(stream)
        llvm.FinishFileStream(stream)
        file.seek(0)
        return readable(file.read())
