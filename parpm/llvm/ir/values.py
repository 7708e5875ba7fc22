"""Values: functions, variables, blocks, instructions and constants."""

import ctypes
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from parpm.llvm.capi import Pointer, llvm, take_message
from parpm.llvm.ir import bindings, editing
from parpm.llvm.ir.attributes import Attributes
from parpm.llvm.ir.bindings import chain, checked_name, pointer_array, raw_text, sized_string, user_text
from parpm.llvm.ir.details import ACCESSES, Detailed
from parpm.llvm.ir.metadata import DebugVariable, Metadata, node_at
from parpm.llvm.ir.placement import Placed, Stored
from parpm.llvm.ir.session import Handle, IRError, Session, is_alive
from parpm.llvm.ir.types import Type, as_type, type_at
from parpm.llvm.toolchains.in_use import version_in_use

if TYPE_CHECKING:
    from parpm.llvm.ir.aggregates import ConstantLike
    from parpm.llvm.ir.module import Module

V = TypeVar("V", bound="Value")

# From LLVMValueKind.
_DATA_ARRAY_KIND, _INTEGER_KIND, _FLOAT_KIND, _INSTRUCTION_KIND = 16, 18, 19, 24
_LABEL_RECORD, _VALUE_RECORD = 0, 2
_LINKAGE_NAMES = {number: name for name, number in bindings.LINKAGES.items()}


class Use(NamedTuple):
    user: "Value"
    operand: int
    """The index in the user's operands."""


class Offsets(NamedTuple):
    """What a `getelementptr` adds to its pointer, in bytes."""

    constant: int
    scaled: list[tuple["Value", int]]
    """Each other index, with what it is multiplied by."""


class Value(Handle):
    """One object stands for each value, so `is` and `==` agree, and values can be keys."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return user_text(sized_string(llvm.GetValueName2, self._pointer))

    @name.setter
    def name(self, name: str) -> None:
        """LLVM adds a number to a name that the function has already."""
        raw = checked_name(name, "a name")
        if not isinstance(self, Instruction | Block | Argument) or self.type.kind == "void":
            raise IRError(f"{self!r} cannot have a name")
        self._session.changing(self.function)
        editing.rename(self, raw)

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
            if session.current is None or (isinstance(user, Instruction) and user.function is session.current):
                operands = range(llvm.GetNumOperands(pointer))
                uses.append(Use(user, next(index for index in operands if llvm.GetOperandUse(pointer, index) == use)))
        return uses

    @property
    def users(self) -> list["Value"]:
        return list(dict.fromkeys(use.user for use in self.uses))

    def replace_uses_with(self, replacement: "Operand") -> None:
        """Make every instruction that uses this value use the replacement, except the replacement itself."""
        new = as_value(self._session, replacement, self.type)
        if isinstance(self, Block) or (isinstance(self, Constant | InlineAsm) and not isinstance(self, Global)):
            raise IRError(f"cannot replace all uses of {self!r}: use `set_operand` on the instructions")
        uses = self.uses
        if isinstance(self, Instruction) and new is not self and all(use.user is not new for use in uses):
            # LLVM's own replacement also moves the debug records that describe the value.
            self._session.changing(self.function)
            llvm.ReplaceAllUsesWith(self._pointer, usable_in(self.function, new)._pointer)
            return
        for user, index in uses:
            if isinstance(user, Call) and isinstance(new, Function) and index == len(user.operands) - 1:
                # Only this checks the signature and takes over the calling convention.
                user.callee = new
            elif isinstance(user, Instruction) and user is not new:
                user.set_operand(index, new)

    def __str__(self) -> str:
        return user_text(take_message(llvm.PrintValueToString(self._pointer))).strip()

    def __repr__(self) -> str:
        if self.is_erased:
            return f"<erased {type(self).__name__}>"
        split_options = self.name if isinstance(self, Global | Block) else str(self)[:100]
        return f"<{type(self).__name__} {split_options}>"


Operand = Value | int | float
"""A number stands for a constant of the type that its place needs."""


class Constant(Value):
    __slots__ = ()

    @property
    def value(self) -> int | float | bytes | None:
        """A signed integer, a float, or the bytes of a string. None for any other constant."""
        pointer, kind = self._pointer, bindings.kind_of(self._pointer)
        if kind == _INTEGER_KIND and self.type.kind == "integer":
            wide = self.type.bits > 64
            number = int(str(self).rpartition(" ")[2]) if wide else llvm.ConstIntGetSExtValue(pointer)
            return int(number & 1 if self.type.bits == 1 else number)
        if kind == _FLOAT_KIND and self.type.kind == "float":
            return float(llvm.ConstRealGetDouble(pointer, ctypes.byref(ctypes.c_int())))
        is_string = kind == _DATA_ARRAY_KIND and llvm.IsConstantString(pointer)
        return sized_string(llvm.GetAsString, pointer) if is_string else None

    @property
    def operands(self) -> list[Value]:
        return [] if isinstance(self, Global) else _operands(self)


class InlineAsm(Value):
    """What a call of inline assembly calls."""

    __slots__ = ()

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
        """The same but for its text, to be assigned to a call's `callee`."""
        old, code, constraints = self._pointer, raw_text(text), raw_text(self.constraints)
        getters = ("HasSideEffects", "NeedsAlignedStack", "Dialect", "CanUnwind")
        flags = (getattr(llvm, f"GetInlineAsm{getter}")(old) for getter in getters)
        signature = llvm.GetInlineAsmFunctionType(old)
        new = llvm.GetInlineAsm(signature, code, len(code), constraints, len(constraints), *flags)
        return wrapped(self._session, new, InlineAsm)


class Global(Constant):
    """A function, a variable or an alias."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return user_text(linker_name(self))

    @name.setter
    def name(self, name: str) -> None:
        raw = checked_name(name, "a symbol's name")
        self._session.changing(None, f"the name of @{self.name}")
        if not name or "llvm." in (name[:5], self.name[:5]) or (name != self.name and name in self.module):
            raise IRError(f"@{self.name} cannot be called {name!r}, which is empty, taken or LLVM's own")
        editing.rename(self, raw)

    @property
    def module(self) -> "Module":
        return self._session.module

    @property
    def value_type(self) -> Type:
        """A function's signature, or the type of what a variable holds."""
        return type_at(self._session, llvm.GlobalGetValueType(self._pointer))

    @property
    def linkage(self) -> str:
        return _LINKAGE_NAMES[llvm.GetLinkage(self._pointer)]

    @linkage.setter
    def linkage(self, linkage: str) -> None:
        number = linkage_number(linkage)
        self._session.changing(None, f"the linkage of @{self.name}")
        llvm.SetLinkage(self._pointer, number)

    @property
    def is_declaration(self) -> bool:
        return bool(llvm.IsDeclaration(self._pointer))

    def erase(self) -> None:
        """From a module pass, once nothing else uses it."""
        session, pointer = self._session, self._pointer
        session.changing(None, f"the existence of @{self.name}")
        if not isinstance(self, Function | Variable):
            raise IRError(f"only functions and variables can be erased, not {self!r}")
        # Freeing a symbol frees the constants that are built on it.
        session.forget([constant._pointer for constant in _constants_built_on(self)])
        llvm.DropDeadConstantUsers(pointer)
        for user in self.users:
            if not (isinstance(user, Instruction) and user.function is self):
                raise IRError(f"cannot erase @{self.name}: {user!r} still uses it")
        if isinstance(self, Function):
            if any(not isinstance(user, Instruction) for block in self.blocks for user in block.users):
                raise IRError(f"cannot erase @{self.name}: the address of one of its blocks is taken")
            session.forget([part._pointer for part in (*self.arguments, *self.blocks, *self.instructions)])
        session.forget([pointer])
        (llvm.DeleteFunction if isinstance(self, Function) else llvm.DeleteGlobal)(pointer)


class Variable(Global, Stored):
    __slots__ = ()

    @property
    def is_constant(self) -> bool:
        return bool(llvm.IsGlobalConstant(self._pointer))

    @is_constant.setter
    def is_constant(self, constant: bool) -> None:
        llvm.SetGlobalConstant(self._changing("constancy"), bool(constant))

    @property
    def initialiser(self) -> Constant | None:
        pointer = llvm.GetInitializer(self._pointer)
        return wrapped(self._session, pointer, Constant) if pointer else None

    @initialiser.setter
    def initialiser(self, value: "ConstantLike") -> None:
        contents = self.module.constant(self.value_type, value)
        llvm.SetInitializer(self._changing("initialiser"), contents._pointer)


class Function(Global, Placed):
    __slots__ = ()

    @property
    def attributes(self) -> Attributes:
        return Attributes(self, self)

    @property
    def arguments(self) -> list["Argument"]:
        count = llvm.CountParams(self._pointer)
        return [wrapped(self._session, llvm.GetParam(self._pointer, index), Argument) for index in range(count)]

    @property
    def blocks(self) -> list["Block"]:
        return _blocks(self._session, chain(llvm.GetFirstBasicBlock(self._pointer), llvm.GetNextBasicBlock))

    @property
    def entry(self) -> "Block":
        if not (first := llvm.GetFirstBasicBlock(self._pointer)):
            raise IRError(f"@{self.name} is only declared, so it has no entry block")
        return _blocks(self._session, [first])[0]

    @property
    def instructions(self) -> list["Instruction"]:
        """A snapshot, like every list here, so a pass may insert and erase while it walks one."""
        return _instructions(self._session, chain(llvm.GetFirstBasicBlock(self._pointer), llvm.GetNextBasicBlock))

    @property
    def personality(self) -> Constant | None:
        """The routine that unwinds it, which a function with an `invoke` needs."""
        has_one = llvm.HasPersonalityFn(self._pointer)
        return wrapped(self._session, llvm.GetPersonalityFn(self._pointer), Constant) if has_one else None

    @personality.setter
    def personality(self, routine: "Function") -> None:
        pointer = self._session.pointer_of(routine, Function)
        llvm.SetPersonalityFn(self._changing("personality"), pointer)

    @property
    def subprogram(self) -> Metadata | None:
        """Its debug scope."""
        return node_at(self._session, node) if (node := llvm.GetSubprogram(self._pointer)) else None

    @property
    def debug_variables(self) -> list[DebugVariable]:
        return [record for instruction in self.instructions for record in instruction.debug_variables]

    def clone(self, name: str) -> "Function":
        """A copy in the same module, with the same linkage."""
        if not checked_name(name, "a symbol's name") or name.startswith("llvm.") or name in self.module:
            raise IRError(f"a function cannot be called {name!r}, which is empty, taken or LLVM's own")
        copy = wrapped(self._session, editing.copy_function(self), Function)
        copy.name = name
        return copy

    def _changing(self, what: str) -> Pointer:
        if what in ("personality", "section", "alignment", "metadata"):
            self._session.changing(self)
            return self._pointer
        return super()._changing(what)

    def append_block(self, name: str = "") -> "Block":
        self._session.changing(self)
        pointer = llvm.AppendBasicBlockInContext(self._session.parsed.context, self._pointer, raw_text(name))
        return wrapped(self._session, pointer, Block)


class Argument(Value):
    __slots__ = ()

    @property
    def function(self) -> Function:
        return wrapped(self._session, llvm.GetParamParent(self._pointer), Function)

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.function, self.function, 1 + self.function.arguments.index(self))


class Block(Value):
    __slots__ = ()

    @property
    def function(self) -> Function:
        return wrapped(self._session, llvm.GetBasicBlockParent(self._pointer), Function)

    @property
    def instructions(self) -> list["Instruction"]:
        return _instructions(self._session, [self._pointer])

    @property
    def terminator(self) -> "Instruction | None":
        pointer = llvm.GetBasicBlockTerminator(self._pointer)
        return wrapped(self._session, pointer, Instruction) if pointer else None

    @property
    def successors(self) -> list["Block"]:
        """One for each edge, so a block may be listed twice."""
        last = llvm.GetBasicBlockTerminator(self._pointer)
        count = llvm.GetNumSuccessors(last) if last else 0
        return _blocks(self._session, (llvm.GetSuccessor(last, index) for index in range(count)))

    @property
    def predecessors(self) -> list["Block"]:
        """One for each edge, in the function's order."""
        sources = [user.block for user, _ in self.uses if isinstance(user, Instruction) and user.is_terminator]
        return sorted(sources, key=self.function.blocks.index) if len(set(sources)) > 1 else sources

    def move_after(self, other: "Block") -> None:
        place = self._session.pointer_of(usable_in(self.function, other), Block)
        self._session.changing(self.function)
        llvm.MoveBasicBlockAfter(self._pointer, place)

    def clone(self) -> "Block":
        """A copy that nothing branches to yet. The phis of its successors get an entry for it."""
        return editing.copy_block(self)

    def erase(self) -> None:
        """Once nothing outside uses it or its values. Phis lose their entries for it."""
        editing.erase_block(self)


class Instruction(Value, Detailed):
    __slots__ = ()

    @property
    def block(self) -> Block:
        return wrapped(self._session, llvm.GetInstructionParent(self._pointer), Block)

    @property
    def function(self) -> Function:
        return self.block.function

    @property
    def operands(self) -> list[Value]:
        return _operands(self)

    @property
    def is_terminator(self) -> bool:
        return bool(llvm.IsATerminatorInst(self._pointer))

    @property
    def is_volatile(self) -> bool:
        return self.opcode in ACCESSES and bool(llvm.GetVolatile(self._pointer))

    @property
    def predicate(self) -> str | None:
        """What an `icmp` or `fcmp` tests."""
        if self.opcode == "icmp":
            return bindings.INTEGER_PREDICATES[llvm.GetICmpPredicate(self._pointer)]
        return bindings.FLOAT_PREDICATES[llvm.GetFCmpPredicate(self._pointer)] if self.opcode == "fcmp" else None

    @property
    def offsets(self) -> Offsets | None:
        """None unless it is a `getelementptr` of one pointer."""
        if (inside := self.source_type) is None or self.type.kind != "pointer":
            return None
        constant, scaled = 0, []
        for depth, index in enumerate(self.operands[1:]):
            known = index.value if isinstance(index, Constant) and isinstance(index.value, int) else None
            if depth and inside.kind == "struct":
                constant, inside = constant + inside.offsets[known or 0], inside.fields[known or 0]
                continue
            inside = inside.element if depth else inside
            constant += (known or 0) * inside.size
            scaled += [(index, inside.size)] if known is None else []
        return Offsets(constant, scaled)

    @property
    def debug_variables(self) -> list[DebugVariable]:
        """The records just before it."""
        if not version_in_use().reads_debug_records:
            raise IRError("reading debug variables needs LLVM 22 or newer")
        session, found = self._session, []
        for record in chain(llvm.GetFirstDbgRecord(self._pointer), llvm.GetNextDbgRecord):
            if (kind := llvm.DbgRecordGetKind(record)) != _LABEL_RECORD:
                variable, value = (
                    node_at(session, llvm.DbgVariableRecordGetVariable(record)),
                    llvm.DebugRecordAddress(record),
                )
                name, held = variable.fields.get("name", ""), value_at(session, value) if value else None
                found.append(DebugVariable(name, variable, held, kind != _VALUE_RECORD))
        return found

    def move_before(self, other: "Instruction") -> None:
        self._session.pointer_of(other, Instruction)
        editing.move(self, other, after=False)

    def move_after(self, other: "Instruction") -> None:
        self._session.pointer_of(other, Instruction)
        editing.move(self, other, after=True)

    def split_block(self) -> Block:
        """A new block with this instruction and all after it, to which the old one branches."""
        return editing.split_before(self)

    def _changing(self, what: str) -> Pointer:
        self._session.changing(self.function)
        return self._pointer

    def set_operand(self, index: int, operand: Operand) -> None:
        count = llvm.GetNumOperands(self._pointer)
        if not -count <= index < count:
            raise IRError(f"{self!r} has no operand {index}")
        old = value_at(self._session, llvm.GetOperand(self._pointer, index % count))
        new = usable_in(self.function, as_value(self._session, operand, old.type))
        # LLVM takes these for granted, even when it prints or verifies.
        is_field = self.opcode == "getelementptr" and index % count > 1 and isinstance(old, Constant)
        if self.opcode == "landingpad" and not isinstance(new, Constant):
            raise IRError(f"a landing pad catches only constants, not {new!r}")
        if is_field and old.type == "i32" and new is not old:
            raise IRError(f"{old!r} may choose a field, so build a new address instead")
        self._session.changing(self.function)
        llvm.SetOperand(self._pointer, index % count, new._pointer)

    def erase(self) -> None:
        pointer = self._pointer
        self._session.changing(self.function)
        if users := self.users:
            raise IRError(f"cannot erase {self!r}: {users[0]!r} still uses it. Call `replace_uses_with` first")
        self._session.forget([pointer])
        llvm.InstructionEraseFromParent(pointer)


class Call(Instruction):
    """A `call`, an `invoke` or a `callbr`."""

    __slots__ = ()

    @property
    def callee(self) -> Value:
        """A `Function`, an `InlineAsm`, or whatever pointer an indirect call goes through."""
        return value_at(self._session, llvm.GetCalledValue(self._pointer))

    @callee.setter
    def callee(self, callee: Value) -> None:
        if isinstance(callee, Function) and callee.value_type != self.signature:
            raise IRError(f"@{callee.name} has the type {callee.value_type}, but the call needs {self.signature}")
        self.set_operand(-1, callee)
        if isinstance(callee, Function):
            llvm.SetInstructionCallConv(self._pointer, llvm.GetFunctionCallConv(callee._pointer))

    @property
    def signature(self) -> Type:
        return type_at(self._session, llvm.GetCalledFunctionType(self._pointer))

    @property
    def arguments(self) -> list[Value]:
        return self.operands[: llvm.GetNumArgOperands(self._pointer)]

    @property
    def attributes(self) -> Attributes:
        return Attributes(self, self.function)


class Phi(Instruction):
    __slots__ = ()

    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        pointers = (llvm.GetIncomingBlock(self._pointer, index) for index in range(llvm.CountIncoming(self._pointer)))
        return list(zip(self.operands, _blocks(self._session, pointers), strict=True))

    def add_incoming(self, operand: Operand, block: Block) -> None:
        session, function = self._session, self.function
        value = usable_in(function, as_value(session, operand, self.type))
        source = session.pointer_of(usable_in(function, block), Block)
        session.changing(function)
        llvm.AddIncoming(self._pointer, pointer_array([value._pointer]), pointer_array([source]), 1)

    def remove_incoming(self, block: Block) -> None:
        source = self._session.pointer_of(block, Block)
        editing.remove_incoming(self._changing("entries"), source)


class Switch(Instruction):
    __slots__ = ()

    @property
    def default(self) -> Block:
        return wrapped(self._session, llvm.GetSuccessor(self._pointer, 0), Block)

    @property
    def cases(self) -> list[tuple[Constant, Block]]:
        session, pointer = self._session, self._pointer

        def case(index: int) -> tuple[Constant, Block]:
            is_operand = version_in_use().cases_are_operands
            value = llvm.GetOperand(pointer, 2 * index) if is_operand else llvm.GetSwitchCaseValue(pointer, index)
            return wrapped(session, value, Constant), wrapped(session, llvm.GetSuccessor(pointer, index), Block)

        return list(map(case, range(1, llvm.GetNumSuccessors(pointer))))

    def add_case(self, value: "Constant | int", block: Block) -> None:
        constant = as_value(self._session, value, self.operands[0].type)
        if bindings.kind_of(constant._pointer) != _INTEGER_KIND:
            raise IRError(f"a case is an integer constant, not {constant!r}")
        target = self._session.pointer_of(usable_in(self.function, block), Block)
        llvm.AddCase(self._changing("cases"), constant._pointer, target)


_BY_KIND: dict[int, type[Value]] = {
    **{0: Argument, 1: Block, 5: Function, 6: Global, 7: Global},
    **{8: Variable, 22: Value, 23: InlineAsm},
}
_BY_OPCODE: dict[int, type[Instruction]] = {
    bindings.OPCODE_NUMBERS[opcode]: special
    for opcode, special in (("call", Call), ("invoke", Call), ("callbr", Call), ("phi", Phi), ("switch", Switch))
}


def value_at(session: Session, pointer: Pointer) -> Value:
    if known := session.values.get(pointer) or session.symbols.get(pointer):
        return known
    kind = bindings.kind_of(pointer)
    if kind == _INSTRUCTION_KIND:
        value: Value = _BY_OPCODE.get(llvm.GetInstructionOpcode(pointer), Instruction)(session, pointer)
    else:
        value = _BY_KIND.get(kind, Constant)(session, pointer)
    (session.symbols if isinstance(value, Global) else session.values)[pointer] = value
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


def usable_in(function: Function, value: V) -> V:
    if isinstance(value, Instruction | Argument | Block) and value.function is not function:
        raise IRError(f"{value!r} belongs to @{value.function.name}, so @{function.name} cannot use it")
    return value


def linker_name(symbol: Global) -> bytes:
    """The name that the symbol has in the whole module."""
    name = sized_string(llvm.GetValueName2, symbol._pointer)
    return symbol._session.user_names.get(name, name)


def linkage_number(linkage: str) -> int:
    if linkage not in bindings.LINKAGES:
        raise IRError(f"{linkage!r} is no linkage: choose from {', '.join(bindings.LINKAGES)}")
    return bindings.LINKAGES[linkage]


def instruction_count(function: Function) -> int:
    return int(llvm.CountFunctionInstructions(function._pointer))


def _constants_built_on(symbol: Global) -> set[Value]:
    found: set[Value] = set()
    pending: list[Value] = [symbol]
    while pending:
        for user in pending.pop().users:
            if isinstance(user, Constant) and not isinstance(user, Global) and user not in found:
                found.add(user)
                pending.append(user)
    return found


def _operands(user: Value) -> list[Value]:
    session, pointer = user._session, user._pointer
    return [value_at(session, llvm.GetOperand(pointer, index)) for index in range(llvm.GetNumOperands(pointer))]


def _blocks(session: Session, pointers: Iterable[Pointer]) -> list[Block]:
    return [wrapped(session, pointer, Block) for pointer in pointers]


def _instructions(session: Session, blocks: Iterable[Pointer]) -> list[Instruction]:
    # Spelled out rather than built on `value_at`: most of a typical pass's time goes here.
    known, following, opcode_of, class_of = (
        session.values,
        llvm.GetNextInstruction,
        llvm.GetInstructionOpcode,
        _BY_OPCODE.get,
    )
    found: list[Any] = []
    for block in blocks:
        pointer = llvm.GetFirstInstruction(block)
        while pointer:
            if (instruction := known.get(pointer)) is None:
                instruction = known[pointer] = class_of(opcode_of(pointer), Instruction)(session, pointer)
            found.append(instruction)
            pointer = following(pointer)
    return found
