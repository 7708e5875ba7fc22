"""Finds the addresses of the symbols that an object takes from this process."""

import ctypes
import os
from _ctypes import CFuncPtr
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from parpm.llvm.capi import Pointer
from parpm.support.errors import ParpmError, readable

HostLibrary = str | os.PathLike[str] | ctypes.CDLL

# What a compiler's driver adds to a link, or its code calls unasked.
_RUNTIMES = ("libm.so.6", "libgcc_s.so.1", "libstdc++.so.6", "libatomic.so.1")
_MOST_NAMED = 20


@cache
def c_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((name, ctypes.CDLL(None)))


def resolve(
    needs: Mapping[bytes, bool], libraries: Sequence[HostLibrary], supplied: Mapping[str, object]
) -> dict[bytes, Pointer]:
    """Find the address of each symbol in `needs`, which says whether it is required. A missing weak one is left out."""
    given = {name.encode(): _address_of(name, value) for name, value in supplied.items()}
    found = {name: given[name] for name in needs if name in given}
    named = list(map(_opened, libraries))
    for library in (*named, ctypes.CDLL(None)):
        _search(library, needs, found)
    for library in _other_libraries():
        if all(name in found for name, required in needs.items() if required):
            break
        _search(library, needs, found)
    if missing := sorted(readable(name) for name, required in needs.items() if required and name not in found):
        more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
        raise ParpmError(
            f"cannot load the result: nothing defines {', '.join(missing[:_MOST_NAMED])}{more}. "
            "Name a library in `libraries`, or give an address in `symbols`"
        )
    return found


def _search(library: ctypes.CDLL, needs: Mapping[bytes, bool], found: dict[bytes, Pointer]) -> None:
    look_up = c_function("dlsym", ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
    for name in needs.keys() - found.keys():
        if address := look_up(library._handle, name):
            found[name] = address


def _other_libraries() -> Iterator[ctypes.CDLL]:
    """List the runtimes, and then the libraries that are loaded locally, as Python and ctypes load theirs."""
    for name in _RUNTIMES:
        with suppress(OSError):
            yield ctypes.CDLL(name)
    with open("/proc/self/maps", "rb") as maps:
        rows = [line.rstrip(b"\n").split(None, 5) for line in maps]
    for path in sorted({row[5] for row in rows if len(row) == 6 and b"x" in row[1] and row[5].startswith(b"/")}):
        with suppress(OSError):
            yield ctypes.CDLL(os.fsdecode(path), mode=os.RTLD_NOLOAD)


def _opened(library: HostLibrary) -> ctypes.CDLL:
    try:
        return library if isinstance(library, ctypes.CDLL) else ctypes.CDLL(os.fspath(library))
    except OSError as error:
        raise ParpmError(f"cannot open the library {library}: {error}") from error


def _address_of(name: str, value: Any) -> Pointer:
    if isinstance(value, int):
        return value
    if isinstance(value, CFuncPtr):
        return ctypes.cast(value, ctypes.c_void_p).value or 0
    try:
        return ctypes.addressof(value)
    except TypeError:
        kind = type(value).__name__
        raise TypeError(f"the symbol {name} must be an address or a ctypes function or object, not {kind}") from None
