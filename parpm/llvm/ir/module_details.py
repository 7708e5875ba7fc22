"""What a module has besides its symbols: its target, types, constants and metadata."""

from parpm.llvm.capi import llvm
from parpm.llvm.ir.aggregates import ConstantLike, make_constant
from parpm.llvm.ir.bindings import checked_name, sized_string
from parpm.llvm.ir.metadata import Metadata, make_node
from parpm.llvm.ir.session import Handle, IRError, Session
from parpm.llvm.ir.types import Type, TypeLike, as_sized_type, as_type, define_structure
from parpm.llvm.ir.values import Constant, number
from parpm.support.ir_strings import user_text


class ModuleDetails(Handle):
    __slots__ = ()

    @property
    def session(self) -> Session:
        """The module's session, which only the pass manager uses."""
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

    def type(self, text: str) -> Type:
        return as_type(self._session, text)

    def constant(self, of_type: TypeLike, value: ConstantLike) -> Constant:
        """Make a constant from a number, a symbol for its address, bytes, a list of parts, or None for all zeros."""
        return make_constant(as_type(self._session, of_type), value)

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

    def __str__(self) -> str:
        self._need_whole_module("print the module")
        return user_text(self._session.parsed.text())

    def __repr__(self) -> str:
        return "<Module>"

    def _need_whole_module(self, action: str) -> None:
        if self._pointer and self._session.current is not None:
            raise IRError(f"a function pass cannot {action}: do that in `initialise` or in a module pass")
