"""The module as a pass sees it: its symbols, and the ways to add more."""

import builtins
from collections.abc import Collection, Mapping
from typing import TypeVar

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.ir.aggregates import ConstantLike, indices_into, make_constant
from parpm.llvm.ir.bindings import chain, checked_name, pointer_array, raw_text, sized_string, user_text
from parpm.llvm.ir.metadata import Metadata, make_node
from parpm.llvm.ir.session import Handle, IRError, Session
from parpm.llvm.ir.types import Type, TypeLike, as_sized_type, as_type, define_structure
from parpm.llvm.ir.values import Constant, Function, Global, Value, Variable, linkage_number, number, value_at, wrapped
from parpm.llvm.module import Module as ParsedModule
from parpm.llvm.symbols import find, symbols

G = TypeVar("G", bound=Global)

_UNEXPORTED = frozenset(map(linkage_number, ("internal", "private", "linkonce", "linkonce_odr")))
_GLOBAL_UNNAMED_ADDRESS = 2
_HOW_TO_SHARE = "Create it in `initialise`, or pass it to `context.share` there"


class Module(Handle):
    """A function pass sees one shard, so it can declare, add private data and look up only what `initialise` shared."""

    __slots__ = ()

    @property
    def session(self) -> Session:
        """For the pass manager."""
        return self._session

    @property
    def triple(self) -> str:
        return user_text(llvm.GetTarget(self._pointer))

    @property
    def data_layout(self) -> str:
        return user_text(llvm.GetDataLayoutStr(self._pointer))

    @property
    def source_file(self) -> str:
        return user_text(sized_string(llvm.GetSourceFileName, self._pointer))

    @property
    def is_little_endian(self) -> bool:
        return bool(llvm.ByteOrder(llvm.GetModuleDataLayout(self._pointer)))

    @property
    def functions(self) -> list[Function]:
        """Definitions and declarations."""
        return self._listed("Function", Function)

    @property
    def variables(self) -> list[Variable]:
        return self._listed("Global", Variable)

    @property
    def symbols(self) -> list[Global]:
        return [*self.variables, *self.functions, *self._listed("GlobalAlias", Global)]

    def function(self, name: str) -> Function:
        return self._looked_up(name, Function)

    def variable(self, name: str) -> Variable:
        return self._looked_up(name, Variable)

    def __contains__(self, name: str) -> bool:
        self._need_whole_module("ask which symbols the module has")
        return self._find(name) is not None

    def type(self, text: str) -> Type:
        return as_type(self._session, text)

    def constant(self, of_type: TypeLike, value: ConstantLike) -> Constant:
        """From a number, 0 or None for all zeros, a symbol for its address, or bytes or a list for the parts."""
        return make_constant(as_type(self._session, of_type), value)

    def address(self, variable: Variable, *path: int) -> Constant:
        """The constant address of a field or an element within a variable."""
        base, whole = self._session.pointer_of(variable, Variable), as_sized_type(self._session, variable.value_type)
        if not all(isinstance(step, int) for step in path):
            raise IRError("only numbers give a constant address")
        indices = indices_into(whole, path)
        return wrapped(self._session, llvm.ConstGEP2(whole._pointer, base, indices, len(indices)), Constant)

    def add_type(self, name: str, *fields: TypeLike, packed: bool = False) -> Type:
        """A new named structure."""
        self._need_whole_module("add a type")
        types = [as_sized_type(self._session, field) for field in fields]
        if not name or llvm.GetTypeByName2(self._session.parsed.context, checked_name(name, "a type's name")):
            raise IRError(f"the module cannot have a new type called {name!r}")
        return define_structure(self._session, name, types, packed=bool(packed))

    def node(self, *entries: Metadata | Constant | str | int) -> Metadata:
        """A tuple of metadata. A number is an `i32`."""
        session = self._session
        parts = [number(session, "i32", entry) if isinstance(entry, int) else entry for entry in entries]
        if not all(isinstance(part, Metadata | Constant | str) for part in parts):
            raise IRError("metadata holds strings, numbers, constants and other nodes")
        return make_node(session, parts)

    def private_data(self, of_type: TypeLike, value: ConstantLike = 0, *, constant: bool = False) -> Variable:
        """A new variable without a name of its own. A function pass may add one, and set it up in the same run."""
        session, wanted = self._session, as_sized_type(self._session, of_type)
        contents = make_constant(wanted, value)
        if wanted._is_scalable:
            raise IRError(f"a variable cannot have the type {wanted}")
        session.adding_symbol()
        variable = self._new_variable(".data.pass", wanted)
        llvm.SetInitializer(variable._pointer, contents._pointer)
        llvm.SetGlobalConstant(variable._pointer, bool(constant))
        llvm.SetLinkage(variable._pointer, linkage_number("private"))
        session.own_data.add(variable)
        return variable

    def keep(self, symbol: Global, *, from_linker: bool = True) -> None:
        """Put it in `llvm.used` as the pass ends, or in `llvm.compiler.used` if the linker may drop it."""
        self._session.pointer_of(symbol, Global)
        self._session.changing_symbol(symbol, "liveness")
        if not symbol.name or symbol.name.startswith("llvm."):
            raise IRError(f"{symbol!r} cannot be kept")
        self._session.kept[symbol] = bool(from_linker)

    def string(self, text: str | bytes) -> Variable:
        """A new private constant that holds the text and a closing NUL."""
        data, module = raw_text(text) if isinstance(text, str) else bytes(text), self._pointer
        self._session.adding_symbol()
        contents = llvm.ConstStringInContext2(self._session.parsed.context, data, len(data), False)
        variable = llvm.AddGlobal(module, llvm.TypeOf(contents), b".str.pass")
        llvm.SetInitializer(variable, contents)
        llvm.SetGlobalConstant(variable, True)
        llvm.SetLinkage(variable, linkage_number("private"))
        llvm.SetUnnamedAddress(variable, _GLOBAL_UNNAMED_ADDRESS)
        llvm.SetAlignment(variable, 1)
        return wrapped(self._session, variable, Variable)

    def declare_function(self, name: str, signature: TypeLike) -> Function:
        """The function with this name, declared now if the module lacks it. A signature reads `"i32 (ptr, ...)"`."""
        wanted = self._signature(signature)
        if (function := self._declared(name, Function)) is None:
            return wrapped(self._session, llvm.AddFunction(self._pointer, raw_text(name), wanted._pointer), Function)
        if function.value_type is not wanted:
            raise IRError(f"@{name} has the type {function.value_type}, not {wanted}")
        return function

    def declare_variable(self, name: str, of_type: TypeLike) -> Variable:
        """The variable with this name, declared now if the module lacks it."""
        wanted = as_sized_type(self._session, of_type)
        return self._declared(name, Variable) or self._new_variable(name, wanted)

    def add_function(self, name: str, signature: TypeLike, *, linkage: str = "internal") -> Function:
        """A new function with an empty entry block."""
        self._claim(name, linkage)
        function = self.declare_function(name, signature)
        function.append_block("entry")
        llvm.SetLinkage(function._pointer, linkage_number(linkage))
        return function

    def add_variable(
        self,
        name: str,
        of_type: TypeLike,
        value: ConstantLike = 0,
        *,
        linkage: str = "internal",
        constant: bool = False,
    ) -> Variable:
        self._claim(name, linkage)
        wanted = as_sized_type(self._session, of_type)
        contents, variable = self.constant(wanted, value), self._new_variable(name, wanted)
        llvm.SetInitializer(variable._pointer, contents._pointer)
        llvm.SetGlobalConstant(variable._pointer, constant)
        llvm.SetLinkage(variable._pointer, linkage_number(linkage))
        return variable

    def add_constructor(self, function: Function, priority: int = 65535) -> None:
        """Have a `void ()` function called before `main`."""
        self._append_structor("llvm.global_ctors", function, priority)

    def add_destructor(self, function: Function, priority: int = 65535) -> None:
        """Have a `void ()` function called at exit."""
        self._append_structor("llvm.global_dtors", function, priority)

    def __str__(self) -> str:
        self._need_whole_module("print the module")
        return user_text(self._session.parsed.text())

    def __repr__(self) -> str:
        return "<Module>"

    def _value_at(self, pointer: Pointer) -> Value:
        return value_at(self._session, pointer)

    def _listed(self, kind: str, expected: builtins.type[G]) -> list[G]:
        self._need_whole_module("list the module's symbols")
        pointers = chain(getattr(llvm, f"GetFirst{kind}")(self._pointer), getattr(llvm, f"GetNext{kind}"))
        return [wrapped(self._session, pointer, expected) for pointer in pointers]

    def _need_whole_module(self, action: str) -> None:
        if self._pointer and self._session.current is not None:
            raise IRError(f"a function pass cannot {action}: do that in `initialise` or in a module pass")

    def _find(self, name: str) -> Global | None:
        session, raw = self._session, raw_text(name)
        renamed = next((new for new, old in session.user_names.items() if old == raw), raw)
        symbol = self._pointer and find(session.parsed, renamed)
        return wrapped(session, symbol.pointer, Global) if symbol else None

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
        self._declared(name, Global)

    def _signature(self, signature: TypeLike) -> Type:
        wanted = as_type(self._session, signature)
        if wanted.kind != "function":
            raise IRError(f"{wanted} is not a signature, such as 'i32 (ptr, ...)'")
        return wanted

    def _new_variable(self, name: str, of_type: Type) -> Variable:
        return wrapped(self._session, llvm.AddGlobal(self._pointer, of_type._pointer, raw_text(name)), Variable)

    def _append_structor(self, name: str, function: Function, priority: int) -> None:
        self._need_whole_module("add a constructor or a destructor")
        session = self._session
        pointer = session.pointer_of(function, Function)
        if function.value_type != "void ()":
            raise IRError(f"@{function.name} must have the type void (), not {function.value_type}")
        session.adding_symbol()
        fields = [number(session, "i32", priority)._pointer, pointer, number(session, "ptr", 0)._pointer]
        entries: list[Pointer] = []
        if isinstance(old := self._find(name), Variable):
            contents = llvm.GetInitializer(old._pointer)
            entries = [
                llvm.GetAggregateElement(contents, index) for index in range(old.value_type.length if contents else 0)
            ]
            # An array cannot grow, so a new variable takes the old one's place.
            stale = old._pointer
            session.forget([stale])
            llvm.DeleteGlobal(stale)
        entries.append(llvm.ConstStructInContext(session.parsed.context, pointer_array(fields), len(fields), False))
        array = llvm.ConstArray2(llvm.TypeOf(entries[-1]), pointer_array(entries), len(entries))
        variable = llvm.AddGlobal(self._pointer, llvm.TypeOf(array), raw_text(name))
        llvm.SetInitializer(variable, array)
        llvm.SetLinkage(variable, linkage_number("appending"))


def open_session(parsed: ParsedModule, user_names: Mapping[bytes, bytes], unexported: Collection[bytes]) -> Module:
    session = Session(parsed, user_names, unexported)
    session.module = Module(session, parsed.pointer)
    return session.module


def unexported_names(parsed: ParsedModule) -> list[bytes]:
    """The symbols that a declaration in another shard would not reach."""
    return sorted(symbol.name for symbol in symbols(parsed) if llvm.GetLinkage(symbol.pointer) in _UNEXPORTED)
