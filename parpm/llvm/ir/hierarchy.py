"""Modules, symbols, blocks and instructions, each of which leads to its parts and to what holds it.

They name each other, so they share a file. What each does without the others is in its base classes.
"""

from collections.abc import Iterable
from typing import Any, cast

from parpm.llvm.capi import Pointer, llvm
from parpm.llvm.ir import bindings, editing
from parpm.llvm.ir.aggregates import ConstantLike, indices_into, make_constant
from parpm.llvm.ir.attributes import Attributes
from parpm.llvm.ir.bindings import chain, checked_name
from parpm.llvm.ir.details import Detailed
from parpm.llvm.ir.metadata import DebugVariable, Metadata, node_at
from parpm.llvm.ir.placement import Placed, Stored, linkage_number
from parpm.llvm.ir.session import IRError, Session
from parpm.llvm.ir.symbol_table import SymbolTable
from parpm.llvm.ir.types import Type, TypeLike, as_sized_type, type_at
from parpm.llvm.ir.values import Constant, Local, Operand, Value, as_value, operands_of, usable_in, value_at, wrapped
from parpm.support.ir_strings import raw_text, user_text

_GLOBAL_UNNAMED_ADDRESS = 2


class Global(Constant):
    """A function, a variable or an alias."""

    __slots__ = ()
    _is_symbol = _is_replaceable = True

    @property
    def name(self) -> str:
        return user_text(self._session.linker_name(self))

    @name.setter
    def name(self, name: str) -> None:
        raw = checked_name(name, "a symbol's name")
        self._session.changing(None, f"the name of @{self.name}")
        if not name or "llvm." in (name[:5], self.name[:5]) or (name != self.name and name in self.module):
            raise IRError(f"@{self.name} cannot be called {name!r}, which is empty, taken or LLVM's own")
        self._session.rename(self, raw)

    @property
    def module(self) -> "Module":
        return cast(Module, self._session.module)

    @property
    def value_type(self) -> Type:
        """A function's signature, or the type of what a variable holds."""
        return type_at(self._session, llvm.GlobalGetValueType(self._pointer))

    @property
    def linkage(self) -> str:
        return bindings.LINKAGE_NAMES[llvm.GetLinkage(self._pointer)]

    @linkage.setter
    def linkage(self, linkage: str) -> None:
        number = linkage_number(linkage)
        self._session.changing(None, f"the linkage of @{self.name}")
        llvm.SetLinkage(self._pointer, number)

    @property
    def is_declaration(self) -> bool:
        return bool(llvm.IsDeclaration(self._pointer))

    def erase(self) -> None:
        """Delete the symbol. Only a module pass may, once nothing else uses it."""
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

    def _label(self) -> str:
        return self.name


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
    def initialiser(self, value: ConstantLike) -> None:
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
        return blocks_at(self._session, chain(llvm.GetFirstBasicBlock(self._pointer), llvm.GetNextBasicBlock))

    @property
    def entry(self) -> "Block":
        if not (first := llvm.GetFirstBasicBlock(self._pointer)):
            raise IRError(f"@{self.name} is only declared, so it has no entry block")
        return blocks_at(self._session, [first])[0]

    @property
    def instructions(self) -> list["Instruction"]:
        """The function's instructions. Like every list here it is a snapshot, so a pass may edit while it walks one."""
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
        """The function's debug scope."""
        return node_at(self._session, node) if (node := llvm.GetSubprogram(self._pointer)) else None

    @property
    def debug_variables(self) -> list[DebugVariable]:
        return [record for instruction in self.instructions for record in instruction.debug_variables]

    def clone(self, name: str) -> "Function":
        """Copy the function within its module, with the same linkage."""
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


class Argument(Local):
    __slots__ = ()

    @property
    def function(self) -> Function:
        return wrapped(self._session, llvm.GetParamParent(self._pointer), Function)

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.function, self.function, 1 + self.function.arguments.index(self))


class Block(Local):
    __slots__ = ()
    _is_replaceable = False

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
        """The target of each edge that leaves the block, so a block may be listed twice."""
        return blocks_at(self._session, bindings.successors_of(self._pointer))

    @property
    def predecessors(self) -> list["Block"]:
        """The source of each edge that enters the block, in the function's order."""
        sources = [user.block for user, _ in self.uses if isinstance(user, Instruction) and user.is_terminator]
        return sorted(sources, key=self.function.blocks.index) if len(set(sources)) > 1 else sources

    def move_after(self, other: "Block") -> None:
        place = self._session.pointer_of(usable_in(self.function, other), Block)
        self._session.changing(self.function)
        llvm.MoveBasicBlockAfter(self._pointer, place)

    def clone(self) -> "Block":
        """Make a copy of the block that nothing branches to yet. The phis of its successors get an entry for it."""
        copy = self.function.append_block()
        editing.copy_block(self, self.instructions, copy)
        return copy

    def erase(self) -> None:
        """Delete the block, once nothing outside uses it or its values. Phis lose their entries for it."""
        editing.erase_block(self, self.instructions)

    def _label(self) -> str:
        return self.name


class Instruction(Detailed):
    __slots__ = ()

    @property
    def block(self) -> Block:
        return wrapped(self._session, llvm.GetInstructionParent(self._pointer), Block)

    @property
    def function(self) -> Function:
        return self.block.function

    @property
    def operands(self) -> list[Value]:
        return operands_of(self)

    def move_before(self, other: "Instruction") -> None:
        self._session.pointer_of(other, Instruction)
        editing.move(self, other, after=False)

    def move_after(self, other: "Instruction") -> None:
        self._session.pointer_of(other, Instruction)
        editing.move(self, other, after=True)

    def split_block(self) -> Block:
        """Move this instruction and all after it to a new block, to which the old one branches."""
        if self.opcode in editing.MUST_COME_FIRST:
            raise IRError(f"{self!r} must stay at the start of its block")
        tail = self.function.append_block()
        editing.split_before(self, self.block, tail)
        return tail

    def _changing(self, what: str) -> Pointer:
        self._session.changing(self.function)
        return self._pointer

    def set_operand(self, index: int, operand: Operand) -> None:
        places = self._operand_places()
        if not -len(places) <= index < len(places):
            raise IRError(f"{self!r} has no operand {index}")
        old = value_at(self._session, llvm.GetOperand(self._pointer, places[index]))
        new = usable_in(self.function, as_value(self._session, operand, old.type))
        # LLVM takes these for granted, even when it prints or verifies.
        is_field = self.opcode == "getelementptr" and places[index] > 1 and isinstance(old, Constant)
        if self.opcode == "landingpad" and not isinstance(new, Constant):
            raise IRError(f"a landing pad catches only constants, not {new!r}")
        if is_field and old.type == "i32" and new is not old:
            raise IRError(f"{old!r} may choose a field, so build a new address instead")
        self._session.changing(self.function)
        llvm.SetOperand(self._pointer, places[index], new._pointer)

    def erase(self) -> None:
        pointer = self._pointer
        self._session.changing(self.function)
        if users := self.users:
            raise IRError(f"cannot erase {self!r}: {users[0]!r} still uses it. Call `replace_uses_with` first")
        self._session.forget([pointer])
        llvm.InstructionEraseFromParent(pointer)

    def _replace_operand(self, index: int, new: Value) -> None:
        self.set_operand(index, new)


class Module(SymbolTable):
    """A function pass sees one shard, so it can declare, add private data and look up only what `initialise` shared."""

    __slots__ = ()

    @property
    def functions(self) -> list[Function]:
        """The functions that the module defines or declares."""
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

    def address(self, variable: Variable, *path: int) -> Constant:
        """The constant address of a field or an element within a variable."""
        base, whole = self._session.pointer_of(variable, Variable), as_sized_type(self._session, variable.value_type)
        if not all(isinstance(step, int) for step in path):
            raise IRError("only numbers give a constant address")
        indices = indices_into(whole, path)
        return wrapped(self._session, llvm.ConstGEP2(whole._pointer, base, indices, len(indices)), Constant)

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
        """Put the symbol in `llvm.used` as the pass ends, or in `llvm.compiler.used` if the linker may drop it."""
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

    def _new_variable(self, name: str, of_type: Type) -> Variable:
        return wrapped(self._session, llvm.AddGlobal(self._pointer, of_type._pointer, raw_text(name)), Variable)

    def _append_structor(self, name: str, function: Function, priority: int) -> None:
        self._need_whole_module("add a constructor or a destructor")
        self._session.pointer_of(function, Function)
        if function.value_type != "void ()":
            raise IRError(f"@{function.name} must have the type void (), not {function.value_type}")
        self._append_to_structors(name, function, priority)


def instruction_count(function: Function) -> int:
    return int(llvm.CountFunctionInstructions(function._pointer))


def blocks_at(session: Session, pointers: Iterable[Pointer]) -> list[Block]:
    return [wrapped(session, pointer, Block) for pointer in pointers]


def _constants_built_on(symbol: Global) -> set[Value]:
    found: set[Value] = set()
    pending: list[Value] = [symbol]
    while pending:
        for user in pending.pop().users:
            if isinstance(user, Constant) and not isinstance(user, Global) and user not in found:
                found.add(user)
                pending.append(user)
    return found


def _instructions(session: Session, blocks: Iterable[Pointer]) -> list[Instruction]:
    # Spelled out rather than built on `value_at`: most of a typical pass's time goes here.
    known, following, opcode_of, class_of = (
        session.values,
        llvm.GetNextInstruction,
        llvm.GetInstructionOpcode,
        session.classes.by_opcode.get,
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
