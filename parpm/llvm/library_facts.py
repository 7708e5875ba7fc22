"""What the LLVM in use says about itself: its version, its default target and the C functions that it knows."""

import ctypes
from functools import cache

from parpm.llvm.capi import Opaque, StringRef, library, llvm, take_message
from parpm.llvm.toolchains.in_use import version_in_use

_LIBRARY_FUNCTION_NAMES = "_ZN4llvm21TargetLibraryInfoImpl21StandardNamesStrTableE"
_LIBRARY_FUNCTION_ARRAY = "_ZN4llvm21TargetLibraryInfoImpl13StandardNamesE"


def default_triple() -> str:
    return take_message(llvm.GetDefaultTargetTriple()).decode()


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
