"""The IR objects that are alive for one module, what may be changed just now, and what has been."""

import ctypes
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from parpm.llvm.capi import Pointer, llvm, take_message
from parpm.llvm.ir.bindings import pointer_array, sized_string
from parpm.llvm.module import Module as ParsedModule
from parpm.llvm.queries import Queries
from parpm.llvm.toolchains.in_use import version_in_use
from parpm.support.errors import readable
from parpm.support.ir_strings import raw_text, user_text

T = TypeVar("T")

_RETURN_STATUS = 2


class IRError(Exception):
    """A pass asked for something that the IR does not allow."""


class ErasedError(IRError):
    """A pass used an object that no longer exists."""


class Handle:
    """Holds a pointer until its target goes. Deleting the slot makes the check free while the target lives."""

    __slots__ = ("_pointer", "_session")
    _pointer: Pointer
    _session: "Session"

    def __init__(self, session: "Session", pointer: Pointer) -> None:
        self._session, self._pointer = session, pointer

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name == "_pointer":
                kind = type(self).__name__.lower()
                raise ErasedError(f"this {kind} was erased, or was kept from an earlier run of the pass")
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class ValueClasses(NamedTuple):
    """The class that wraps each kind of value and each opcode, by their numbers in the C API."""

    by_kind: Mapping[int, type[Handle]]
    by_opcode: Mapping[int, type[Handle]]


class Session:
    module: Handle

    def __init__(
        self,
        parsed: ParsedModule,
        user_names: Mapping[bytes, bytes],
        unexported: Collection[bytes],
        classes: ValueClasses,
    ) -> None:
        self.classes = classes
        self.parsed, self.user_names, self.unexported = parsed, user_names, frozenset(unexported)
        self.type_definitions = b""
        """The module's named types, a line each, for a shard that lacks some."""
        self.values: dict[Pointer, Handle] = {}
        """One object for each value, so that `is` compares them and erasing one reaches every holder."""
        self.symbols: dict[Pointer, Handle] = {}
        """One object for each function and variable. These outlive a function pass's run."""
        self.types: dict[Pointer, Handle] = {}
        self.nodes: dict[Pointer, Handle] = {}
        self.own_data: set[Handle] = set()
        """The variables that the running function pass has added, and so may still change."""
        self.kept: dict[Handle, bool] = {}
        """What goes into `llvm.used`, or with False `llvm.compiler.used`. Growing those one by one is quadratic."""
        self.queries = Queries()
        self.builder: Pointer = llvm.CreateBuilderInContext(parsed.context)
        self.current: Handle | None = None
        """The only function that may change, while a function pass runs."""
        self.shared: Collection[bytes] = ()
        self._locks = 0
        self._changes: Counter[Handle | None] = Counter()
        self._total = 0
        self._declarations: dict[str, object] = {}

    def pointer_of(self, handle: object, expected: type[Handle]) -> Pointer:
        if not isinstance(handle, expected):
            raise IRError(f"expected {expected.__name__}, not {handle!r}")
        pointer = handle._pointer
        if handle._session is not self:
            raise IRError(f"{handle!r} belongs to another module")
        return pointer

    def linker_name(self, symbol: Handle) -> bytes:
        """Return the name that the symbol has in the whole module, which a shard may have changed."""
        name = sized_string(llvm.GetValueName2, symbol._pointer)
        return self.user_names.get(name, name)

    def rename(self, value: Handle, name: bytes) -> None:
        with self.keeping_names():
            llvm.SetValueName2(value._pointer, name, len(name))

    def changing(self, function: Handle | None, what: str = "the module") -> None:
        """Allow and count a change to one function or, with None, one that may affect them all."""
        if self.current is not None and function is not self.current:
            target = f"another function, @{user_text(self.linker_name(function))}" if function else what
            raise IRError(f"a function pass may change only the function that it runs on, not {target}")
        self.adding_symbol()
        self._changes[function] += 1

    def changing_symbol(self, symbol: Handle, what: str) -> Pointer:
        pointer = symbol._pointer
        if symbol in self.own_data:
            self.adding_symbol()
        else:
            self.changing(None, f"the {what} of {symbol!r}")
        return pointer

    def adding_symbol(self) -> None:
        if self._locks:
            raise IRError("an analysis or a gate must not change the IR")
        self.queries.forget()
        self._total += 1

    def version(self, unit: Any, /) -> int | None:
        if unit is self.module:
            return self._total
        return self._changes[unit] + self._changes[None] if is_alive(unit) else None

    @contextmanager
    def read_only(self) -> Iterator[None]:
        self._locks += 1
        try:
            yield
        finally:
            self._locks -= 1

    @contextmanager
    def confined_to(self, function: Handle, shared: Collection[bytes]) -> Iterator[None]:
        self.current, self.shared = function, shared
        yield
        self.current, self.shared = None, ()
        self.own_data.clear()

    @contextmanager
    def keeping_names(self) -> Iterator[None]:
        context = self.parsed.context
        discards = llvm.ContextShouldDiscardValueNames(context)
        llvm.ContextSetDiscardValueNames(context, False)
        try:
            yield
        finally:
            llvm.ContextSetDiscardValueNames(context, discards)

    def need_valid(self, function: Handle, purpose: str) -> None:
        """Refuse a declaration or an invalid function, since LLVM may do anything at all with invalid IR."""
        name = user_text(self.linker_name(function))
        if llvm.IsDeclaration(function._pointer):
            raise IRError(f"cannot {purpose} @{name}, which is only declared")
        if flaw := self.flaw(function):
            raise IRError(f"cannot {purpose} @{name} while it is invalid: {' '.join(flaw.split())[:400]}")

    def write_used_lists(self) -> None:
        for by_linker, append in ((True, llvm.AppendToUsed), (False, llvm.AppendToCompilerUsed)):
            if kept := [each._pointer for each, wanted in self.kept.items() if wanted is by_linker and is_alive(each)]:
                name = b"llvm.used" if by_linker else b"llvm.compiler.used"
                self.forget([llvm.GetNamedGlobalWithLength(self.parsed.pointer, name, len(name))])
                append(self.parsed.pointer, pointer_array(kept), len(kept))
        self.kept.clear()

    def flaw(self, function: Handle | None) -> str | None:
        """What LLVM's verifier objects to in the function or, with None, in the module."""
        if function is not None and not llvm.VerifyFunction(function._pointer, _RETURN_STATUS):
            return None
        # Only the check of a whole module gives its reasons.
        return self.parsed.flaw_from_passes()

    def forget(self, pointers: Iterable[Pointer]) -> None:
        """Mark the objects of these values as erased, before LLVM frees them."""
        for pointer in pointers:
            if value := self.values.pop(pointer, None) or self.symbols.pop(pointer, None):
                del value._pointer

    def forget_bodies(self) -> None:
        self.queries.forget()
        for value in self.values.values():
            del value._pointer
        self.values.clear()

    def close(self) -> None:
        self.forget_bodies()
        for handle in (*self.symbols.values(), *self.types.values(), *self.nodes.values(), self.module):
            del handle._pointer
        llvm.DisposeBuilder(self.builder)

    def parse_declaration(self, text: str, what: str, take: Callable[[Pointer], T]) -> T:
        """Have LLVM read one declaration, and take from it something that the context owns."""
        if text not in self._declarations:
            context, source = self.parsed.context, raw_text(text)
            module, message = ctypes.c_void_p(), ctypes.c_void_p()
            buffer = llvm.CreateMemoryBufferWithMemoryRange(source, len(source), b"", True)
            # The text parser refuses a context that discards names.
            with self.keeping_names():
                llvm.ParseIRInContext2(context, buffer, ctypes.byref(module), ctypes.byref(message))
            if not version_in_use().parser_frees_buffer:
                llvm.DisposeMemoryBuffer(buffer)
            if not module.value:
                reason = readable(take_message(message.value)).partition("error: ")[2].partition("\n")[0]
                raise IRError(f"cannot read {what}: {reason}")
            try:
                self._declarations[text] = take(llvm.GetFirstFunction(module))
            finally:
                llvm.DisposeModule(module)
        return cast(T, self._declarations[text])


def discard_new_names(parsed: ParsedModule) -> None:
    llvm.ContextSetDiscardValueNames(parsed.context, True)


def is_alive(handle: Handle) -> bool:
    try:
        return bool(handle._pointer)
    except ErasedError:
        return False
