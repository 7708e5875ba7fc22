"""LLVM's types, which passes write as LLVM's own text."""

from typing import Union

from parpm.llvm.capi import Pointer, take_message
from parpm.llvm.ir.bindings import TYPE_KINDS, api, function_attributes, pointer_array, user_text
from parpm.llvm.ir.session import Handle, IRError, Session

TypeLike = Union["Type", str]


class Type(Handle):
    """Equal to its text, such as `"i32"`, `"[4 x i8]"` or `"void (ptr, ...)"`."""

    __slots__ = ()

    @property
    def kind(self) -> str:
        """void, integer, float, pointer, function, struct, array, vector, label, metadata, token or other."""
        return TYPE_KINDS.get(api.GetTypeKind(self._pointer), "other")

    @property
    def bits(self) -> int:
        return int(api.GetIntTypeWidth(self._as("integer")))

    @property
    def size(self) -> int:
        """The bytes that one element of an array of this type takes on the target."""
        if not api.TypeIsSized(self._pointer) or "vscale" in str(self):
            raise IRError(f"{self} has no fixed size")
        return int(api.ABISizeOfType(api.GetModuleDataLayout(self._session.parsed.pointer), self._pointer))

    @property
    def element(self) -> "Type":
        return type_at(self._session, api.GetElementType(self._as("array", "vector")))

    @property
    def length(self) -> int:
        return int((api.GetArrayLength2 if self.kind == "array" else api.GetVectorSize)(self._as("array", "vector")))

    @property
    def result(self) -> "Type":
        return type_at(self._session, api.GetReturnType(self._as("function")))

    @property
    def parameters(self) -> list["Type"]:
        found = pointer_array([0] * api.CountParamTypes(self._as("function")))
        api.GetParamTypes(self._pointer, found)
        return [type_at(self._session, pointer) for pointer in found]

    @property
    def is_variadic(self) -> bool:
        return bool(api.IsFunctionVarArg(self._as("function")))

    def __eq__(self, other: object) -> bool:
        return str(self) == other if isinstance(other, str) else self is other

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        # A named structure prints with its definition.
        return user_text(take_message(api.PrintTypeToString(self._pointer))).partition(" = type ")[0]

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
        return type_at(session, api.VoidTypeInContext(session.parsed.context))
    # A type attribute is the one place where LLVM's syntax takes any type at all.
    declaration = f"declare void @f(ptr elementtype({wanted}))"
    return type_at(session, session.parse_declaration(declaration, f"the type {wanted!r}", _parameter_type))


def as_sized_type(session: Session, wanted: TypeLike) -> Type:
    found = as_type(session, wanted)
    if not api.TypeIsSized(found._pointer):
        raise IRError(f"memory cannot hold a value of type {found}")
    return found


def _parameter_type(function: Pointer) -> Pointer:
    return int(api.GetTypeAttributeValue(next(filter(api.IsTypeAttribute, function_attributes(function, 1)))))
