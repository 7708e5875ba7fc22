"""Has LLVM's own analysis manager answer questions about one function at a time."""

import ctypes
import threading
from functools import cache

from parpm.llvm.capi import Pointer, library, llvm
from parpm.llvm.pass_builder import PassBuilder, room

_thread = threading.local()


class _Managers:
    """LLVM's analysis managers for one thread. Zeroed memory is an empty manager."""

    def __init__(self) -> None:
        self._passes = PassBuilder(None)
        self._loops, self.functions, self._components, self._modules = (room() for _ in range(4))
        builder = self._passes.builder
        llvm.RegisterFunctionAnalyses(builder, self.functions)
        llvm.RegisterModuleAnalyses(builder, self._modules)
        llvm.ConnectAnalysisManagers(builder, self._loops, self.functions, self._components, self._modules, None)


class Queries:
    """LLVM's analysis results for one function. They point into the IR, so call `forget` before that changes."""

    def __init__(self) -> None:
        self.function: Pointer | None = None
        """The function that the stored results describe."""

    def result(self, analysis: str, function: Pointer) -> Pointer:
        """Return the result of the analysis with this C++ class name. The function must be valid."""
        if not hasattr(_thread, "managers"):
            _thread.managers = _Managers()
        if function != self.function:
            self.forget()
            self.function = function
        # The result follows its holder's table of methods.
        holder = llvm.AnalysisResult(_thread.managers.functions, _key(analysis), function)
        return int(holder) + ctypes.sizeof(ctypes.c_void_p)

    def forget(self) -> None:
        if self.function:
            llvm.ClearAnalyses(_thread.managers.functions)
            self.function = None


@cache
def _key(analysis: str) -> Pointer:
    return ctypes.addressof(ctypes.c_char.in_dll(library(), f"_ZN4llvm{len(analysis)}{analysis}3KeyE"))
