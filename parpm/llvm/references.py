"""Which of a module's symbols name which, and through which calls a function may unwind."""

from collections import defaultdict
from collections.abc import Iterator

from parpm.llvm.capi import FUNCTION_INDEX, Pointer, llvm
from parpm.llvm.module import Module
from parpm.llvm.symbols import Symbol, attribute_kind, symbols

_INVOKE, _CALL, _CALL_WITH_BRANCH = 5, 45, 67


def references(module: Module) -> dict[Symbol, list[Symbol]]:
    """Map each symbol to those that its body or its value names, leaving out intrinsics."""
    named: dict[Pointer, list[Symbol]] = defaultdict(list)
    for symbol in symbols(module):
        if llvm.GetFirstUse(symbol.pointer) and not symbol.is_intrinsic:
            for holder in _holders(symbol.pointer):
                named[holder].append(symbol)
    return {Symbol(module, holder): others for holder, others in named.items()}


def users_of(symbol: Symbol) -> list[Symbol]:
    return [Symbol(symbol.module, holder) for holder in _holders(symbol.pointer)]


def unwinding_callees(function: Symbol) -> list[Symbol] | None:
    """The callees of the calls that may unwind. None if one of them is not known."""
    callees, nounwind = {}, attribute_kind(b"nounwind")
    for call in _calls(function.pointer):
        if llvm.GetCallSiteEnumAttribute(call, FUNCTION_INDEX, nounwind):
            continue
        if not llvm.IsAFunction(callee := llvm.GetCalledValue(call)):
            return None
        if not llvm.GetEnumAttributeAtIndex(callee, FUNCTION_INDEX, nounwind):
            callees[callee] = Symbol(function.module, callee)
    return list(callees.values())


def _holders(value: Pointer) -> set[Pointer]:
    """Return the symbols that use the value, directly or through constants."""
    following, user_of, is_instruction, function_of = (
        llvm.GetNextUse,
        llvm.GetUser,
        llvm.IsAInstruction,
        llvm.FunctionOf,
    )
    holders, constants, pending = set(), set(), [value]
    while pending:
        use = llvm.GetFirstUse(pending.pop())
        while use:
            if is_instruction(user := user_of(use)):
                holders.add(function_of(user))
            elif llvm.IsAGlobalValue(user):
                holders.add(user)
            elif user not in constants:
                constants.add(user)
                pending.append(user)
            use = following(use)
    return holders


def _calls(function: Pointer) -> Iterator[Pointer]:
    following, opcode = llvm.GetNextInstruction, llvm.GetInstructionOpcode
    block = llvm.GetFirstBasicBlock(function)
    while block:
        instruction = llvm.GetFirstInstruction(block)
        while instruction:
            if opcode(instruction) in (_CALL, _INVOKE, _CALL_WITH_BRANCH):
                yield instruction
            instruction = following(instruction)
        block = llvm.GetNextBasicBlock(block)
