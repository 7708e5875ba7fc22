"""Opens a parsed module for Python passes, and says which class stands for each kind of value."""

from collections.abc import Collection, Mapping

from parpm.llvm.ir import bindings
from parpm.llvm.ir.hierarchy import Argument, Block, Function, Global, Instruction, Module, Variable
from parpm.llvm.ir.instructions import Call, Phi, Switch
from parpm.llvm.ir.session import Session, ValueClasses
from parpm.llvm.ir.values import (
    InlineAsm,
    Value,
)
from parpm.llvm.module import Module as ParsedModule

_BY_KIND: dict[int, type[Value]] = {
    **{0: Argument, 1: Block, 5: Function, 6: Global, 7: Global},
    **{8: Variable, 22: Value, 23: InlineAsm, bindings.INSTRUCTION_KIND: Instruction},
}
_BY_OPCODE: dict[int, type[Instruction]] = {
    bindings.OPCODE_NUMBERS[opcode]: special
    for opcode, special in (("call", Call), ("invoke", Call), ("callbr", Call), ("phi", Phi), ("switch", Switch))
}


def open_session(parsed: ParsedModule, user_names: Mapping[bytes, bytes], unexported: Collection[bytes]) -> Module:
    session = Session(parsed, user_names, unexported, ValueClasses(_BY_KIND, _BY_OPCODE))
    session.module = module = Module(session, parsed.pointer)
    return module
