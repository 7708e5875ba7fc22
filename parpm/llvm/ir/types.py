"""LLVM's types, which passes write as LLVM's own text."""

from typing import Union

from parpm.llvm.capi import Pointer, llvm, take_message
from parpm.llvm.ir.bindings import TYPE_KINDS, function_attributes, pointer_array, user_text
from parpm.llvm.ir.session import Handle, IRError, Session

TypeLike = Union["Type", str]


class Type(Handle):
    """Equal to its text, such as `"i32"`, `"[4 x i8]"` or `"void (ptr, ...)"`."""

    __slots__ = ()

    @property
    def kind(self) -> str:
        """void, integer, float, pointer, function, struct, array, vector, label, metadata, token or other."""
        return TYPE_KINDS.get(llvm.GetTypeKind(self._pointer), "other")

    @property
    def bits(self) -> int:
        return int(llvm.GetIntTypeWidth(self._as("integer")))

    @property
    def size(self) -> int:
        """The bytes that one element of an array of this type takes on the target."""
        if not llvm.TypeIsSized(self._pointer) or "vscale" in str(self):
            raise IRError(f"{self} has no fixed size")
        return int(llvm.ABISizeOfType(llvm.GetModuleDataLayout(self._session.parsed.pointer), self._pointer))

    @property
    def element(self) -> "Type":
        return type_at(self._session, llvm.GetElementType(self._as("array", "vector")))

    @property
    def length(self) -> int:
        return int((llvm.GetArrayLength2 if self.kind == "array" else llvm.GetVectorSize)(self._as("array", "vector")))

    @property
    def result(self) -> "Type":
        return type_at(self._session, llvm.GetReturnType(self._as("function")))

    @property
    def parameters(self) -> list["Type"]:
        found = pointer_array([0] * llvm.CountParamTypes(self._as("function")))
        llvm.GetParamTypes(self._pointer, found)
        return [type_at(self._session, pointer) for pointer in found]

    @property
    def is_variadic(self) -> bool:
        return bool(llvm.IsFunctionVarArg(self._as("function")))

    def __eq__(self, other: object) -> bool:
        return str(self) == other if isinstance(other, str) else self is other

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        # A named structure prints with its definition.
        return user_text(take_message(llvm.PrintTypeToString(self._pointer))).partition(" = type ")[0]

    def _as(self, *kinds: str) -> Pointer:
        if self.kind not in kinds:
            raise IRError(f"{self} is not of the kind {' or '.join(kinds)}")
        return self._pointer


def type_at(session: Session, pointer: Pointer) -> Type:
    if pointer not in session.types:
        session.types[pointer] = Type(session, pointer)
    found: Type = session.types[pointer]
    return found


def as_type(session: Session, wanted: TypeLike) -> Type:
    if not isinstance(wanted, str):
        return type_at(session, session.pointer_of(wanted, Type))
    if wanted.strip() == "void":
        return type_at(session, llvm.VoidTypeInContext(session.parsed.context))
    # A type attribute is the one place where LLVM's syntax takes any type at all.
    declaration = f"declare void @f(ptr elementtype({wanted}))"
    return type_at(session, session.parse_declaration(declaration, f"the type {wanted!r}", _parameter_type))


def as_sized_type(session: Session, wanted: TypeLike) -> Type:
    found = as_type(session, wanted)
    if not llvm.TypeIsSized(found._pointer):
        raise IRError(f"memory cannot hold a value of type {found}")
    return found


def _parameter_type(function: Pointer) -> Pointer:
    return int(llvm.GetTypeAttributeValue(next(filter(llvm.IsTypeAttribute, function_attributes(function, 1)))))
