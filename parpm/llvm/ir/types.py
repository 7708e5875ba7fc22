"""LLVM's types, which passes write as LLVM's own text."""

import re
from collections.abc import Sequence
from typing import Union, cast

from parpm.llvm.capi import Pointer, llvm, take_message
from parpm.llvm.ir.bindings import TYPE_KINDS, checked_name, function_attributes, pointer_array
from parpm.llvm.ir.session import Handle, IRError, Session
from parpm.support.ir_strings import raw_text, unescape, user_text

TypeLike = Union["Type", str]

_NAMED = re.compile(r'%("[^"]*"|[-\w.$]+)')
_FIRST_STAND_IN = 8_123_457


class Type(Handle):
    """A type. It is equal to its text, such as `"i32"`, `"[4 x i8]"` or `"void (ptr, ...)"`."""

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
        return int(llvm.ABISizeOfType(self._layout(), self._pointer))

    @property
    def alignment(self) -> int:
        return int(llvm.ABIAlignmentOfType(self._layout(), self._pointer))

    @property
    def name(self) -> str | None:
        """A named structure's name, without the `%`."""
        name = llvm.GetStructName(self._pointer) if self.kind == "struct" else None
        return user_text(name) if name else None

    @property
    def fields(self) -> list["Type"]:
        found = pointer_array([0] * llvm.CountStructElementTypes(self._as("struct")))
        llvm.GetStructElementTypes(self._pointer, found)
        return [type_at(self._session, pointer) for pointer in found]

    @property
    def offsets(self) -> list[int]:
        """The offsets of a structure's fields, in bytes."""
        count, layout = len(self.fields), self._layout()
        return [int(llvm.OffsetOfElement(layout, self._pointer, index)) for index in range(count)]

    @property
    def is_packed(self) -> bool:
        return bool(llvm.IsPackedStruct(self._as("struct")))

    @property
    def is_opaque(self) -> bool:
        return bool(llvm.IsOpaqueStruct(self._as("struct")))

    @property
    def address_space(self) -> int:
        return int(llvm.GetPointerAddressSpace(self._as("pointer")))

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

    def _layout(self) -> Pointer:
        if not llvm.TypeIsSized(self._pointer) or self._is_scalable:
            raise IRError(f"{self} has no fixed size")
        return int(llvm.GetModuleDataLayout(self._session.parsed.pointer))

    @property
    def _is_scalable(self) -> bool:
        parts = self.fields if self.kind == "struct" else [self.element] if self.kind == "array" else None
        return "vscale" in str(self) if parts is None else any(part._is_scalable for part in parts)

    def _as(self, *kinds: str) -> Pointer:
        if self.kind not in kinds:
            raise IRError(f"{self} is not of the kind {' or '.join(kinds)}")
        return self._pointer


def type_at(session: Session, pointer: Pointer) -> Type:
    if pointer not in session.types:
        session.types[pointer] = Type(session, pointer)
    return cast(Type, session.types[pointer])


def as_type(session: Session, wanted: TypeLike) -> Type:
    if not isinstance(wanted, str):
        return type_at(session, session.pointer_of(wanted, Type))
    if wanted.strip() == "void":
        return type_at(session, llvm.VoidTypeInContext(session.parsed.context))
    # The parser knows only the names that its own text defines, so each named type is an odd integer meanwhile.
    names = list(dict.fromkeys(_NAMED.findall(wanted)))
    plain = _NAMED.sub(lambda found: f"i{_FIRST_STAND_IN + names.index(found[1])}", wanted)
    # A type attribute is the one place where LLVM's syntax takes any type at all.
    declaration = f"declare void @f(ptr elementtype({plain}))"
    parsed = type_at(session, session.parse_declaration(declaration, f"the type {wanted!r}", _parameter_type))
    return _with_named(parsed, [_named(session, name) for name in names]) if names else parsed


def define_structure(session: Session, name: str, fields: Sequence[Type], *, packed: bool) -> Type:
    pointer = llvm.StructCreateNamed(session.parsed.context, checked_name(name, "a type's name"))
    llvm.StructSetBody(pointer, _pointers(fields), len(fields), packed)
    return type_at(session, pointer)


def _named(session: Session, spelled: str) -> Type:
    raw = raw_text(spelled)
    name = unescape(raw)
    if pointer := llvm.GetTypeByName2(session.parsed.context, name):
        return type_at(session, pointer)
    definition = re.search(rb'(?m)^%%"?%s"? = type (.*)' % re.escape(raw.strip(b'"')), session.type_definitions)
    if definition is None:
        raise IRError(f"the module has no type called %{spelled}")
    if definition[1] == b"opaque":
        return type_at(session, llvm.StructCreateNamed(session.parsed.context, name))
    body = as_type(session, user_text(definition[1]))
    return define_structure(session, user_text(name), body.fields, packed=body.is_packed)


def _with_named(parsed: Type, named: Sequence[Type]) -> Type:
    def rebuilt(parts: Sequence[Type]) -> Sequence[Pointer]:
        return _pointers([_with_named(part, named) for part in parts])

    session = parsed._session
    if parsed.kind == "integer" and 0 <= parsed.bits - _FIRST_STAND_IN < len(named):
        return named[parsed.bits - _FIRST_STAND_IN]
    if parsed.kind == "array":
        return type_at(session, llvm.ArrayType2(rebuilt([parsed.element])[0], parsed.length))
    if parsed.kind == "struct":
        fields = rebuilt(parsed.fields)
        return type_at(session, llvm.StructTypeInContext(session.parsed.context, fields, len(fields), parsed.is_packed))
    if parsed.kind == "function":
        result, taken = rebuilt([parsed.result])[0], rebuilt(parsed.parameters)
        return type_at(session, llvm.FunctionType(result, taken, len(taken), parsed.is_variadic))
    if parsed.kind == "vector" and _with_named(parsed.element, named) is not parsed.element:
        raise IRError("a vector cannot hold structures")
    return parsed


def _pointers(types: Sequence[Type]) -> Sequence[Pointer]:
    return pointer_array([each._pointer for each in types])


def as_sized_type(session: Session, wanted: TypeLike) -> Type:
    found = as_type(session, wanted)
    if not llvm.TypeIsSized(found._pointer):
        raise IRError(f"memory cannot hold a value of type {found}")
    return found


def _parameter_type(function: Pointer) -> Pointer:
    return int(llvm.GetTypeAttributeValue(next(filter(llvm.IsTypeAttribute, function_attributes(function, 1)))))
