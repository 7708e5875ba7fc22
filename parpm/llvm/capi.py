"""Loads libLLVM and binds the functions that parpm calls. A call releases the GIL."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from parpm.llvm.signatures import C_FUNCTIONS, CXX_FUNCTIONS
from parpm.llvm.toolchains.in_use import toolchain_in_use, version_in_use
from parpm.support.errors import ParpmError

Pointer = int


class Expected(ctypes.Structure):
    """llvm::Expected<pointer>. The padding makes ctypes return it through memory, as C++ does."""

    _fields_ = (("value", ctypes.c_void_p), ("failed", ctypes.c_uint8), ("padding", ctypes.c_uint8 * 32))


class StringRef(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


class Opaque(ctypes.Structure):
    """Room for a plain structure of LLVM's that is passed by value, when it is the only argument on the stack."""

    _fields_ = (("room", ctypes.c_uint64 * 64),)


# The letters of a signature.
_TYPES: dict[str, Any] = {
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
    "i": ctypes.c_int,
    "u": ctypes.c_uint,
    "z": ctypes.c_size_t,
    "q": ctypes.c_uint64,
    "l": ctypes.c_int64,
    "d": ctypes.c_double,
    "b": ctypes.c_bool,
    "E": Expected,
    "R": StringRef,
    "O": Opaque,
    "": None,
}


@cache
def library() -> ctypes.CDLL:
    path = toolchain_in_use().library
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ParpmError(f"cannot load {path}: {error}") from error


class _Functions:
    """LLVM functions by their names less the `LLVM` prefix, each bound on first use."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        signature, symbol = CXX_FUNCTIONS.get(name) or (C_FUNCTIONS[name], f"LLVM{name}")
        arguments, result = signature.split(":")
        function = library()[version_in_use().symbols.get(name, symbol)]
        function.argtypes = [_TYPES[letter] for letter in arguments]
        function.restype = _TYPES[result]
        setattr(self, name, function)
        return function


llvm = _Functions()

FUNCTION_INDEX = 0xFFFFFFFF


def take_message(message: Pointer | None) -> bytes:
    """Copy and free a string that LLVM allocated for the caller."""
    if not message:
        return b""
    try:
        return ctypes.string_at(message)
    finally:
        llvm.DisposeMessage(message)


def take_error(error: Pointer) -> bytes:
    """Consume an LLVMErrorRef."""
    message = llvm.GetErrorMessage(error)
    try:
        return ctypes.string_at(message)
    finally:
        llvm.DisposeErrorMessage(message)


def take_buffer(buffer: Pointer) -> bytes:
    """Copy and free a memory buffer."""
    try:
        return bytes((ctypes.c_char * llvm.GetBufferSize(buffer)).from_address(llvm.GetBufferStart(buffer)))
    finally:
        llvm.DisposeMemoryBuffer(buffer)
