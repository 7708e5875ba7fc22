"""The life of a loaded object: constructors, calls, and destructors."""

import ctypes
import threading
from _ctypes import FUNCFLAG_CDECL, CFuncPtr
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from parpm.llvm.capi import Pointer, library
from parpm.llvm.jit.host import HostLibrary, c_function, resolve
from parpm.llvm.jit.linker import Linked
from parpm.support.errors import ParpmError, readable

NO_PRIORITY = 65536

_P = ctypes.c_void_p
_Constructor = ctypes.CFUNCTYPE(None, ctypes.c_int, _P, _P)
_Destructor = ctypes.CFUNCTYPE(None)
_NO_ARGUMENTS = (_P * 1)()
# glibc links these into each library statically, to pass on its `__dso_handle`: what each calls, how many
# arguments it takes, and the nulls between those and the handle.
_REGISTRARS = {
    "atexit": ("__cxa_atexit", 1, 1),
    "at_quick_exit": ("__cxa_at_quick_exit", 1, 0),
    "pthread_atfork": ("__register_atfork", 3, 0),
}
# Nothing takes back a handler for the end of a thread, so an object that may have left one stays in memory.
_THREAD_EXIT = {b"__cxa_thread_atexit", b"__cxa_thread_atexit_impl"}
_never_freed: list[object] = []


class Table(NamedTuple):
    """A section of constructors or destructors."""

    symbol: bytes
    length: int
    is_reversed: bool
    priority: int


class Layout(NamedTuple):
    data: bytes
    needs: Mapping[bytes, bool]
    """The undefined symbols, and whether each is required."""
    exports: Sequence[bytes]
    handle: bytes
    """The symbol at `__dso_handle`."""
    constructors: Sequence[Table]
    destructors: Sequence[Table]


class Image:
    def __init__(self, layout: Layout, libraries: Sequence[HostLibrary], symbols: Mapping[str, object]) -> None:
        if isinstance(libraries, str):
            raise TypeError(f"libraries must be a sequence of libraries, not the string {libraries!r}")
        # First, since a downloaded LLVM may need its own libstdc++, and the search for symbols opens the system's.
        library()
        # Callbacks and variables that the code uses must live as long as it does.
        self._supplied = {name: self._registrar(*how) for name, how in _REGISTRARS.items()} | dict(symbols)
        marks = [layout.handle, *(table.symbol for table in (*layout.constructors, *layout.destructors))]
        linked = Linked(layout.data, resolve(layout.needs, libraries, self._supplied), [*marks, *layout.exports])
        if _THREAD_EXIT & layout.needs.keys():
            _never_freed.append((linked, self._supplied))
        self._linked: Linked | None = linked
        self._addresses, self._destructors = linked.addresses, layout.destructors
        self._handle = linked.addresses[layout.handle]
        self._lock, self._calls = threading.Lock(), 0
        for address in self._entries(layout.constructors):
            _Constructor(address)(0, _NO_ARGUMENTS, _P.in_dll(ctypes.CDLL(None), "environ"))

    def check_open(self, name: str) -> Linked:
        if (linked := self._linked) is None:
            raise ParpmError(f"cannot use {name}: its library is closed")
        return linked

    def function(self, symbol: bytes) -> Any:
        function = _Guarded(self._addresses[symbol])
        function.image, function.__name__ = self, readable(symbol)
        return function

    def variable(self, symbol: bytes, ctype: Any, size: int) -> Any:
        wanted = ctypes.sizeof(ctype)
        if 0 < size < wanted:
            raise ParpmError(f"{readable(symbol)} has {size} bytes, and {ctype.__name__} takes {wanted}")
        memory: Any = (ctypes.c_char * wanted).from_address(self._addresses[symbol])
        # ctypes reads a variable without asking, so its memory has to outlast `close`.
        memory.owner = self.check_open(readable(symbol))
        return ctype.from_buffer(memory)

    def enter(self, name: str) -> None:
        with self._lock:
            self.check_open(name)
            self._calls += 1

    def leave(self) -> None:
        with self._lock:
            self._calls -= 1

    def close(self) -> None:
        with self._lock:
            if self._calls:
                raise ParpmError("cannot close a library while one of its functions is running")
            linked, self._linked = self._linked, None
        if linked:
            # As in dlclose: exit handlers come between the plain destructors and those with a priority.
            self._destroy([table for table in self._destructors if table.priority == NO_PRIORITY])
            c_function("__cxa_finalize", None, _P)(self._handle)
            self._destroy([table for table in self._destructors if table.priority != NO_PRIORITY])
            self._supplied = {}

    def finish_at_exit(self) -> None:
        """Run the destructors while Python can still serve callbacks. The memory stays, for the code's own threads."""
        _never_freed.append((self._linked, self._supplied))
        if not self._calls:
            self.close()

    def _destroy(self, tables: Sequence[Table]) -> None:
        for address in reversed(self._entries(tables)):
            _Destructor(address)()

    def _entries(self, tables: Sequence[Table]) -> list[Pointer]:
        entries: list[Pointer] = []
        for table in tables:
            words = list((_P * table.length).from_address(self._addresses[table.symbol]))
            entries += filter(None, reversed(words) if table.is_reversed else words)
        return entries

    def _registrar(self, name: str, count: int, nulls: int) -> object:
        def register(*handlers: Pointer) -> int:
            function = c_function(name, ctypes.c_int, *[_P] * (count + nulls + 1))
            return int(function(*handlers, *[None] * nulls, self._handle))

        return ctypes.CFUNCTYPE(ctypes.c_int, *[_P] * count)(register)


class _Guarded(CFuncPtr):
    """A ctypes function that is never called once its code is freed, nor freed while it runs."""

    _flags_, _restype_ = FUNCFLAG_CDECL, ctypes.c_int
    image: Image
    __name__: str

    def __call__(self, *arguments: Any) -> Any:
        self.image.enter(self.__name__)
        try:
            return super().__call__(*arguments)
        finally:
            self.image.leave()
