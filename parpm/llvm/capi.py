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

_LIBRARY_FUNCTION_NAMES = "_ZN4llvm21TargetLibraryInfoImpl21StandardNamesStrTableE"
_LIBRARY_FUNCTION_ARRAY = "_ZN4llvm21TargetLibraryInfoImpl13StandardNamesE"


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


def version() -> str:
    parts = [ctypes.c_uint() for _ in range(3)]
    llvm.GetVersion(*map(ctypes.byref, parts))
    return ".".join(str(part.value) for part in parts)


@cache
def library_function_names() -> frozenset[bytes]:
    """The names to which LLVM's optimiser gives the C library's meaning."""
    if not version_in_use().has_name_table:
        array = ctypes.addressof(ctypes.c_char.in_dll(library(), _LIBRARY_FUNCTION_ARRAY))
        names = (StringRef * (_size_of_symbol(array) // ctypes.sizeof(StringRef))).from_address(array)
        return frozenset(ctypes.string_at(name.data, name.size) for name in names)
    start, size = (ctypes.c_size_t * 2).in_dll(library(), _LIBRARY_FUNCTION_NAMES)
    return frozenset(ctypes.string_at(start, size).split(b"\0")) - {b""}


def _size_of_symbol(address: int) -> int:
    wants_entry, entry = 1, ctypes.POINTER(ctypes.c_uint64)()
    ctypes.CDLL("libdl.so.2").dladdr1(ctypes.c_void_p(address), Opaque().room, ctypes.byref(entry), wants_entry)
    # The third word of an Elf64_Sym.
    return int(entry[2])
