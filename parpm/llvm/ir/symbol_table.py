"""Finds and claims the names of a module's symbols, within what a function pass may see of them."""

import builtins
from typing import TypeVar

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.ir.bindings import chain, pointer_array
from parpm.llvm.ir.module_details import ModuleDetails
from parpm.llvm.ir.placement import linkage_number
from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.types import Type, TypeLike, as_type, type_at
from parpm.llvm.ir.values import (
    Constant,
    Value,
    number,
    value_at,
    wrapped,
)
from parpm.llvm.module import Module as ParsedModule
from parpm.llvm.symbols import find, symbols
from parpm.support.ir_strings import raw_text

G = TypeVar("G", bound=Constant)

_UNEXPORTED = frozenset(map(linkage_number, ("internal", "private", "linkonce", "linkonce_odr")))
_HOW_TO_SHARE = "Create it in `initialise`, or pass it to `context.share` there"


class SymbolTable(ModuleDetails):
    __slots__ = ()

    def __contains__(self, name: str) -> bool:
        self._need_whole_module("ask which symbols the module has")
        return self._find(name) is not None

    def _listed(self, kind: str, expected: builtins.type[G]) -> list[G]:
        self._need_whole_module("list the module's symbols")
        pointers = chain(getattr(llvm, f"GetFirst{kind}")(self._pointer), getattr(llvm, f"GetNext{kind}"))
        return [wrapped(self._session, pointer, expected) for pointer in pointers]

    def _find(self, name: str) -> Value | None:
        session, raw = self._session, raw_text(name)
        renamed = next((new for new, old in session.user_names.items() if old == raw), raw)
        symbol = self._pointer and find(session.parsed, renamed)
        return value_at(session, symbol.pointer) if symbol else None

    def _looked_up(self, name: str, expected: builtins.type[G]) -> G:
        if self._session.current is not None and raw_text(name) not in self._session.shared:
            raise IRError(f"a function pass can look up only shared symbols, and @{name} is none. {_HOW_TO_SHARE}")
        if not isinstance(symbol := self._find(name), expected):
            raise IRError(f"the module has no {expected.__name__.lower()} called @{name}")
        return symbol

    def _declared(self, name: str, expected: builtins.type[G]) -> G | None:
        """The symbol if it exists. Otherwise the caller may declare it."""
        session, raw = self._session, raw_text(name)
        if not name or "\0" in name:
            raise IRError(f"{name!r} cannot be a symbol's name")
        symbol = self._find(name)
        # Refused on a whole module too, so that a pass that works on a small input also works on a large one.
        unexported = raw in session.unexported or (symbol and llvm.GetLinkage(symbol._pointer) in _UNEXPORTED)
        if unexported and session.current is not None and raw not in session.shared:
            raise IRError(f"@{name} is not exported, so a function pass cannot declare it. {_HOW_TO_SHARE}")
        if symbol is None:
            session.adding_symbol()
        elif not isinstance(symbol, expected):
            raise IRError(f"@{name} exists, and is no {expected.__name__.lower()}")
        return symbol

    def _claim(self, name: str, linkage: str) -> None:
        self._need_whole_module("add a function or a variable")
        linkage_number(linkage)
        if self._find(name):
            raise IRError(f"the module already has a symbol called @{name}")
        self._declared(name, Constant)

    def _signature(self, signature: TypeLike) -> Type:
        wanted = as_type(self._session, signature)
        if wanted.kind != "function":
            raise IRError(f"{wanted} is not a signature, such as 'i32 (ptr, ...)'")
        return wanted

    def _append_to_structors(self, name: str, function: Value, priority: int) -> None:
        session, pointer = self._session, function._pointer
        session.adding_symbol()
        fields = [number(session, "i32", priority)._pointer, pointer, number(session, "ptr", 0)._pointer]
        entries: list[Pointer] = []
        if (old := self._find(name)) and llvm.IsAGlobalVariable(old._pointer):
            contents = llvm.GetInitializer(old._pointer)
            length = type_at(session, llvm.GlobalGetValueType(old._pointer)).length if contents else 0
            entries = [llvm.GetAggregateElement(contents, index) for index in range(length)]
            # An array cannot grow, so a new variable takes the old one's place.
            stale = old._pointer
            session.forget([stale])
            llvm.DeleteGlobal(stale)
        entries.append(llvm.ConstStructInContext(session.parsed.context, pointer_array(fields), len(fields), False))
        array = llvm.ConstArray2(llvm.TypeOf(entries[-1]), pointer_array(entries), len(entries))
        variable = llvm.AddGlobal(self._pointer, llvm.TypeOf(array), raw_text(name))
        llvm.SetInitializer(variable, array)
        llvm.SetLinkage(variable, linkage_number("appending"))


def unexported_names(parsed: ParsedModule) -> list[bytes]:
    """The symbols that a declaration in another shard would not reach."""
    return sorted(symbol.name for symbol in symbols(parsed) if llvm.GetLinkage(symbol.pointer) in _UNEXPORTED)
