"""Links one object with ORC's JITLink, in a session of its own."""

import ctypes
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from functools import cache

from parpm.llvm.capi import Pointer, library, llvm, take_error
from parpm.support.errors import ParpmError, readable

_BACK_ENDS = {"x86_64": "X86", "aarch64": "AArch64"}
_EXPORTED, _STATIC_LOOKUP, _ALL_SYMBOLS, _REQUIRED = 1, 0, 1, 0


class _Definition(ctypes.Structure):
    """LLVMOrcCSymbolMapPair."""

    _fields_ = (("name", ctypes.c_void_p), ("address", ctypes.c_uint64), ("flags", ctypes.c_uint8 * 2))


class _Flagged(ctypes.Structure):
    """LLVMOrcCLookupSetElement and LLVMOrcCJITDylibSearchOrderElement."""

    _fields_ = (("what", ctypes.c_void_p), ("flags", ctypes.c_int))


_Reporter = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_Receiver = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(_Definition), ctypes.c_size_t, ctypes.c_void_p)


class Linked:
    """An object in memory, with its unwind tables registered. It is freed with the last reference to this."""

    def __init__(self, data: bytes, imports: Mapping[bytes, Pointer], wanted: Sequence[bytes]) -> None:
        _register_back_end()
        jit = ctypes.c_void_p()
        _check(llvm.OrcCreateLLJIT(ctypes.byref(jit), None))
        self._session = llvm.OrcLLJITGetExecutionSession(jit)
        # A failed lookup says only which symbols failed. The cause goes to the reporter.
        causes: list[bytes] = []
        reporter = _Reporter(lambda _, error: causes.append(take_error(error)))
        llvm.OrcExecutionSessionSetErrorReporter(self._session, reporter, None)
        free = weakref.finalize(self, _dispose, jit, reporter)
        # Other threads may run the code until the process ends.
        free.atexit = False
        try:
            # The main one has definitions of its own, for `atexit` and `__dso_handle`.
            dylib = llvm.OrcExecutionSessionCreateBareJITDylib(self._session, b"result")
            self._define(dylib, imports)
            buffer = llvm.CreateMemoryBufferWithMemoryRangeCopy(data, len(data), b"result")
            _check(llvm.OrcLLJITAddObjectFile(jit, dylib, buffer))
            self.addresses = self._look_up(dylib, wanted, causes)
        except ParpmError:
            free()
            raise

    def _intern(self, name: bytes) -> Pointer:
        return int(llvm.OrcExecutionSessionIntern(self._session, name))

    def _define(self, dylib: Pointer, imports: Mapping[bytes, Pointer]) -> None:
        if imports:
            pairs = [_Definition(self._intern(name), address, (_EXPORTED, 0)) for name, address in imports.items()]
            unit = llvm.OrcAbsoluteSymbols((_Definition * len(pairs))(*pairs), len(pairs))
            _check(llvm.OrcJITDylibDefine(dylib, unit))

    def _look_up(self, dylib: Pointer, wanted: Sequence[bytes], causes: list[bytes]) -> dict[bytes, Pointer]:
        """Look up the symbols' addresses. The first lookup links the object."""
        names = {self._intern(name): name for name in wanted}
        addresses: dict[bytes, Pointer] = {}
        answered = threading.Event()

        def receive(error: Pointer | None, pairs: Sequence[_Definition], count: int, _: None) -> None:
            if error:
                causes.append(take_error(error))
            else:
                addresses.update((names[pair.name], pair.address) for pair in pairs[:count])
            answered.set()

        order, receiver = _Flagged(dylib, _ALL_SYMBOLS), _Receiver(receive)
        symbols = (_Flagged * len(names))(*(_Flagged(name, _REQUIRED) for name in names))
        llvm.OrcExecutionSessionLookup(
            self._session, _STATIC_LOOKUP, ctypes.byref(order), 1, symbols, len(names), receiver, None
        )
        answered.wait()
        for name in names:
            llvm.OrcReleaseSymbolStringPoolEntry(name)
        if not addresses:
            raise _failure(causes[0])
        return addresses


def _dispose(jit: ctypes.c_void_p, reporter: object) -> None:
    """Free the JIT. Taking the reporter as an argument keeps that alive until then."""
    if error := llvm.OrcDisposeLLJIT(jit):
        llvm.ConsumeError(error)


def _check(error: Pointer | None) -> None:
    if error:
        raise _failure(take_error(error))


def _failure(cause: bytes) -> ParpmError:
    remedy = ""
    if b"out of range" in cause or b"relocation type" in cause:
        remedy = '. Make position-independent code: give clang -fPIC, or compile with relocation_model="pic"'
    return ParpmError(f"cannot load the result: {readable(cause).strip()}{remedy}")


@cache
def _register_back_end() -> None:
    """Register the host's back end, which ORC needs even to compile nothing. LLVM's flags stay as they are."""
    for part in ("TargetInfo", "Target", "TargetMC"):
        library()[f"LLVMInitialize{_BACK_ENDS[os.uname().machine]}{part}"]()
