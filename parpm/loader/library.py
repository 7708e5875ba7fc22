"""A result that is loaded into this process."""

import atexit
from collections.abc import Mapping, Sequence
from typing import Any, Self

from parpm.llvm.jit.host import HostLibrary
from parpm.llvm.jit.image import Image
from parpm.loader.layout import Export, prepare
from parpm.support.errors import ParpmError


class UnknownName(ParpmError, AttributeError):
    """The library has no such symbol. This is also an `AttributeError`, so that `hasattr` works."""


class Library:
    """A loaded object, from `Result.load`. Its functions are attributes and items, as those of a `ctypes.CDLL` are."""

    def __init__(self, data: bytes, libraries: Sequence[HostLibrary], symbols: Mapping[str, object]) -> None:
        layout, self._exports = prepare(data)
        self._functions: dict[str, Any] = {}
        self._image = Image(layout, libraries, symbols)
        # This also keeps it loaded when the caller drops it, since C code may still hold its addresses.
        atexit.register(self._image.finish_at_exit)

    def __getitem__(self, name: str) -> Any:
        """A ctypes function, which remembers its `argtypes` and `restype`."""
        if not self._export(name).is_function:
            raise UnknownName(f"{name} is a variable; use variable({name!r}, its ctypes type)")
        if name not in self._functions:
            self._functions.setdefault(name, self._image.function(name.encode()))
        return self._functions[name]

    def __getattr__(self, name: str) -> Any:
        if name == "_image" or (name.startswith("__") and name.endswith("__")):
            raise AttributeError(name)
        return self[name]

    def __contains__(self, name: str) -> bool:
        return name.encode() in self._exports

    def variable(self, name: str, ctype: Any) -> Any:
        """A ctypes object that shares the variable's memory."""
        export = self._export(name)
        if export.is_function:
            raise UnknownName(f"{name} is a function, not a variable")
        return self._image.variable(name.encode(), ctype, export.size)

    def close(self) -> None:
        """Run the destructors and exit handlers, and free the memory."""
        self._image.close()
        atexit.unregister(self._image.finish_at_exit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _export(self, name: str) -> Export:
        self._image.check_open(name)
        if name not in self:
            raise UnknownName(f"the library has no symbol {name}; it exports none that is static or hidden")
        return self._exports[name.encode()]
