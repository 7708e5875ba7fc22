"""Values and their uses, constants, and the conversion of pointers and numbers to values."""

import ctypes
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeVar, cast

from parpm.llvm.capi import Pointer, llvm, take_message
from parpm.llvm.ir import bindings
from parpm.llvm.ir.bindings import chain, checked_name, sized_string
from parpm.llvm.ir.session import Handle, IRError, Session, is_alive
from parpm.llvm.ir.types import Type, as_type, type_at
from parpm.support.ir_strings import raw_text, user_text

V = TypeVar("V", bound="Value")


class Use(NamedTuple):
    user: "Value"
    operand: int
    """The index in the user's operands."""


class Value(Handle):
    """A value in the IR. One object stands for each, so `is` and `==` agree, and values can be keys."""

    __slots__ = ()
    _is_symbol: ClassVar[bool] = False
    _is_replaceable: ClassVar[bool] = True

    @property
    def name(self) -> str:
        return user_text(sized_string(llvm.GetValueName2, self._pointer))

    @name.setter
    def name(self, name: str) -> None:
        """Rename the value. LLVM adds a number to a name that the function has already."""
        raw = checked_name(name, "a name")
        if not isinstance(self, Local) or self.type.kind == "void":
            raise IRError(f"{self!r} cannot have a name")
        self._session.changing(self.function)
        self._session.rename(self, raw)

    @property
    def type(self) -> Type:
        return type_at(self._session, llvm.TypeOf(self._pointer))

    @property
    def is_erased(self) -> bool:
        return not is_alive(self)

    @property
    def uses(self) -> list[Use]:
        """Where the value is an operand. In a function pass, only the uses in the current function."""
        session, uses = self._session, []
        for use in chain(llvm.GetFirstUse(self._pointer), llvm.GetNextUse):
            pointer = llvm.GetUser(use)
            user = value_at(session, pointer)
            if session.current is None or (isinstance(user, Local) and user.function is session.current):
                places = enumerate(user._operand_places())
                uses.append(Use(user, next(index for index, at in places if llvm.GetOperandUse(pointer, at) == use)))
        return uses

    @property
    def users(self) -> list["Value"]:
        return list(dict.fromkeys(use.user for use in self.uses))

    def replace_uses_with(self, replacement: "Operand") -> None:
        """Make every instruction that uses this value use the replacement, except the replacement itself."""
        new = as_value(self._session, replacement, self.type)
        if not self._is_replaceable:
            raise IRError(f"cannot replace all uses of {self!r}: use `set_operand` on the instructions")
        uses = self.uses
        is_instruction = llvm.IsAInstruction(self._pointer)
        if isinstance(self, Local) and is_instruction and new is not self and all(use.user is not new for use in uses):
            # LLVM's own replacement also moves the debug records that describe the value.
            self._session.changing(self.function)
            llvm.ReplaceAllUsesWith(self._pointer, usable_in(self.function, new)._pointer)
            return
        for user, index in uses:
            if user is not new:
                user._replace_operand(index, new)

    def __str__(self) -> str:
        return user_text(take_message(llvm.PrintValueToString(self._pointer))).strip()

    def __repr__(self) -> str:
        if self.is_erased:
            return f"<erased {type(self).__name__}>"
        return f"<{type(self).__name__} {self._label()}>"

    def _label(self) -> str:
        return str(self)[:100]

    def _operand_places(self) -> Sequence[int]:
        """Return LLVM's index for each operand that a pass sees."""
        return range(llvm.GetNumOperands(self._pointer))

    def _replace_operand(self, index: int, new: "Value") -> None:
        """Do nothing here, since only an instruction's operands can change."""


Operand = Value | int | float
"""A number stands for a constant of the type that its place needs."""


class Local(Value):
    """An argument, a block or an instruction, which only its own function can use."""

    __slots__ = ()

    @property
    def function(self) -> Value:
        raise NotImplementedError


class Constant(Value):
    __slots__ = ()
    _is_replaceable = False

    @property
    def value(self) -> int | float | bytes | None:
        """A signed integer, a float, or the bytes of a string. None for any other constant."""
        pointer, kind = self._pointer, bindings.kind_of(self._pointer)
        if kind == bindings.INTEGER_KIND and self.type.kind == "integer":
            wide = self.type.bits > 64
            number = int(str(self).rpartition(" ")[2]) if wide else llvm.ConstIntGetSExtValue(pointer)
            return int(number & 1 if self.type.bits == 1 else number)
        if kind == bindings.FLOAT_KIND and self.type.kind == "float":
            return float(llvm.ConstRealGetDouble(pointer, ctypes.byref(ctypes.c_int())))
        is_string = kind == bindings.DATA_ARRAY_KIND and llvm.IsConstantString(pointer)
        return sized_string(llvm.GetAsString, pointer) if is_string else None

    @property
    def operands(self) -> list[Value]:
        return [] if self._is_symbol else operands_of(self)


class InlineAsm(Value):
    """What a call of inline assembly calls."""

    __slots__ = ()
    _is_replaceable = False

    @property
    def text(self) -> str:
        return user_text(sized_string(llvm.GetInlineAsmAsmString, self._pointer))

    @property
    def constraints(self) -> str:
        return user_text(sized_string(llvm.GetInlineAsmConstraintString, self._pointer))

    @property
    def has_side_effects(self) -> bool:
        return bool(llvm.GetInlineAsmHasSideEffects(self._pointer))

    def with_text(self, text: str) -> "InlineAsm":
        """Return a copy with other text, to be assigned to a call's `callee`."""
        old, code, constraints = self._pointer, raw_text(text), raw_text(self.constraints)
        getters = ("HasSideEffects", "NeedsAlignedStack", "Dialect", "CanUnwind")
        flags = (getattr(llvm, f"GetInlineAsm{getter}")(old) for getter in getters)
        signature = llvm.GetInlineAsmFunctionType(old)
        new = llvm.GetInlineAsm(signature, code, len(code), constraints, len(constraints), *flags)
        return wrapped(self._session, new, InlineAsm)


def value_at(session: Session, pointer: Pointer) -> Value:
    if known := session.values.get(pointer) or session.symbols.get(pointer):
        return cast(Value, known)
    kind = bindings.kind_of(pointer)
    wrapper = session.classes.by_kind.get(kind, Constant)
    if kind == bindings.INSTRUCTION_KIND:
        wrapper = session.classes.by_opcode.get(llvm.GetInstructionOpcode(pointer), wrapper)
    value = cast(Value, wrapper(session, pointer))
    (session.symbols if value._is_symbol else session.values)[pointer] = value
    return value


def wrapped(session: Session, pointer: Pointer, expected: type[V]) -> V:
    return cast(V, value_at(session, pointer))


def as_value(session: Session, operand: Operand, wanted: Type | None = None) -> Value:
    """The operand as a value, of the wanted type if there is one."""
    if isinstance(operand, int | float):
        if wanted is None:
            raise IRError(f"nothing says what type {operand!r} has: write module.constant(type, {operand!r})")
        return number(session, wanted, operand)
    session.pointer_of(operand, Value)
    if wanted is not None and operand.type is not wanted:
        raise IRError(f"{operand!r} has the type {operand.type}, where {wanted} is needed")
    return operand


def number(session: Session, of_type: Type | str, value: int | float) -> Constant:
    wanted = as_type(session, of_type)
    if wanted.kind == "float":
        pointer = llvm.ConstReal(wanted._pointer, float(value))
    elif wanted.kind == "integer" and isinstance(value, int) and -(1 << wanted.bits - 1) <= value < 1 << wanted.bits:
        words = [value % (1 << wanted.bits) >> shift & (1 << 64) - 1 for shift in range(0, wanted.bits, 64)]
        pointer = llvm.ConstIntOfArbitraryPrecision(wanted._pointer, len(words), (ctypes.c_uint64 * len(words))(*words))
    elif value == 0 and llvm.TypeIsSized(wanted._pointer):
        pointer = llvm.ConstNull(wanted._pointer)
    else:
        raise IRError(f"{value!r} is not a value of type {wanted}")
    return wrapped(session, pointer, Constant)


def usable_in(function: Value, value: V) -> V:
    if isinstance(value, Local) and value.function is not function:
        raise IRError(f"{value!r} belongs to @{value.function.name}, so @{function.name} cannot use it")
    return value


def operands_of(user: Value) -> list[Value]:
    session, pointer = user._session, user._pointer
    return [value_at(session, llvm.GetOperand(pointer, index)) for index in user._operand_places()]
