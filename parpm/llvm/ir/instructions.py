"""The instructions that have members of their own: calls, phis and switches."""

from collections.abc import Sequence

from parpm.llvm.capi import llvm
from parpm.llvm.ir import bindings, editing
from parpm.llvm.ir.attributes import Attributes
from parpm.llvm.ir.bindings import pointer_array
from parpm.llvm.ir.hierarchy import Block, Function, Instruction, blocks_at
from parpm.llvm.ir.session import IRError
from parpm.llvm.ir.types import Type, type_at
from parpm.llvm.ir.values import Constant, Operand, Value, as_value, usable_in, value_at, wrapped
from parpm.llvm.toolchains.in_use import version_in_use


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

    def _replace_operand(self, index: int, new: Value) -> None:
        if isinstance(new, Function) and index == len(self.operands) - 1:
            # Only this checks the signature and takes over the calling convention.
            self.callee = new
        else:
            self.set_operand(index, new)


class Phi(Instruction):
    __slots__ = ()

    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        pointers = (llvm.GetIncomingBlock(self._pointer, index) for index in range(llvm.CountIncoming(self._pointer)))
        return list(zip(self.operands, blocks_at(self._session, pointers), strict=True))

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
        if bindings.kind_of(constant._pointer) != bindings.INTEGER_KIND:
            raise IRError(f"a case is an integer constant, not {constant!r}")
        target = self._session.pointer_of(usable_in(self.function, block), Block)
        llvm.AddCase(self._changing("cases"), constant._pointer, target)

    def _operand_places(self) -> Sequence[int]:
        places = super()._operand_places()
        return [0, *places[1::2]] if version_in_use().cases_are_operands else places
